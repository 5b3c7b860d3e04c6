"""The page of a single run."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from psokit import plot
from psokit.engine.result import Result, show_point
from psokit.plot.curves import drawable, first_objective
from psokit.plot.variables import MOST_PANELS, has_panel
from psokit.problem.columns import (
    FIXED,
    objective_columns,
    unique,
    variable_columns,
)
from psokit.problem.feasibility import Feasibility
from psokit.problem.given import encode_columns, values_of
from psokit.problem.table import as_text, as_values
from psokit.problem.variables import Choice, Integer, Permutation, Real, Subset, Variable, count_of
from psokit.redaction import shareable_config
from psokit.report.importance import Importance, importance
from psokit.report.page import address, render
from psokit.storage.stored_run import StoredRun

_MOST_LISTED = 200


def as_html(run: StoredRun) -> str:
    result, space = run.result, run.space
    names = space.labels
    column, _ = first_objective(result)
    has_trials = result.has_trials and bool(np.isfinite(result.trials[column]).any())
    found = _importance(run) if has_trials else None
    order = (
        range(len(names)) if found is None else np.argsort(-found.shares, kind="stable").tolist()
    )
    ends = {} if run.witnesses is None else dict(space.on_bounds(_answer(run)))
    values = [] if result.x is None else values_of(space, result.x, "(inactive)")
    errors = None if result.stderr is None else values_of(space, result.stderr)
    variables = [
        {
            "name": names[index],
            "value": _shown(values[index]) if values else "",
            "stderr": _error(errors[index]) if errors else "",
            "range": _range(space.variables[index]),
            "bound": ends.get(index),
            "share": None if found is None else float(found.shares[index]),
        }
        for index in order[:_MOST_LISTED]
    ]
    curve, panels = Figure(figsize=(10, 3.2), layout="constrained"), Figure(layout="constrained")
    plot.convergence(result, curve.subplots())
    drawn = [names[index] for index in order if has_trials and has_panel(space.variables[index])]
    if drawn:
        plot.parameters(result, drawn[:MOST_PANELS], panels)
    return render(
        "psokit.report",
        "run.html.j2",
        run=run,
        result=result,
        variables=variables,
        unlisted=len(names) - len(variables),
        undrawn=len(names) > MOST_PANELS,
        importance=found,
        info={key: _shown(value)[:200] for key, value in result.info.items()},
        constraints=_constraints(run)[:_MOST_LISTED],
        failures=_failures(result),
        subject="value" if column == "fun" else f"objective {column}",
        front=_front(result) if result.config.objectives else None,
        convergence=address(curve),
        parameters=address(panels) if drawn else None,
        config=json.dumps(
            shareable_config({k: v for k, v in run.options.items() if v is not None}),
            ensure_ascii=False,
        ),
    )


def _answer(run: StoredRun) -> Any:
    values = [[value] for value in values_of(run.space, run.result.x)]
    return encode_columns(run.space, values)[0][0]


def _front(result: Result) -> dict[str, Any]:
    """Its picture, and a row for the balanced point and for the best in each objective."""
    names, figure = list(result.config.signs), Figure(figsize=(10, 5), layout="constrained")
    plot.front(result, figure.add_subplot(projection="3d" if len(names) == 3 else None))
    picks = {"balanced": result} if len(result.front) else {}
    for name, weights in zip(names, np.eye(len(names)).tolist(), strict=True) if picks else ():
        picks[f"best {name}"] = result.pick(weights)
    rows = [
        [label, *(f"{v:.6g}" for v in pick.fun), show_point(pick.x)]
        for label, pick in picks.items()
    ]
    return {"picture": address(figure), "names": names, "rows": rows, "size": len(result.front)}


def _shown(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else as_text(value)[:400]


def _error(stderr: Any) -> str:
    return f"± {stderr:.3g}" if isinstance(stderr, float) and not np.isnan(stderr) else ""


def _range(variable: Variable) -> str:
    if isinstance(variable, Choice):
        return ", ".join(map(as_text, variable.choices))[:80]
    if isinstance(variable, Permutation | Subset):
        return f"{getattr(variable, 'size', 'an order')} of {count_of(variable.items)} items"
    if not isinstance(variable, Real | Integer):
        return "0 or 1"
    note = ", log" * variable.log + ", unbounded" * (not getattr(variable, "bounded", True))
    return f"{np.min(variable.low):g} to {np.max(variable.high):g}{note}"


def _importance(run: StoredRun) -> Importance | None:
    table, (column, sign) = run.result.trials, first_objective(run.result)
    rows = np.flatnonzero(np.isfinite(table[column]))[:20_000]
    columns = [as_values(table[name][rows]) for name in variable_columns(run.space)]
    return importance(
        run.space, encode_columns(run.space, columns)[0], sign * drawable(table[column][rows])
    )


def _constraints(run: StoredRun) -> list[dict[str, Any]]:
    result, judge = run.result, run.witnesses.judge if run.witnesses else None
    if judge is None or judge.feasibility is None or not result.constraints:
        return []
    feasibility, at_best = judge.feasibility, np.array([*result.constraints.values()])
    met = _is_met(feasibility, at_best)
    shares = [None] * len(met)
    if result.has_trials:
        table = result.trials
        own = objective_columns(run.space, judge.objectives)
        names = unique(judge.names, [*variable_columns(run.space), *own, *FIXED], "constraint")
        values = np.column_stack([table[name] for name in names])[np.isfinite(table[own[0]])]
        shares = _is_met(feasibility, values).mean(axis=0).tolist()
    limits = map(_limits, feasibility.lower, feasibility.upper)
    rows = zip(judge.names, map(_shown, at_best.tolist()), limits, met, shares, strict=True)
    return [
        dict(zip(("name", "value", "limits", "is_met", "share"), row, strict=True)) for row in rows
    ]


def _is_met(feasibility: Feasibility, values: Any) -> Any:
    return feasibility.beyond_tolerance(feasibility.excess(values)) <= 0


def _limits(lower: float, upper: float) -> str:
    if lower == upper:
        return f"= {lower:g}"
    ends = [f"≥ {lower:g}"] * bool(lower > -np.inf) + [f"≤ {upper:g}"] * bool(upper < np.inf)
    return " and ".join(ends)


def _failures(result: Result) -> list[tuple[str, int | None]]:
    if not result.has_trials:
        return [(example.cause, None) for example in result.failures.examples]
    table = result.trials
    causes = np.where(
        table["status"] == "unusable", "The value was NaN or infinite.", table["cause"]
    )
    return [*Counter(filter(None, causes.tolist())).most_common(20)]
