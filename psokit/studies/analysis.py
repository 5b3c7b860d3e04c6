"""From a study's stored runs to what can be said about them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.markup import html_table
from psokit.studies import statistics
from psokit.studies.runs import TARGETS, marks
from psokit.studies.store import Store
from psokit.studies.study import Goal

TOO_FEW = "too few seeds"
UNFAIR = "not comparable"
NO_DIFFERENCE = "no clear difference"


@dataclass
class Summary:
    """One algorithm on one problem. Values are in the user's sign; infinite means no answer."""

    problem: str
    algorithm: str
    config: dict[str, Any] = field(repr=False)
    measure: str = "value"
    """With several objectives, "hypervolume" or "IGD+"."""
    runs: int = 0
    failed: int = 0
    infeasible: int = 0
    beat_optimum: int = 0
    averaged: int = 0
    """Runs that found noise, and so gave a mean."""
    first_failure: str | None = None
    median: float = math.nan
    quartiles: tuple[float, float] = (math.nan, math.nan)
    success_rate: float | None = None
    expected_evaluations: float | None = None
    p_value: float | None = None
    """Against the baseline, after Holm's correction over the whole study."""
    effect: float | None = None
    """The chance that one of its runs beats one of the baseline's."""
    verdict: str = ""
    # For tests and plots. Costs are minimised, and measured from the optimum where it is known.
    costs: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    outcomes: list[tuple[int, float]] = field(default_factory=list, repr=False)
    band: Floats | None = field(default=None, repr=False)
    reached: Floats | None = field(default=None, repr=False)


@dataclass(repr=False)
class Comparison:
    """The outcome of a study."""

    problems: list[Goal]
    algorithms: list[str]
    baseline: str
    seeds: list[int]
    max_evaluations: int
    alpha: float
    cells: list[Summary]
    mean_ranks: dict[str, float] = field(default_factory=dict)
    friedman_p: float | None = None

    @property
    def _counted(self) -> list[Summary]:
        """Each algorithm on each problem once."""
        return [cell for cell in self.cells if cell.measure != "IGD+"]

    @property
    def failed(self) -> int:
        return sum(cell.failed for cell in self._counted)

    def by_problem(self) -> list[tuple[Goal, list[Summary]]]:
        size = len(self.algorithms)
        return [(goal, self.cells[k * size :][:size]) for k, goal in enumerate(self.problems)]

    def tally(self, algorithm: str) -> Counter[str]:
        return Counter(cell.verdict for cell in self._counted if cell.algorithm == algorithm)

    def verdict(self) -> list[str]:
        """The findings in a few sentences, warnings first."""
        lines = []
        total = len(self._counted) * len(self.seeds)
        if missing := total - sum(cell.runs for cell in self._counted):
            lines.append(f"The study is unfinished: {missing:,} of {total:,} runs are missing.")
        if self.failed:
            example = next(cell.first_failure for cell in self.cells if cell.failed)
            lines.append(f"{self.failed:,} of {total:,} runs failed, and rank last. One: {example}")
        for problem in dict.fromkeys(cell.problem for cell in self.cells if cell.beat_optimum):
            lines.append(f"Runs on {problem} beat its stated optimum, so that is wrong or rounded.")
        for problem in dict.fromkeys(cell.problem for cell in self.cells if cell.verdict == UNFAIR):
            lines.append(
                f"{problem} is noisy, and some algorithms gave a mean, but others their luckiest "
                "draw. To compare them, give that problem `noisy = true`."
            )
        if any(cell.verdict == TOO_FEW for cell in self.cells):
            lines.append("There are too few seeds for any difference to be significant: add more.")
        if len(self.mean_ranks) > 1:
            least = min(self.mean_ranks.values())
            leaders = [name for name, rank in self.mean_ranks.items() if rank == least]
            line = (
                f"Best mean rank: {', '.join(leaders)} ({least:.2f} among {len(self.algorithms)})."
            )
            if self.friedman_p is None:
                line += " Friedman's test needs three algorithms and two problems."
            else:
                finding = "differ" if self.friedman_p < self.alpha else "do not clearly differ"
                rough = ", rough with so few problems" * (len(self.problems) < 10)
                line += f" The ranks {finding} (Friedman's p = {self.friedman_p:.2g}{rough})."
            lines.append(line)
        return lines

    def _repr_html_(self) -> str:
        rows = ([c.problem, c.algorithm, f"{c.median:.6g}", c.verdict] for c in self.cells)
        verdict = html_table((), ([line] for line in self.verdict()))
        return verdict + html_table(["problem", "algorithm", "median", "verdict"], rows)

    def __repr__(self) -> str:
        return "\n".join(self.verdict()) or f"<Comparison of {len(self.cells)} cells>"


