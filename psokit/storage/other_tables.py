"""Giving our names to the columns of a table that another tool, or a person, has made."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from psokit.storage.sheets import Sheet, is_blank

_PARAMETER = "params_"
_OPTUNA_VALUE = re.compile(r"values?(_.+)?")
_OPTUNA_STATES = {"COMPLETE": "ok", "FAIL": "failed", "PRUNED": "pruned"}


def other_names(variables: Sequence[str]) -> list[str]:
    """Those by which the header of another tool's table can be found."""
    return [_PARAMETER + name for name in variables]


def with_our_names(
    sheet: Sheet, columns: Mapping[str, str], variables: Sequence[str], objectives: Sequence[str]
) -> Sheet:
    """`columns` maps our names to the table's. An export of Optuna's needs none."""
    mapped = {ours: sheet.require(theirs) for ours, theirs in columns.items()}
    names = [name for name, _ in sheet.columns]
    is_renamed = {"number", "state"} <= set(names) - set(variables)
    if is_renamed or any(
        name in names and name not in variables for name in other_names(variables)
    ):
        sheet = _from_optuna(sheet, variables, objectives)
    new_names = {id(cells): ours for ours, cells in mapped.items()}
    kept = [
        (new_names.get(id(cells), name), cells)
        for name, cells in sheet.columns
        if name not in mapped or id(cells) in new_names
    ]
    missing = [pair for pair in mapped.items() if pair[0] not in dict(kept)]
    return replace(sheet, columns=[*missing, *kept])


def _from_optuna(sheet: Sheet, variables: Sequence[str], objectives: Sequence[str]) -> Sheet:
    """From `Study.trials_dataframe`, which numbers several objectives unless they have names."""
    values = [name for name, _ in sheet.columns if _OPTUNA_VALUE.fullmatch(name)]
    values = [name for name in values if name not in variables]
    ours = {name: name.partition("_")[2] or name for name in values}
    if len(values) == len(objectives) == 1:
        ours = {values[0]: objectives[0]}
    elif len(values) == len(objectives) and all(map(str.isdigit, ours.values())):
        ours = {name: objectives[int(number) % len(values)] for name, number in ours.items()}
    parameters, others = [], list[tuple[str, Sequence[Any]]]()
    for name, cells in sheet.columns:
        if name.startswith(_PARAMETER) or name in variables:
            parameters.append((name.removeprefix(_PARAMETER), cells))
        elif name == "state":
            states = [str(cell).removeprefix("TrialState.") for cell in cells]
            others.append(("status", [_OPTUNA_STATES.get(state, "") for state in states]))
        else:
            others.append((ours.get(name) or name.removeprefix("user_attrs_"), cells))
    others.sort(key=lambda column: column[0] not in objectives)
    return replace(sheet, columns=parameters + others, is_computed=True, variables=len(parameters))


def with_defaults(sheet: Sheet, defaults: Mapping[str, Any]) -> Sheet:
    """They fill a variable's empty cells, or its whole column."""
    for name, value in defaults.items():
        old = sheet.find(name)
        cells = [value if is_blank(cell) else cell for cell in old or [None] * len(sheet)]
        others = [column for column in sheet.columns if column[1] is not old]
        variables = sheet.variables and sheet.variables + (old is None)
        sheet = replace(sheet, columns=[(name, cells), *others], variables=variables)
    return sheet
