"""The files that are made from a study's stored runs."""

from __future__ import annotations

import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from psokit.comparison import Comparison
from psokit.files import replacing, write_text
from psokit.problem.table import as_cell, save_csv
from psokit.studies import error_table, method, tables
from psokit.studies.analysis import analyse
from psokit.studies.store import COLUMNS, Store

REPORT_NEEDS = ("matplotlib", "jinja2")
_LABELS = ("problem", "algorithm")
_CSV_COLUMNS = (*_LABELS, *COLUMNS[: COLUMNS.index("x") + 1])
_TEXTS = {
    "summary.md": tables.as_markdown,
    "summary.tex": tables.as_latex,
    "table.md": error_table.as_markdown,
    "table.tex": error_table.as_latex,
    "method.md": method.as_markdown,
}
_OWN_FIGURES = Path("figures", ".written")  # their names, so that no file of the user's is removed


def write_outputs(folder: Path, report: bool = True) -> Comparison:
    """Write the tables, and the figures and the report if their extra is installed."""
    with Store.for_reading(folder) as store:
        comparison = analyse(store)
        names = (*_CSV_COLUMNS, *("hypervolume", "igd_plus") * bool(store.scales))
        runs = (run | {key: store.shown[run[key]] for key in _LABELS} for run in store.records())
        rows = (
            ["" if run.get(name) is None else as_cell(run[name]) for name in names] for run in runs
        )
        save_csv(_put_back(folder / "runs.csv"), names, rows)
    for name, write in _TEXTS.items():
        write_text(_put_back(folder / name), write(comparison))
    if report and all(map(find_spec, REPORT_NEEDS)):
        from psokit.studies.report import as_html

        page = as_html(comparison, _write_figures(comparison, folder))
        write_text(_put_back(folder / "report.html"), page)
    return comparison


def _write_figures(comparison: Comparison, folder: Path) -> dict[tuple[str, str | None], str]:
    """Returns each as an address for the report, by its kind and its problem."""
    from psokit.report.page import address, drawing
    from psokit.studies.figures import SETTINGS, draw_all

    _set_figures_aside(folder)
    names, pictures = list[str](), {}
    (folder / "figures").mkdir(exist_ok=True)
    try:
        with drawing(SETTINGS):
            for drawn in draw_all(comparison):
                words = re.findall(r"[a-z0-9]+", f"{drawn.kind} {drawn.problem or ''}".lower())
                name = "-".join(words)[:100]
                names.append(name + f"_{len(names)}" * (f"{name}.pdf" in names) + ".pdf")
                with replacing(_put_back(folder / "figures" / names[-1])) as draft:
                    drawn.figure.savefig(draft, metadata={"CreationDate": None})
                pictures[drawn.kind, drawn.problem] = address(drawn.figure)
    finally:
        write_text(folder / _OWN_FIGURES, "\n".join(names))
    return pictures


def set_outputs_aside(folder: Path) -> None:
    """Hide them, and do not delete them, so that each keeps its permissions and its link."""
    for name in ("runs.csv", *_TEXTS, "report.html"):
        _set_aside(folder / name)
    _set_figures_aside(folder)


def _set_figures_aside(folder: Path) -> None:
    if (folder / _OWN_FIGURES).is_file():
        names = (folder / _OWN_FIGURES).read_bytes().split()
        for path in (folder / "figures").glob("*.pdf"):
            if path.name.encode(errors="replace") in names:
                _set_aside(path)


def _set_aside(path: Path) -> None:
    with suppress(OSError):  # there is none, or Excel has it open
        path.replace(_aside(path))


def _put_back(path: Path) -> Path:
    if not path.exists():
        with suppress(OSError):
            _aside(path).replace(path)
    return path


def _aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.stale")
