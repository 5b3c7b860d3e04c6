"""Studies: many algorithms on many problems over many seeds, stored, tested and reported."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from psokit.comparison import Comparison
from psokit.studies.runner import run_study
from psokit.studies.store import Store
from psokit.studies.study import load_study

__all__ = ["Comparison", "compare", "load_results"]


def compare(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    workers: int | None = None,
    executor: Any = None,
    retry_failed: bool = False,
    progress: bool = False,
    report: bool = True,
) -> Comparison:
    """Do the runs of a study that the folder `out` lacks, and write its tables and figures.

    `report=False` leaves out the figures and `report.html`, which `psokit report` can add later.
    """
    loaded = load_study(study, workers, executor)
    return run_study(loaded, Path(out), retry_failed, progress, report=report)


def load_results(folder: str | Path) -> list[dict[str, Any]]:
    """A dict for each run of the study in `folder`, ready for `pandas.DataFrame`."""
    with Store.for_reading(Path(folder)) as store:
        return list(store.records())
