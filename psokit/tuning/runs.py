"""Running the settings that a search proposes, storing the runs, and ranking them.

A search is a function of its seed and of the ranks that it is told. So it is resumed by starting
it again, and answering from the stored runs for as long as they last.
"""

from __future__ import annotations

import hashlib
import json
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.comparison import Summary
from psokit.config.algorithm import Role
from psokit.config.model import options_for
from psokit.config.registry import load_registry
from psokit.errors import ConfigError
from psokit.evaluation.failure import Failure
from psokit.evaluation.parcel import Parcel
from psokit.problem.judge import Judge
from psokit.problem.trials import Results
from psokit.search.task import Task
from psokit.studies.analysis import is_fair, places_of, summarise_runs
from psokit.studies.fronts import Scale
from psokit.studies.runner import Workers, checked_cells, unchecked_cells
from psokit.studies.runs import Job, Jobs, failed_row
from psokit.studies.store import Store
from psokit.studies.study import Cell, Study
from psokit.tuning.space import Setting, Settings

SEARCHER = "racing"

Run = dict[str, Any]


@dataclass
class Tried:
    """A setting, and how its runs went. The untuned algorithm has the empty one."""

    setting: Setting
    runs: int = 0
    failed: int = 0
    message: str = ""
    """Why it was first refused, or first failed."""
    last_round: int = 0


class SearchStore(Store):
    """A problem's runs have keys that begin with its cell's, so they go stale together."""

    def testimony(self, key: str) -> list[dict[str, Any]]:
        query = "SELECT DISTINCT key FROM runs WHERE key LIKE ? ORDER BY key"
        keys = self._db.execute(query, (f"{key}:%",)).fetchall()
        return [run for (own,) in keys for run in Store.testimony(self, own)]

    def find(self, key: str, seed: int) -> Run | None:
        return next(self._runs(key, {seed}), None)


class _Options(Parcel):
    """They may hold a user's own strategies, which must be sent as an objective is."""

    def __init__(self, options: Any) -> None:
        super().__init__(options)

    def unpacked(self) -> Any:
        """Unlike `open`, this leaves the worker its copy of the problems."""
        return self._function or pickle.loads(self._packed)


class _SettingJobs(Jobs):
    def __call__(self, job: Job) -> dict[str, Any] | list[str]:
        if isinstance(work := job[1], Mapping):
            job = work["problem"], work["options"].unpacked() | {"seed": work["seed"]}
        return super().__call__(job)


class SearchWorkers(Workers):
    """Each problem is sent once, and a job brings its own algorithm."""

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self._jobs = _SettingJobs(study.cells)


def places(cell: Cell, groups: Sequence[Sequence[Run]]) -> tuple[list[int], bool]:
    """Of some algorithms' runs on one problem, in a study's order, and whether that is fair.

    Where means would meet lucky draws it is not, and all the runs that have an answer tie.
    """
    goal = cell.goal.measures()[0]
    if goal.signs is not None:
        scale = Scale(goal, chain(*groups))
        no_curve: Run = {"history": {"evaluations": [], "fun": []}}
        groups = [[scale.with_scores(run) | no_curve for run in runs] for runs in groups]
    config = {"max_evaluations": cell.budget}
    summaries = [summarise_runs(Summary("", "", config), runs, goal) for runs in groups]
    are_alike = is_fair(summaries)
    outcomes = chain(*(summary.outcomes for summary in summaries))
    return places_of(
        [(kind, cost if are_alike or kind else 0.0) for kind, cost in outcomes]
    ), are_alike


