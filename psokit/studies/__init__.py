"""Studies: many algorithms on many problems over many seeds, stored, tested and reported."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from psokit.studies.analysis import Comparison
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
) -> Comparison:
    """Do the runs of a study that the folder `out` lacks, and write its tables and report."""
    return run_study(load_study(study, workers, executor), Path(out), retry_failed, progress)


def load_results(folder: str | Path) -> list[dict[str, Any]]:
    """A dict for each run of the study in `folder`, ready for `pandas.DataFrame`."""
    with Store.for_reading(Path(folder)) as store:
        return list(store.records())