def analyse(store: Store) -> Comparison:
    definition, shown = store.definition, store.shown
    measures = {
        goal["label"]: Goal(**goal | {"label": shown[goal["label"]]}).measures()
        for goal in definition["problems"]
    }
    summaries: dict[str, list[Summary]] = {g.label: [] for own in measures.values() for g in own}
    scales, budget = store.scales, definition["max_evaluations"]
    for problem, algorithm, config, stored in store.cells():
        scale, runs = scales.get(problem), list(stored)
        for goal in measures[problem]:
            cell = Summary(goal.label, shown[algorithm], config, goal.measure)
            own = runs if scale is None else [scale.measured(run, goal.measure) for run in runs]
            summaries[goal.label].append(_summarise(cell, own, goal, budget))
    settings = {key: value for key, value in definition.items() if key != "problems"}
    settings["algorithms"] = [shown[label] for label in definition["algorithms"]]
    settings["baseline"] = shown[definition["baseline"]]
    goals, cells = list(chain(*measures.values())), list(chain(*summaries.values()))
    comparison = Comparison(problems=goals, cells=cells, **settings)
    _test_against_baseline(comparison)
    medians = [
        _places([_median_standing(cell) for cell in row])
        for goal, row in comparison.by_problem()
        if all(cell.runs for cell in row) and goal.measure != "IGD+" and _is_fair(row)
    ]
    if medians:
        ranks, comparison.friedman_p = statistics.friedman(medians)
        comparison.mean_ranks = dict(zip(comparison.algorithms, ranks.tolist(), strict=True))
    return comparison


def _is_fair(cells: list[Summary]) -> bool:
    """A lucky draw looks better than a mean, whatever the points are worth."""
    answered = [cell for cell in cells if cell.runs > cell.failed + cell.infeasible]
    return len({cell.averaged > 0 for cell in answered}) < 2


def _median_standing(cell: Summary) -> tuple[int, float]:
    if math.isfinite(cell.median):
        return 0, float(
            np.median([cost if rank == 0 else math.inf for rank, cost in cell.outcomes])
        )
    return sorted(cell.outcomes)[cell.runs // 2]


def _places(outcomes: list[tuple[int, float]]) -> list[int]:
    place = {outcome: k for k, outcome in enumerate(sorted(set(outcomes)))}
    return [place[outcome] for outcome in outcomes]


def _summarise(cell: Summary, runs: Iterable[dict[str, Any]], goal: Goal, budget: int) -> Summary:
    at = marks(budget)
    values, curves, spent, successes = [], [], [], 0
    reached = np.zeros(len(at))
    for run in runs:
        cell.runs += 1
        value = math.inf
        if run["failed"]:
            cell.failed += 1
            cell.first_failure = cell.first_failure or run["message"]
            cell.outcomes.append((2, 0.0))
        elif not run["feasible"]:
            cell.infeasible += 1
            cell.outcomes.append((1, run["violation"]))
        else:
            value = goal.sign * run["fun"]
            cell.averaged += "is_mean" in run["history"]
            beats = run["error"] is not None and run["error"] < -goal.precision
            cell.beat_optimum += beats
            cost = run["error"] if beats else float(_as_cost(np.array(value), goal))
            cell.outcomes.append((0, cost))
        values.append(value)
        history = {"evaluations": [], "fun": []} if run["failed"] else run["history"]
        steps = np.concatenate(([np.inf], goal.sign * np.array(history["fun"])))
        curves.append(steps[np.searchsorted(history["evaluations"], at, side="right")])
        hits = [] if run["failed"] else [hit for hit in run["hits"] or () if hit is not None]
        reached += np.searchsorted(hits, at, side="right")
        solved = len(hits) == len(TARGETS)
        successes += solved
        spent.append(hits[-1] if solved else budget if run["failed"] else run["nfev"])
    if cell.runs:
        low, cell.median, high = (goal.sign * statistics.quartiles(values)).tolist()
        cell.quartiles = min(low, high), max(low, high)
        cell.costs = _as_cost(np.array(values), goal)
        cell.band = statistics.quartiles(_as_cost(np.array(curves), goal))
        if goal.optimum is not None:
            cell.success_rate = successes / cell.runs
            cell.expected_evaluations = statistics.expected_evaluations(spent, successes)
            cell.reached = reached / (cell.runs * len(TARGETS))
    return cell


def _as_cost(values: Floats, goal: Goal) -> Floats:
    """Runs that reach the target tie: 1e-20 is no better an answer than 1e-12."""
    if goal.optimum is None:
        return values
    return np.maximum(values - goal.sign * goal.optimum, goal.precision)


def _test_against_baseline(comparison: Comparison) -> None:
    tested = []
    for _, row in comparison.by_problem():
        base = row[comparison.algorithms.index(comparison.baseline)]
        base.verdict = "baseline"
        for cell in row:
            if cell is not base and not _is_fair([cell, base]):
                cell.verdict = UNFAIR
            elif cell is not base and cell.runs and base.runs:
                places = _places(cell.outcomes + base.outcomes)
                p, cell.effect = statistics.rank_test(places[: cell.runs], places[cell.runs :])
                tested.append((cell, p, statistics.smallest_p(cell.runs, base.runs)))
    adjusted = statistics.holm([p for _, p, _ in tested])
    for (cell, _, floor), p in zip(tested, adjusted, strict=True):
        cell.p_value = p
        if p < comparison.alpha:
            cell.verdict = "better" if (cell.effect or 0) > 0.5 else "worse"
        else:
            cell.verdict = TOO_FEW if floor * len(tested) >= comparison.alpha else NO_DIFFERENCE
