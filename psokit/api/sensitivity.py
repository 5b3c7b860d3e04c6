"""Which variables matter."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from psokit.api.functions import minimize
from psokit.config.algorithm import Role
from psokit.config.model import options_for
from psokit.errors import ObjectiveError
from psokit.problem.objective import Objective
from psokit.problem.table import Table

SEARCHER = "sobol-indices"
TABLE = "sensitivity"
"""Its name among a result's `tables`."""
_OF_A_SEARCH = {*options_for(Role.ALGORITHM), "x0", "known", "iterations", "target", "horizon"}


def for_sampling(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a run, with the sample in place of all that steers or ends a search."""
    kept = {key: options[key] for key in options if key == "noisy" or key not in _OF_A_SEARCH}
    return kept | {"searcher": SEARCHER}


def is_sample(options: Mapping[str, Any]) -> bool:
    """Whether these resolved options are a sample's, and not a search's."""
    return (options.get("searcher") or {}).get("name") == SEARCHER


def sensitivity(
    objective: Callable[..., Any] | Objective | str | dict[str, Any],
    space: Any = None,
    *,
    max_evaluations: int | None = None,
    **options: Any,
) -> Table:
    """Sobol' indices: each variable's share of the objective's variance over the ranges.

    The table has the columns `variable`, `first` for its effect alone, `total` for that with all
    its interactions, and the standard errors `first_error` and `total_error`. With several
    objectives it has rows for each, and the column `objective`.

    By default it takes about 256 × (variables + 2) evaluations. It takes the keywords of
    `minimize`, and ignores those that steer a search. It warns of whatever limits the indices,
    and raises `ObjectiveError` if the values allow none.
    """
    options = for_sampling(options | {"max_evaluations": max_evaluations})
    result = minimize(objective, space, **options)
    if TABLE not in result.tables:
        error = ObjectiveError(result.message)
        error.result = result
        raise error
    for note in result.tables["notes"].rows():
        if note["is_warning"]:
            warnings.warn(note["text"], stacklevel=2)
    return result.tables[TABLE]
