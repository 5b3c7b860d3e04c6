"""What the columns of a table of trials are called.

A name that is already taken gets a prefix, so a variable called `fun` is in the column `x.fun`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from psokit.arrays import Floats, Mask
from psokit.problem.constraints import Constraint
from psokit.problem.space import Space
from psokit.problem.table import as_values

FIXED = ("id", "fun", "feasible", "status", "cause", "seconds")
OUTCOME = "outcome"


def variable_columns(space: Space) -> list[str]:
    return unique(space.labels, FIXED, "x")


def objective_columns(space: Space, objectives: Sequence[str]) -> list[str]:
    if len(objectives) == 1:
        return ["fun"]
    return unique(objectives, [*variable_columns(space), *FIXED], "fun")


def variable_table(space: Space, position: Floats) -> tuple[dict[str, Any], dict[str, Mask]]:
    """The variables' columns, and where each is blank since its variable is inactive.

    Such a cell holds NaN in a column of real numbers, and else None.
    """
    table = dict(zip(variable_columns(space), space.columns(position), strict=True))
    blanks = {}
    for name, variable, is_on in zip(table, space.variables, space.active(position).T, strict=True):
        if variable.when:
            column, blanks[name] = table[name], ~is_on
            if column.dtype != np.float64:
                column = table[name] = np.fromiter(as_values(column), object, len(column))
            column[~is_on] = None
    return table, blanks


def constraint_stems(constraints: Sequence[Constraint]) -> list[str]:
    """A name for each `Constraint`, and last for an `Outcome`'s constraints."""
    names = [constraint.own_name for constraint in constraints]
    stems = [
        f"{name or 'constraint'}{index}" if name is None or names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]
    return [*unique(stems, [OUTCOME], "constraint"), OUTCOME]


def constraint_names(
    constraints: Sequence[Constraint], widths: Sequence[int], of_outcome: Sequence[str] = ()
) -> list[str]:
    """A name for each constraint value."""
    names = [
        stem if width == 1 and stem != OUTCOME else f"{stem}[{index}]"
        for stem, width in zip(constraint_stems(constraints), widths, strict=False)
        for index in range(width)
    ]
    others = names[: len(names) - len(of_outcome)]
    return others + unique(of_outcome, others, OUTCOME)


def unique(names: Iterable[str], taken: Iterable[str], prefix: str) -> list[str]:
    own, used, columns = list(names), set(taken), []
    avoided = used | set(own)
    for name in own:
        if name in used:
            while name in avoided:
                name = f"{prefix}.{name}"
        used.add(name)
        avoided.add(name)
        columns.append(name)
    return columns
