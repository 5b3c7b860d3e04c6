"""The part of a page that says which variables matter."""

from __future__ import annotations

from typing import Any

from matplotlib.figure import Figure

from psokit import plot
from psokit.api.sensitivity import TABLE
from psokit.plot.findings import MOST_BARS
from psokit.report.cells import index_rows, range_of
from psokit.report.page import address
from psokit.storage.stored_run import StoredRun

_MOST_LISTED = 200


def sensitivity_section(sample: StoredRun, run: StoredRun) -> dict[str, Any]:
    """For the page of this `run`, which may be the sample itself."""
    result, space = sample.result, sample.space
    keys = "objective", "space", "args", "paths"
    section = {
        "result": result,
        "is_alone": sample is run,
        "differences": [key for key in keys if sample.options.get(key) != run.options.get(key)],
        "rows": [],
    }
    if (table := result.tables.get(TABLE)) is None:
        return section
    objectives: list[Any] = [*result.config.signs] if "objective" in table else [None]
    pictures, height = [], 1.1 + 0.36 * min(len(table) // len(objectives), MOST_BARS)
    for objective in objectives:
        figure = Figure(figsize=(10, height), layout="constrained")
        plot.sensitivity(table, figure.subplots(), objective)
        pictures.append(address(figure))
    return section | {
        "notes": result.tables["notes"].rows(),
        "pictures": pictures,
        "rows": index_rows(table)[: _MOST_LISTED + 1],
        "unlisted": max(len(table) - _MOST_LISTED, 0),
        "ranges": dict(zip(space.labels, map(range_of, space.variables), strict=True)),
    }
