"""The files that are made from a study's stored runs."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

from psokit.files import write_text
from psokit.problem.table import as_cell, save_csv
from psokit.studies import tables
from psokit.studies.analysis import Comparison, analyse
from psokit.studies.store import COLUMNS, Store

REPORT_NEEDS = ("matplotlib", "jinja2")
_CSV_COLUMNS = ("problem", "algorithm", *COLUMNS[: COLUMNS.index("x") + 1])


def write_outputs(folder: Path) -> Comparison:
    """Write the tables, and the report if its extra is installed."""
    with Store.for_reading(folder) as store:
        comparison = analyse(store)
        names = (*_CSV_COLUMNS, *("hypervolume", "igd_plus") * bool(store.scales))
        rows = (
            ["" if run.get(name) is None else as_cell(run[name]) for name in names]
            for run in store.records()
        )
        save_csv(folder / "runs.csv", names, rows)
    write_text(folder / "summary.md", tables.as_markdown(comparison))
    write_text(folder / "summary.tex", tables.as_latex(comparison))
    if all(map(find_spec, REPORT_NEEDS)):
        from psokit.studies.report import as_html

        write_text(folder / "report.html", as_html(comparison))
    return comparison


def remove_outputs(folder: Path) -> None:
    for name in ("runs.csv", "summary.md", "summary.tex", "report.html"):
        (folder / name).unlink(missing_ok=True)
