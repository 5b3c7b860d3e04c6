"""Tuning an algorithm: a search on a study's problems, and then a test of its winner."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from psokit.api.progress import open_progress
from psokit.config.members import BASE_PRESET
from psokit.config.registry import load_registry
from psokit.errors import ConfigError, counted, listed, suggest
from psokit.files import locked
from psokit.options.base import Model, explained
from psokit.options.references import relative_to
from psokit.storage.fingerprint import changed_options, strategy_digests
from psokit.studies import entries
from psokit.studies.outputs import set_outputs_aside
from psokit.studies.runner import run_study
from psokit.studies.store import FILE_NAME, Store
from psokit.studies.study import (
    MAX_RUNS,
    Cell,
    Study,
    expand,
    load_study,
)
from psokit.tuning.report import OUTPUTS, Tuning, write_best, write_settings, write_summary
from psokit.tuning.runs import Search, SearchStore, SearchWorkers, Tried, places
from psokit.tuning.space import Settings

SEARCH, TEST = "search", "test"
"""The subfolders."""

_LEAST_RUNS = 50


class TuneOptions(Model):
    algorithm: str | None = None
    runs: int = Field(ge=_LEAST_RUNS, le=MAX_RUNS)
    space: dict[str, Any] = Field(min_length=1)
    seed: int = Field(default=1, ge=0)


@dataclass(frozen=True)
class TuningPlan:
    options: TuneOptions
    search: Study
    """The untuned algorithm on the tuning problems."""
    test: Study
    """And on the test problems."""
    settings: Settings
    folder: Path
    """That of the study's file."""

    def describe(self) -> list[str]:
        problems, seeds = len(self.test.problems), len(self.test.seeds)
        counts = (
            f"The search makes at most {self.options.runs:,} runs on "
            f"{counted(len(self.search.problems), 'problem')}. The test then makes "
            f"{counted(problems, 'problem')} × {counted(seeds, 'seed')} × 2 = "
            f"{2 * problems * seeds:,} more."
        )
        return [counts, *self.settings.warnings]


def tune(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    workers: int | None = None,
    executor: Any = None,
    retry_failed: bool = False,
    progress: bool = False,
) -> Tuning:
    """Search the options of a study's algorithm, test the winner, and write `best.toml` in `out`.

    The study's `tune` has the `algorithm`'s label, the `space` of its options by dotted key, the
    most `runs` that the search may make, and optionally a `seed`. The test comes on top: it runs
    the winner and the untuned algorithm on `test_problems` with the study's `seeds`.

    The result has the winner's options as `best`, and the test's `wins`, `ties`, `losses`,
    `is_better` and `comparison`. A setting that is refused, or whose run fails, ranks last there.

    Calling it again repeats no stored run, unless that run's problem or a strategy's code has been
    edited. Another `runs`, `space` or `seed` makes another search, with a limit of its own.
    As in a study, runs that take under 0.1 s may be stored in groups, of which a kill loses one.
    """
    return run_tuning(load_tuning(study, workers, executor), Path(out), retry_failed, progress)


def load_tuning(
    source: str | Path | Mapping[str, Any], workers: int | None, executor: Any
) -> TuningPlan:
    """Validate all that can be, with no run."""
    whole = load_study(source, workers, executor)
    folder = Path() if isinstance(source, Mapping) else Path(source).parent
    if whole.options.tune is None:
        example = '{ algorithm = "label", runs = 2000, space = { "velocity.inertia" = [0.3, 1] } }'
        raise ConfigError(f"this option is required, as in tune = {example}", "tune")
    with explained(key="tune"):
        options = TuneOptions(**whole.options.tune)
    label = options.algorithm or whole.baseline
    if label not in whole.algorithms or (options.algorithm is None and len(whole.algorithms) > 1):
        known = suggest(options.algorithm or "", whole.algorithms)
        raise ConfigError(f"name one of the study's algorithms. {known}", "tune.algorithm")

    presets = {entry.name for entry in load_registry(whole.machinery.plugins).of_kind("preset")}
    tables = {f"algorithms.{k}": table or {} for k, table in whole.options.algorithms.items()}
    own = next(each.options for each in entries.algorithms(tables, presets) if each.label == label)
    own = {"preset": BASE_PRESET} | {key: value for key, value in own.items() if value is not None}
    cells = [cell for cell in whole.cells if cell.algorithm == label]
    search = replace(whole, algorithms=[label], baseline=label, cells=cells)
    with relative_to(folder):
        test = _test_study(search, {label: own})
        return TuningPlan(options, search, test, Settings(options.space, own, cells), folder)


