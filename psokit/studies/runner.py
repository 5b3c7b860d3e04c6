"""Doing the runs that a folder lacks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from psokit.api.progress import open_progress
from psokit.comparison import Comparison
from psokit.errors import ConfigError
from psokit.evaluation.choose_pool import open_pool
from psokit.evaluation.failure import Failure
from psokit.evaluation.pool import Pool
from psokit.files import locked
from psokit.studies.outputs import set_outputs_aside, write_outputs
from psokit.studies.runs import Job, Jobs, failed_row
from psokit.studies.staleness import checks_for
from psokit.studies.store import FILE_NAME, Store
from psokit.studies.study import Cell, Study


def count_missing(study: Study, folder: Path | None, retry_failed: bool) -> int:
    """With nothing evaluated, so runs whose code or data has been edited count as missing."""
    if folder is None or not (folder / FILE_NAME).is_file():
        return len(study.cells) * len(study.seeds)
    with Store.for_reading(folder) as store:
        store.complete()
        cells = unchecked_cells(study.cells, store)
        return sum(1 for _ in _missing(study, cells, store, retry_failed))


def run_study(
    study: Study,
    folder: Path,
    retry_failed: bool,
    progress: bool | None,  # None shows it unasked
    announce: Callable[[int], None] = lambda missing: None,
    report: bool = True,
) -> Comparison:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"cannot make the folder {folder}: {error.strerror}", "out") from None
    with locked(folder / FILE_NAME, "out"):
        with Store.for_writing(folder) as store, closing(Workers(study)) as workers:
            verify = study.options.verify
            cells = (
                checked_cells(study.cells, store, workers)
                if verify
                else unchecked_cells(study.cells, store)
            )
            total = sum(1 for _ in _missing(study, cells, store, retry_failed))
            if not store.is_empty and (total or not store.reports_on(study, cells)):
                set_outputs_aside(folder)  # if this is cut short, no stale table is left behind
            store.define(study, cells)
            announce(total)
            rows = workers.do(_missing(study, cells, store, retry_failed))
            with ExitStack() as cleanup:
                shows = progress is not False and total
                bar = cleanup.enter_context(open_progress(bool(progress))) if shows else None
                for done, ((index, seed), row) in enumerate(rows, 1):
                    store.add(
                        cells[index].key,
                        failed_row(seed, row.cause) if isinstance(row, Failure) else row,
                    )
                    if bar is not None and (bar.is_due() or done == total):
                        bar.show(done / total, f"{done:,} of {total:,} runs")
        return write_outputs(folder, report)


def checked_cells(cells: Sequence[Cell], store: Store, workers: Workers) -> list[Cell]:
    """The cells, each with the key of any stored runs that are still its objective's."""
    keyed, stored = list(cells), [checks_for(cell, store) for cell in cells]
    jobs = ((index, [check for check, _ in pairs]) for index, pairs in enumerate(stored) if pairs)
    for (index, _), agreeing in workers.do(jobs):
        for check, watch in stored[index] if isinstance(agreeing, list) else ():
            if check.key in agreeing and not watch.changes():
                keyed[index] = check.adopted_by(cells[index])
                break
    return keyed


def unchecked_cells(cells: Sequence[Cell], store: Store) -> list[Cell]:
    """The cells, each with the key of any stored runs whose code and data are its own."""
    keyed = []
    for cell in cells:
        checks = [check for check, _ in checks_for(cell, store) if not check.is_suspect]
        keyed.append(checks[0].adopted_by(cell) if checks else cell)
    return keyed


def _missing(
    study: Study, cells: Sequence[Cell], store: Store, retry_failed: bool
) -> Iterator[Job]:
    for index, cell in enumerate(cells):
        finished = store.finished_seeds(cell.key, retry_failed)
        own = dict(cell.as_stored)
        yield from ((index, own | {"seed": seed}) for seed in study.seeds if seed not in finished)


class Workers:
    """Does jobs here, or in a pool that is opened for the first of them."""

    def __init__(self, study: Study) -> None:
        self._jobs, self._machinery = Jobs(study.cells), study.machinery
        self._pool: Pool | None = None

    def do(self, jobs: Iterator[Job]) -> Iterator[tuple[Any, Any]]:
        if (job := next(jobs, None)) is not None and self._pool is None:
            self._pool = open_pool(self._jobs, self._machinery.workers, self._machinery.executor)
        pool = self._pool
        while job is not None or (pool is not None and pool.busy):
            while job is not None and (pool is None or pool.has_room):
                index, work = job
                key = index, work["seed"] if isinstance(work, Mapping) else None
                if pool is None:
                    yield key, self._jobs(job)
                else:
                    pool.submit(key, job)
                job = next(jobs, None)
            yield from () if pool is None else pool.collect()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
