"""From a study's stored runs to what can be said about them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.comparison import NO_DIFFERENCE, TOO_FEW, UNFAIR, Comparison, Goal, Summary
from psokit.studies import statistics
from psokit.studies.runs import TARGETS, marks
from psokit.studies.store import Store


def analyse(store: Store) -> Comparison:
    definition, shown = store.definition, store.shown
    measures = {
        goal["label"]: Goal(**goal | {"label": shown[goal["label"]]}).measures()
        for goal in definition["problems"]
    }
    summaries: dict[str, list[Summary]] = {g.label: [] for own in measures.values() for g in own}
    scales = store.scales
    for problem, algorithm, config, stored in store.cells():
        scale, runs = scales.get(problem), list(stored)
        for goal in measures[problem]:
            cell = Summary(goal.label, shown[algorithm], config, goal.measure)
            own = runs if scale is None else [scale.measured(run, goal.measure) for run in runs]
            summaries[goal.label].append(summarise_runs(cell, own, goal))
    settings = {key: value for key, value in definition.items() if key != "problems"}
    settings["algorithms"] = [shown[label] for label in definition["algorithms"]]
    settings["baseline"] = shown[definition["baseline"]]
    settings["twins"] = {shown[a]: shown[b] for a, b in definition.get("twins", {}).items()}
    goals, cells = list(chain(*measures.values())), list(chain(*summaries.values()))
    comparison = Comparison(problems=goals, cells=cells, **settings)
    _test_against_baseline(comparison)
    _test_twins(comparison)
    medians = [
        places_of([_median_standing(cell) for cell in row])
        for goal, row in comparison.by_problem()
        if all(cell.runs for cell in row) and goal.measure != "IGD+" and is_fair(row)
    ]
    if medians:
        ranks, comparison.friedman_p = statistics.friedman(medians)
        comparison.mean_ranks = dict(zip(comparison.algorithms, ranks.tolist(), strict=True))
        difference = statistics.critical_difference(len(medians), len(ranks), comparison.alpha)
        comparison.critical_difference = difference
    return comparison


def is_fair(cells: list[Summary]) -> bool:
    """A lucky draw looks better than a mean, whatever the points are worth."""
    answered = [cell for cell in cells if cell.runs > cell.failed + cell.infeasible]
    return len({cell.averaged > 0 for cell in answered}) < 2


def _median_standing(cell: Summary) -> tuple[int, float]:
    if math.isfinite(cell.median):
        return 0, float(
            np.median([cost if rank == 0 else math.inf for rank, cost in cell.outcomes])
        )
    return sorted(cell.outcomes)[cell.runs // 2]


def places_of(outcomes: list[tuple[int, float]]) -> list[int]:
    place = {outcome: k for k, outcome in enumerate(sorted(set(outcomes)))}
    return [place[outcome] for outcome in outcomes]


def summarise_runs(cell: Summary, runs: Iterable[dict[str, Any]], goal: Goal) -> Summary:
    at = cell.evaluations = marks(cell.budget)
    values, curves, spent, successes = [], [], [], 0
    reached = np.zeros(len(at))
    for run in runs:
        cell.runs += 1
        value = math.inf
        if run["versions"] not in cell.versions:
            cell.versions.append(run["versions"])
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
        spent.append(hits[-1] if solved else cell.budget if run["failed"] else run["nfev"])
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


def _rank_test(cell: Summary, other: Summary) -> tuple[float, float]:
    places = places_of(cell.outcomes + other.outcomes)
    return statistics.rank_test(places[: cell.runs], places[cell.runs :])


def _test_against_baseline(comparison: Comparison) -> None:
    tested = []
    for _, row in comparison.by_problem():
        base = row[comparison.algorithms.index(comparison.baseline)]
        base.verdict = "baseline"
        for cell in row:
            if cell is not base and not is_fair([cell, base]):
                cell.verdict = UNFAIR
            elif cell is not base and cell.runs and base.runs:
                p, cell.effect = _rank_test(cell, base)
                tested.append((cell, p, statistics.smallest_p(cell.runs, base.runs)))
    adjusted = statistics.holm([p for _, p, _ in tested])
    for (cell, _, floor), p in zip(tested, adjusted, strict=True):
        cell.p_value = p
        if p < comparison.alpha:
            cell.verdict = "better" if (cell.effect or 0) > 0.5 else "worse"
        else:
            cell.verdict = TOO_FEW if floor * len(tested) >= comparison.alpha else NO_DIFFERENCE


def _test_twins(comparison: Comparison) -> None:
    """Each algorithm on a shifted twin, against itself on the unshifted problem."""
    rows = {goal.label: (goal, row) for goal, row in comparison.by_problem()}
    tested = []
    for twin, problem in comparison.twins.items():
        goal, shifted = rows[twin]
        for cell, original in zip(shifted, rows[problem][1], strict=True):
            if cell.runs and original.runs:
                tested.append((cell, *_rank_test(cell, original)))
                errors = [float(np.median(each.costs)) for each in (cell, original)]
                if goal.optimum is not None and math.isfinite(sum(errors)):
                    cell.shift_ratio = errors[0] / errors[1]
    adjusted = statistics.holm([p for _, p, _ in tested])
    for (cell, _, effect), p in zip(tested, adjusted, strict=True):
        cell.is_worse_shifted = p < comparison.alpha and effect < 0.5
