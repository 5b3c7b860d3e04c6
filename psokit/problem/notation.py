"""Spaces as users and config files write them."""

from __future__ import annotations

import dataclasses
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from psokit.errors import ConfigError, suggest
from psokit.options.base import by_label, explained, normal_name, plain
from psokit.problem.variables import (
    Binary,
    Choice,
    Integer,
    Permutation,
    Real,
    Subset,
    Variable,
    Variables,
)

TYPES: dict[str, type[Variable]] = {
    kind.__name__.lower(): kind for kind in (Real, Integer, Choice, Binary, Permutation, Subset)
}


def read_variables(space: Any) -> Variables:
    """Check a space, in any of the forms that users write it."""
    space = by_label(space)
    if isinstance(space, Variable) or (
        isinstance(space, Mapping) and isinstance(space.get("type"), str)
    ):
        return _read_variable(space, "")
    if hasattr(space, "lb") and hasattr(space, "ub"):  # SciPy's Bounds
        space = np.column_stack(np.broadcast_arrays(space.lb, space.ub))
    if isinstance(space, np.ndarray):
        space = space.tolist()
    if _may_be_lows_and_highs(space):
        raise ConfigError(
            "a pair of lists or arrays may mean (lows, highs), as in pyswarms. For that, "
            "write list(zip(lows, highs)); for two ranges, write a list of two tuples"
        )
    if isinstance(space, str) or not isinstance(space, Mapping | Sequence):
        raise ConfigError(f"expected a dict or a list of ranges (got {reprlib.repr(space)})")
    if not space:
        raise ConfigError("there are no variables")
    if isinstance(space, Mapping):
        if not all(isinstance(name, str) and name for name in space):
            raise ConfigError("the names of variables must be text")
        return {name: _read_variable(entry, name) for name, entry in space.items()}
    space = list(space)  # so that each entry keeps its id
    read = dict(zip(map(id, space), space, strict=True))  # [(-5, 5)] * d holds one object
    for key, entry in read.items():
        try:
            read[key] = _read_variable(entry, "")
        except ConfigError as error:
            raise error.under(str([*map(id, space)].index(key))) from error.__cause__
    return [*map(read.__getitem__, map(id, space))]


def _may_be_lows_and_highs(space: Any) -> bool:
    if not (type(space) in (tuple, list) and len(space) == 2):
        return False
    forms = (list, np.ndarray) if type(space) is tuple else np.ndarray
    if not all(isinstance(ends, forms) for ends in space):
        return False
    try:
        lows, highs = np.array(space, dtype=np.float64)
    except (TypeError, ValueError):
        return False
    if type(space) is list and lows.shape == (2,) and (np.ptp(lows) or np.ptp(highs)):
        return False  # the rows of a table of ranges
    return bool(np.all(lows <= highs) and np.any(lows < highs))


def _read_variable(entry: Any, name: str) -> Variable:
    with explained(key=name):
        if isinstance(entry := by_label(entry), Mapping):
            entry = _from_table(dict(entry))
        elif isinstance(entry, list | tuple | np.ndarray) and len(entry) == 2:
            if any(isinstance(end, str) and _is_word(end) for end in entry):
                raise ConfigError(f"{entry} is no range: for choices, use Choice or `choices`")
            if any(isinstance(end, list | tuple) for end in entry):
                raise ConfigError(f"{reprlib.repr(entry)} is no range: for an array, use Real")
            entry = Real(entry[0], entry[1])
        if not isinstance(entry, Variable):
            raise ConfigError(
                "each variable is a range (low, high), a Real, an Integer, a Choice, a Binary, a "
                f"Permutation or a Subset (got {reprlib.repr(entry)})"
            )
        return entry.checked()


def _from_table(table: dict[str, Any]) -> Variable:
    signs = {"choices": "choice", "size": "subset", "items": "permutation"}
    implied = next((kind for key, kind in signs.items() if key in table), "real")
    name = normal_name(str(table.pop("type", implied)))
    if name not in TYPES:
        raise ConfigError(f"unknown type {name!r}. {suggest(name, TYPES)}", "type")
    fields = {field.name: field for field in dataclasses.fields(TYPES[name])}
    for key in table:
        if key not in fields:
            raise ConfigError(f"unknown option. {suggest(key, [*fields, 'type'])}", str(key))
    if "start" in table:  # TOML has no null, so an open end may be left out
        table = dict.fromkeys(fields.keys() & {"low", "high"}) | table
    for key, field in fields.items():
        if key not in table and field.default is dataclasses.MISSING:
            raise ConfigError("this option is required", key)
    return TYPES[name](**table)


def _is_word(text: str) -> bool:
    return text.isidentifier() and text.lower() not in ("inf", "infinity")


def as_plain(variables: Variables) -> Any:
    """A space as a config file writes it."""
    if isinstance(variables, dict):
        return {name: _as_entry(variable) for name, variable in variables.items()}
    if isinstance(variables, list):
        return [_as_entry(variable) for variable in variables]
    return _as_table(variables)


def _as_entry(variable: Variable) -> Any:
    table = _as_table(variable)
    bare = {"type": "real", "log": False, "step": None, "bounded": True}
    is_range = len(table) == len(bare) + 2 and all(table.get(k, 0) == bare[k] for k in bare)
    return [table["low"], table["high"]] if is_range else table


def _as_table(variable: Variable) -> Any:
    options = {k: v for k, v in vars(variable).items() if v is not None or k == "step"}
    return plain({"type": type(variable).__name__.lower(), **options})