def _test_study(search: Study, algorithms: dict[str, Any]) -> Study:
    if search.options.test_problems is None:
        return search
    problems = search.options.test_problems
    changes = {"problems": problems, "algorithms": algorithms, "baseline": search.baseline}
    try:
        return expand(search.options.model_copy(update=changes))
    except ConfigError as error:
        key = f"test_{error.key}" if error.key.startswith("problems") else error.key
        raise ConfigError(error.cause, key) from error.__cause__


def run_tuning(
    plan: TuningPlan,
    folder: Path,
    retry_failed: bool,
    progress: bool | None,  # None shows it unasked
) -> Tuning:
    if (folder / FILE_NAME).exists():
        raise ConfigError(f"{folder} holds a study's results: name another folder", "out")
    try:
        (folder / SEARCH).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"cannot make the folder {folder}: {error.strerror}", "out") from None
    with locked(folder / SEARCH / FILE_NAME, "out"), relative_to(plan.folder):
        for name in OUTPUTS:  # if this is cut short, no earlier answer is left behind
            (folder / name).unlink(missing_ok=True)
        set_outputs_aside(folder / TEST)
        search, winner = _search(plan, folder / SEARCH, retry_failed, progress)
        settings, tried = plan.settings, list(search.tried.values())
        setting = {} if _is_untuned(plan, winner) else winner.setting
        best, runs = settings.options(setting), len(search.made)
        tuning = Tuning(plan.search.baseline, best, setting, runs, search.seeds)
        tuning.has_failed = all(each.runs == each.failed for each in tried)
        tuning.notes += _notes_on_search(plan, search, winner)
        write_settings(folder, settings.space.labels, tried, winner)
        write_best(folder, best, plan.search.options.plugins)
        _test(plan, tuning, folder / TEST, retry_failed, progress)
        write_summary(folder, tuning)
    return tuning


def _search(
    plan: TuningPlan, folder: Path, retry_failed: bool, progress: bool | None
) -> tuple[Search, Tried]:
    runs = plan.options.runs
    with ExitStack() as stack:
        store = stack.enter_context(SearchStore.for_writing(folder))
        workers = stack.enter_context(closing(SearchWorkers(plan.search)))
        bar = None if progress is False else stack.enter_context(open_progress(bool(progress)))

        def show(done: int) -> None:
            if bar is not None and bar.is_due():
                bar.show(done / runs, f"{done:,} of at most {runs:,} runs")

        search = Search(plan.search, plan.settings, store, workers, retry_failed)
        winner = search.run(runs, plan.options.seed, show)
        if bar is not None:
            bar.show(1.0, "the search has ended")
        return search, winner


def _is_untuned(plan: TuningPlan, winner: Tried) -> bool:
    """A setting may come to the same as the untuned algorithm."""
    options = plan.settings.options(winner.setting)
    try:
        return not any(
            changed_options(cell.config.to_dict(), plan.settings.config(options, cell), options)
            for cell in (*plan.search.cells, *plan.test.cells)
        )
    except ConfigError:
        return False


def _notes_on_search(plan: TuningPlan, search: Search, winner: Tried) -> list[str]:
    notes, tried = [*plan.settings.warnings], search.tried.values()
    if troubled := [each for each in tried if each.message]:
        example = winner if winner.message else troubled[0]
        notes.append(
            f"{len(troubled):,} of {len(tried):,} settings were refused or had a run fail, and "
            f"ranked last there. {'The winner' if example is winner else 'One'}: {example.message}"
        )
    if search.has_only_ties:
        notes.append("All settings tied on every problem, so the search could learn nothing.")
    if (unseen := len(plan.search.problems) - len(search.seeds)) > 0:
        notes.append(f"The search ended before it reached {unseen:,} of the problems.")
    if search.unfair:
        notes.append(_unfair(sorted(search.unfair)))
    return notes


