"""What the columns of a table of trials are called.

A name that is already taken gets a prefix, so a variable called `fun` is in the column `x.fun`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from psokit.problem.constraints import Constraint
from psokit.problem.space import Space

FIXED = ("id", "fun", "feasible", "status", "cause", "seconds")
OUTCOME = "outcome"


def variable_names(space: Space) -> list[str]:
    return list(space.names or (f"x{index}" for index in range(len(space))))


def variable_columns(space: Space) -> list[str]:
    return unique(variable_names(space), FIXED, "x")


def constraint_stems(constraints: Sequence[Constraint]) -> list[str]:
    """A name for each `Constraint`, and last for an `Outcome`'s constraints."""
    names = [constraint.own_name for constraint in constraints]
    stems = [
        f"{name or 'constraint'}{index}" if name is None or names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]
    return [*unique(stems, [OUTCOME], "constraint"), OUTCOME]


def constraint_names(constraints: Sequence[Constraint], widths: Sequence[int]) -> list[str]:
    """A name for each constraint value."""
    return [
        stem if width == 1 and stem != OUTCOME else f"{stem}[{index}]"
        for stem, width in zip(constraint_stems(constraints), widths, strict=False)
        for index in range(width)
    ]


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
