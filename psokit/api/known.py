"""`known=`: starting a run from earlier evaluations."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np

from psokit.api.known_checks import Verdict, check_known
from psokit.api.known_rows import KnownRows, source_of
from psokit.arrays import Floats, Indices
from psokit.config.assembly import Start
from psokit.config.plan import Plan
from psokit.errors import counted
from psokit.evaluation.evidence import Evidence
from psokit.evaluation.scoring import Scorer
from psokit.options.base import explained
from psokit.problem.judge import Judge
from psokit.problem.trials import Trials
from psokit.storage.digests import data_digest


def start_from_known(plan: Plan, scorer: Scorer, evidence: Evidence | None) -> Start:
    with explained(key="known"):
        table = KnownRows.read(plan)
        digest, points = _digest(table), table.points
        scorer.meet_equalities(points)
        position, inside = points.position, points.is_inside
        rows = np.flatnonzero(inside & ~table.is_untried)
        known = table.trials(rows, scorer) if len(rows) else None
        table.sheet.check_numbers()
    untried = _distinct(position[inside & table.is_untried], position[rows], plan)
    remark = _describe(table, len(rows))
    if points.faults or points.is_moved.any():  # at once, since the result may be days away
        logging.getLogger("psokit").warning("known: %s", remark)

    order, verdict = rows[:0], Verdict()
    if known:
        known, order, verdict = check_known(table, rows, known, scorer, evidence)
    if verdict.doubt:
        known = None
        remark = f"Only the known positions were used, since {verdict.doubt}. {_left_out(table)}"
    elif verdict.caution:
        remark += f" {verdict.caution}, so their values only guided the search."
    if verdict.checks:
        remark = (
            f"{remark.strip()} Checking them took {counted(len(verdict.checks), 'evaluation')}."
        )

    is_outside = points.is_outside & np.isfinite(table.values).all(axis=1) & (not verdict.doubt)
    if known and verdict.checks and (unproven := _unproven(table, rows, known, order)).size:
        is_outside[rows[unproven]] = True
        known, order = (
            known[~np.isin(known.ids, known.ids[unproven])],
            order[~np.isin(order, unproven)],
        )
    judge = known.judge if known else Judge(plan.config.signs)
    return Start(
        _starting_points(plan, untried, position[rows[order]]),
        remark.strip(),
        digest,
        known,
        untried if len(untried) else None,
        verdict.checks,
        bool(verdict.caution),
        outside=table.outside(np.flatnonzero(is_outside), judge) if is_outside.any() else None,
    )


def _unproven(table: KnownRows, rows: Indices, known: Trials, order: Indices) -> Indices:
    """Rows that were moved onto a bound, and would be the answer with a value from beyond it.

    The first of the `order` has been evaluated where it now lies.
    """
    is_moved = table.points.is_moved[rows]
    is_moved[order[0]] = False
    ranked = known.order
    if known.judge.count > 1:  # any might be on the front
        return np.flatnonzero(is_moved)
    return ranked[: is_moved[ranked].argmin()]


def _describe(table: KnownRows, count: int) -> str:
    left_out, moved = _left_out(table), int(table.points.is_moved.sum())
    remark = f"It began with {counted(count, 'known point')}"
    remark += left_out.replace("It", ", and", 1) or "."
    if moved:
        remark += f" It moved {counted(moved, 'row')} from just outside the space into it."
    return remark


def _left_out(table: KnownRows) -> str:
    points, sentences = table.points, []
    unplaced = ~points.is_inside & ~points.is_outside
    for is_such, kind in ((points.is_outside, "outside the space"), (unplaced, "of no use")):
        if rows := np.flatnonzero(is_such).tolist():
            first = f"{table.sheet.line(rows[0])}: {points.faults[rows[0]]}"
            sentences.append(f"It left out {len(rows):,} {kind} (the first is {first}).")
    return " ".join(sentences)


def is_other_known(plan: Plan, digest: str | None) -> bool:
    """Whether a resume is given rows that its run did not begin with. It needs none."""
    source = source_of(plan.config.known)
    if source is None or (digest and isinstance(source, Path) and not source.exists()):
        return False
    with explained(key="known"):
        return _digest(KnownRows.read(plan)) != digest


def _digest(table: KnownRows) -> str:
    space, points = table.plan.space, table.points
    position = np.where(points.is_exact, points.position, space.range_low + space.span / 2)
    rows = np.nan_to_num(np.column_stack((position, table.values))).tolist()
    return data_digest(sorted([f"{number:.9g}" for number in row] for row in rows))


def _distinct(points: Floats, known: Floats, plan: Plan) -> Floats:
    """Each of the points once, in order, unless it is among the `known`."""
    rows = plan.space.first_rows(np.vstack((known, points))) - len(known)
    return points[rows[rows >= 0]]


def _starting_points(plan: Plan, untried: Floats, best: Floats) -> Floats | None:
    """Half a swarm at most starts at earlier points, which may all lie in one old valley."""
    size = plan.config.particles or 1
    given = best[:0] if plan.task.x0 is None else plan.task.x0
    earlier = _distinct(
        np.vstack((best[:1], untried[: size // 4], best[1 : 4 * size], untried)), given, plan
    )
    points = np.vstack((given, earlier[: min(-(-size // 2), max(size - len(given), 0))]))
    return points if len(points) else None