def _unfair(problems: list[str]) -> str:
    return (
        f"On {listed(problems)}, some runs gave a mean and others their luckiest draw, so they "
        "count as ties. To compare them, give a noisy problem `noisy = true`."
    )


def _test(
    plan: TuningPlan, tuning: Tuning, folder: Path, retry_failed: bool, progress: bool | None
) -> None:
    """An ordinary study. If the untuned algorithm has won, there is nothing to compare it with."""
    from scipy import stats

    if not tuning.setting:
        return
    label, seeds, refused = tuning.algorithm, plan.test.seeds, {}
    for cell in plan.test.cells:
        try:
            plan.settings.config(tuning.best, cell)
        except ConfigError as error:
            refused[cell.goal.label] = error
    if refused:
        tuning.losses += len(refused) * len(seeds)
        tuning.notes.append(
            f"It cannot run on {listed([*refused])}, where its pairs count as lost: "
            f"{next(iter(refused.values()))}"
        )
    if cells := [cell for cell in plan.test.cells if cell.goal.label not in refused]:
        study = _with_tuned(plan, cells, tuning.best)
        tuning.comparison = run_study(study, folder, retry_failed, progress)
        _count_pairs(tuning, cells, folder)
        worse = [each.problem for each in tuning.comparison.cells if each.verdict == "worse"]
        if worse:
            tuning.notes.append(f"It is worse than the untuned {label} on {listed(worse)}.")
        if failed := tuning.comparison.failed:
            tuning.has_failed = True
            example = next(each.first_failure for each in tuning.comparison.cells if each.failed)
            tuning.notes.append(f"{failed:,} of the test's runs failed. One: {example}")
    decided, tuning.alpha = tuning.wins + tuning.losses, plan.test.options.alpha
    tuning.p_value = float(stats.binomtest(tuning.wins, decided).pvalue) if decided else 1.0
    if plan.search.options.test_problems is None:
        tuning.notes.append(
            "The test had fresh seeds but the tuning problems, so it shows nothing about other "
            "problems. For that, give `test_problems`."
        )
    elif seen := [cell.goal.label for cell in plan.test.cells if _is_among(cell, plan.search)]:
        tuning.notes.append(
            f"The search also ran on {listed(seen)}, so that part of the test shows nothing about "
            "other problems."
        )


def _with_tuned(plan: TuningPlan, cells: list[Cell], best: dict[str, Any]) -> Study:
    label, paired = f"{plan.test.baseline}-tuned", []
    for cell in cells:
        config = plan.settings.config(best, cell)
        digests = replace(cell.fingerprint, strategies=strategy_digests(config, True))
        given = cell.given | {*best}
        paired += [cell, Cell(cell.goal, label, uuid.uuid4().hex, config, digests, given)]
    goals = {cell.goal.label: cell.goal for cell in cells}
    twins = {twin: own for twin, own in plan.test.twins.items() if {twin, own} <= goals.keys()}
    labels = [plan.test.baseline, label]
    return replace(
        plan.test, problems=[*goals.values()], algorithms=labels, cells=paired, twins=twins
    )


def _count_pairs(tuning: Tuning, cells: list[Cell], folder: Path) -> None:
    unfair = []
    with Store.for_reading(folder) as store:
        runs = [list(own) for *_, own in store.cells()]
    for cell, untuned, tuned in zip(cells, runs[::2], runs[1::2], strict=True):
        order, is_fair = places(cell, [untuned, tuned])
        unfair += [] if is_fair else [cell.goal.label]
        for theirs, ours in zip(order, order[len(untuned) :], strict=False):
            tuning.wins += ours < theirs
            tuning.ties += ours == theirs
            tuning.losses += ours > theirs
    tuning.notes += [_unfair(unfair)] if unfair else []


def _is_among(cell: Cell, study: Study) -> bool:
    """Whether the study has its problem, under any label and with any budget."""
    table, keys = cell.config.to_dict(), ("objective", "space", "constraints", "direction", "args")
    return any(
        other.fingerprint.code == cell.fingerprint.code
        and other.fingerprint.data == cell.fingerprint.data
        and not changed_options(table, other.config, keys)
        for other in study.cells
    )
