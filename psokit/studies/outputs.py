"""The files that are made from a study's stored runs."""

from __future__ import annotations

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from psokit.files import write_text
from psokit.problem.table import as_cell, save_csv
from psokit.studies import tables
from psokit.studies.analysis import Comparison, analyse
from psokit.studies.store import COLUMNS, Store

REPORT_NEEDS = ("matplotlib", "jinja2")
_LABELS = ("problem", "algorithm")
_CSV_COLUMNS = (*_LABELS, *COLUMNS[: COLUMNS.index("x") + 1])
_OUTPUTS = ("runs.csv", "summary.md", "summary.tex", "report.html")


def write_outputs(folder: Path) -> Comparison:
    """Write the tables, and the report if its extra is installed."""
    with Store.for_reading(folder) as store:
        comparison = analyse(store)
        names = (*_CSV_COLUMNS, *("hypervolume", "igd_plus") * bool(store.scales))
        runs = (run | {key: store.shown[run[key]] for key in _LABELS} for run in store.records())
        rows = (
            ["" if run.get(name) is None else as_cell(run[name]) for name in names] for run in runs
        )
        save_csv(_put_back(folder / "runs.csv"), names, rows)
    write_text(_put_back(folder / "summary.md"), tables.as_markdown(comparison))
    write_text(_put_back(folder / "summary.tex"), tables.as_latex(comparison))
    if all(map(find_spec, REPORT_NEEDS)):
        from psokit.studies.report import as_html

        write_text(_put_back(folder / "report.html"), as_html(comparison))
    return comparison


def set_outputs_aside(folder: Path) -> None:
    """Hide them, and do not delete them, so that each keeps its permissions and its link."""
    for name in _OUTPUTS:
        with suppress(OSError):  # there is none, or Excel has it open
            (folder / name).replace(_aside(folder / name))


def _put_back(path: Path) -> Path:
    if not path.exists():
        with suppress(OSError):
            _aside(path).replace(path)
    return path


def _aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.stale")