class Search:
    """Gives each heat of the searcher a problem and a seed of its own."""

    def __init__(
        self,
        study: Study,
        settings: Settings,
        store: SearchStore,
        workers: SearchWorkers,
        retry_failed: bool,
    ) -> None:
        self._retry_failed = retry_failed
        self._study, self._settings, self._store, self._workers = study, settings, store, workers
        self._cells = (
            checked_cells(study.cells, store, workers)
            if study.options.verify
            else unchecked_cells(study.cells, store)
        )
        store.define(study, self._cells)
        self.tried: dict[bytes, Tried] = {}
        self.seeds: list[int] = []
        self.unfair: set[str] = set()
        """The problems on which a heat could not be ranked."""
        self.has_only_ties = True
        self.made: set[tuple[str, int]] = set()
        """The key and the seed of each of its runs, whether made now or before."""
        self._runs = self._rounds = 0

    def run(self, runs: int, seed: int, show: Callable[[int], None]) -> Tried:
        """The winner. A setting that is refused uses up a run, though none is made."""
        space, (rng, case_rng) = self._settings.space, np.random.default_rng(seed).spawn(2)
        # The untuned algorithm need not lie in the space, so a random point stands for it.
        untuned = space.range_low + space.span * rng.random(space.dimensions)
        starts = np.array([untuned, self._settings.nearest_to_untuned()])
        task = Task(space, Judge({"fun": 1.0}), starts, runs, None)
        search = load_registry().find("searcher", SEARCHER)(outsider=True).open(task, rng)
        self.tried[untuned.tobytes()] = Tried({})
        cases = self._cases(case_rng)
        while (trials := search.ask(np.inf)) is not None and self._runs + len(trials) <= runs:
            self._rounds += 1
            rows = {row.tobytes(): row for row in trials.position}
            for key in (key for key in rows if key not in self.tried):
                self.tried[key] = Tried(self._settings.at(rows[key]))
            entrants = [self.tried[key] for key in rows]
            heats = [next(cases) for _ in range(len(trials) // len(entrants))]
            results = self._results(entrants, heats, show)
            costs = [
                self._ranked(self._cells[problem], entrants, own)
                for (problem, _), own in zip(heats, results, strict=True)
            ]
            search.tell(trials.fill(Results(np.reshape(costs, (-1, 1)))))
        return self.tried[search.answer.position[0].tobytes()]

    def _cases(self, rng: np.random.Generator) -> Iterator[tuple[int, int]]:
        """Each problem in turn, with seeds that the study's test does not have."""
        taken, seed = set(self._study.seeds), int(rng.integers(2**20, 2**30))
        while True:
            for problem in rng.permutation(len(self._cells)).tolist():
                seed += 1
                while seed in taken:
                    seed += 1
                self.seeds.append(seed)
                yield problem, seed

    def _results(
        self, entrants: list[Tried], heats: list[tuple[int, int]], show: Callable[[int], None]
    ) -> list[list[Run]]:
        """For each heat, a run of each entrant. Entrants that come to the same share theirs."""
        found: dict[tuple[str, int], Run] = {}
        jobs: dict[tuple[str, int], Mapping[str, Any]] = {}
        wanted: list[tuple[str, int]] = []
        for problem, seed in heats:
            for entrant in entrants:
                try:
                    key, options = self._resolved(entrant.setting, self._cells[problem])
                except ConfigError as error:
                    key = f"refused {len(wanted)}"
                    found[key, seed] = failed_row(seed, str(error)) | {"is_refused": True}
                else:
                    self.made.add((key, seed))
                    stored = self._store.find(key, seed)
                    if stored and not (stored["failed"] and self._retry_failed):
                        found[key, seed] = stored
                    else:
                        jobs[key, seed] = {"problem": problem, "seed": seed, "options": options}
                wanted.append((key, seed))
        self._runs += len(wanted) - len(jobs)
        keys = [key for key, _ in jobs]
        for (index, seed), row in self._workers.do(enumerate(jobs.values())):
            row = failed_row(seed, row.cause) if isinstance(row, Failure) else row
            self._store.add(keys[index], row)
            found[keys[index], seed] = row
            self._runs += 1
            show(self._runs)
        runs = [found[each] for each in wanted]
        return [runs[k : k + len(entrants)] for k in range(0, len(runs), len(entrants))]

    def _resolved(self, setting: Setting, cell: Cell) -> tuple[str, _Options]:
        """The key of its runs on this problem, and its options there."""
        config = self._settings.config(self._settings.options(setting), cell)
        keys = options_for(Role.ALGORITHM)
        table = config.model_dump(mode="json", include={*keys} - {"backend"})
        text = json.dumps([table, sorted(self._settings.code)], default=str)
        options = _Options({key: getattr(config, key) for key in keys})
        return f"{cell.key}:{hashlib.sha256(text.encode()).hexdigest()[:20]}", options

    def _ranked(self, cell: Cell, entrants: list[Tried], runs: list[Run]) -> Floats:
        """The costs to tell: places, and infinity for a failure."""
        order, are_alike = places(cell, [[run] for run in runs])
        if not are_alike:
            self.unfair.add(cell.goal.label)
        self.has_only_ties &= not any(order)
        for entrant, run in zip(entrants, runs, strict=True):
            entrant.runs += "is_refused" not in run
            entrant.failed += run["failed"] and "is_refused" not in run
            entrant.message = entrant.message or (run["message"] if run["failed"] else "")
            entrant.last_round = self._rounds
        return np.where([run["failed"] for run in runs], np.inf, order)
