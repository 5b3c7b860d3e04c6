"""The files that are made from a study's stored runs."""

from __future__ import annotations

import csv
import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from psokit.storage.files import replacing, write_text
from psokit.studies import tables
from psokit.studies.analysis import Comparison, analyse
from psokit.studies.store import COLUMNS, Store

REPORT_NEEDS = ("matplotlib", "jinja2")
_CSV_COLUMNS = ("problem", "algorithm", *COLUMNS[: COLUMNS.index("x") + 1])


def write_outputs(folder: Path) -> Comparison:
    """Write the tables, and the report if its extra is installed."""
    with Store.for_reading(folder) as store:
        comparison = analyse(store)
        # With a byte-order mark, by which spreadsheets recognise UTF-8.
        with (
            replacing(folder / "runs.csv") as draft,
            draft.open("w", newline="", encoding="utf-8-sig") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(_CSV_COLUMNS)
            writer.writerows([_csv_cell(run[c]) for c in _CSV_COLUMNS] for run in store.records())
    write_text(folder / "summary.md", tables.as_markdown(comparison))
    write_text(folder / "summary.tex", tables.as_latex(comparison))
    if all(map(find_spec, REPORT_NEEDS)):
        from psokit.studies.report import as_html

        write_text(folder / "report.html", as_html(comparison))
    return comparison


def remove_outputs(folder: Path) -> None:
    for name in ("runs.csv", "summary.md", "summary.tex", "report.html"):
        (folder / name).unlink(missing_ok=True)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
