"""The page of a single run."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from psokit import plot
from psokit.engine.result import Result
from psokit.plot.curves import first_objective
from psokit.plot.variables import MOST_PANELS, has_panel
from psokit.problem.columns import FIXED, objective_columns, unique, variable_columns
from psokit.problem.feasibility import Feasibility
from psokit.problem.given import values_of
from psokit.problem.measured import place
from psokit.redaction import shareable_config
from psokit.report.cells import interval, range_of, shown
from psokit.report.designs import front_section, optima_section
from psokit.report.page import address, render
from psokit.report.sensitivity import sensitivity_section
from psokit.storage.sheets import read_sheet
from psokit.storage.stored_run import StoredRun, read_run

_MOST_LISTED = 200


def as_html(run: StoredRun, sample: StoredRun | None, profile: Path) -> str:
    """With the indices of any `sample`, and the intervals in `profile` if that file exists."""
    sensitivity = sample and sensitivity_section(sample, run)
    if sample is run:
        return render("psokit.report", "sensitivity.html.j2", sensitivity=sensitivity)
    result, space = run.result, run.space
    names = space.labels
    column, _ = first_objective(result)
    has_trials = result.has_trials and bool(np.isfinite(result.trials[column]).any())
    order = range(len(names))
    ends = {} if run.witnesses is None else dict(space.on_bounds(_answer(run)))
    values = [] if result.x is None else values_of(space, result.x, "(inactive)")
    errors = None if result.stderr is None else values_of(space, result.stderr, None)
    variables = [
        {
            "name": names[index],
            "value": shown(values[index], errors and errors[index]) if values else "",
            "range": range_of(space.variables[index]),
            "bound": ends.get(index),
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
        best=shown(result.fun, result.fun_error),
        sensitivity=sensitivity,
        residuals=_residuals(result),
        profile=_profile(profile),
        optima=None if result.config.objectives else optima_section(result, space),
        info={key: shown(value)[:200] for key, value in result.info.items()},
        constraints=_constraints(run)[:_MOST_LISTED],
        failures=_failures(result),
        subject="value" if column == "fun" else f"objective {column}",
        front=front_section(result, space) if result.config.objectives else None,
        convergence=address(curve),
        parameters=address(panels) if drawn else None,
        config=json.dumps(
            shareable_config({k: v for k, v in run.options.items() if v is not None}),
            ensure_ascii=False,
        ),
    )


def _answer(run: StoredRun) -> Any:
    values = [[value] for value in values_of(run.space, run.result.x)]
    return place(run.space, values).position[0]


def _residuals(result: Result) -> str | None:
    if result.residuals is None:
        return None
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    plot.residuals(result, figure.subplots())
    return address(figure)


def _profile(path: Path) -> dict[str, Any] | None:
    """A row for each variable, with the ends of its interval, and their level if it is known."""
    if not path.is_file():
        return None
    columns = "variable", "low", "high"
    sheet, rows = read_sheet(path, columns), []
    for row, (name, *cells) in enumerate(zip(*map(sheet.require, columns), strict=True)):
        ends = [sheet.number(cell, row, key) for cell, key in zip(cells, columns[1:], strict=True)]
        rows.append([name, *interval(*(np.nan if end is None else end for end in ends))])
    made = read_run(saved) if (saved := path.with_suffix(".npz")).is_file() else None
    level = made.options["searcher"].get("level") if made and made.has_ended else None
    return {"rows": rows[:_MOST_LISTED], "level": level}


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
    rows = zip(judge.names, map(shown, at_best.tolist()), limits, met, shares, strict=True)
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
