"""Doing the runs that a folder lacks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from psokit.api.progress import ProgressBar
from psokit.errors import ConfigError
from psokit.evaluation.choose_pool import open_pool
from psokit.evaluation.failure import Failure
from psokit.evaluation.pool import Pool
from psokit.studies.analysis import Comparison
from psokit.studies.outputs import remove_outputs, write_outputs
from psokit.studies.runs import Runs, failed_row
from psokit.studies.store import FILE_NAME, Store, locked
from psokit.studies.study import Study

Task = tuple[int, int]
"""A cell's index, and a seed."""


def count_missing(study: Study, folder: Path | None, retry_failed: bool) -> int:
    if folder is not None and (folder / FILE_NAME).is_file():
        with Store.for_reading(folder) as store:
            if not store.is_empty:
                return sum(1 for _ in _missing(study, store, retry_failed))
    return len(study.cells) * len(study.seeds)


def run_study(study: Study, folder: Path, retry_failed: bool, progress: bool) -> Comparison:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"cannot make the folder {folder}: {error.strerror}", "out") from None
    with locked(folder):
        with Store.for_writing(folder) as store:
            if not store.is_empty:
                remove_outputs(folder)  # if this is cut short, no stale table is left behind
            store.define(study)
            if total := sum(1 for _ in _missing(study, store, retry_failed)):
                _run_all(study, store, _missing(study, store, retry_failed), total, progress)
        return write_outputs(folder)


def _missing(study: Study, store: Store, retry_failed: bool) -> Iterator[Task]:
    for index, cell in enumerate(study.cells):
        finished = store.finished_seeds(cell.key, retry_failed)
        yield from ((index, seed) for seed in study.seeds if seed not in finished)


def _run_all(study: Study, store: Store, tasks: Iterator[Task], total: int, progress: bool) -> None:
    runs = Runs(study.cells)
    with ExitStack() as cleanup:
        bar = cleanup.enter_context(ProgressBar()) if progress else None
        pool = open_pool(runs, study.machinery.workers, study.machinery.executor)
        if pool is None:
            rows: Iterator[tuple[Task, Any]] = ((task, runs(task)) for task in tasks)
        else:
            rows = _spread(cleanup.enter_context(closing(pool)), tasks)
        for done, ((index, seed), row) in enumerate(rows, 1):
            if isinstance(row, Failure):
                row = failed_row(seed, row.cause)
            store.add(study.cells[index].key, row)
            if bar is not None and (bar.is_due() or done == total):
                bar.show(done / total, f"{done:,} of {total:,} runs")


def _spread(pool: Pool, tasks: Iterator[Task]) -> Iterator[tuple[Task, Any]]:
    task = next(tasks, None)
    while task is not None or pool.busy:
        while task is not None and pool.has_room:
            pool.submit(task, task)
            task = next(tasks, None)
        yield from pool.collect()
