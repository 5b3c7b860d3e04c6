"""A `method` for `scipy.optimize.minimize`."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from psokit.api.functions import minimize
from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.options.base import explained
from psokit.problem.constraints import Constraint
from psokit.problem.variables import Real

_SCIPY_NAMES = {"maxiter": "iterations", "maxfev": "max_evaluations", "disp": "progress"}


def pso(
    fun: Callable[..., Any],
    x0: Any,
    args: tuple[Any, ...] = (),
    *,
    jac: Callable[..., Any] | None = None,
    bounds: Any = None,
    constraints: Any = (),
    callback: Callable[..., Any] | None = None,
    **options: Any,
) -> OptimizeResult:
    """`scipy.optimize.minimize(f, x0, bounds=..., method=pso, options={...})`.

    `options` are those of `psokit.minimize`, or SciPy's `maxiter`, `maxfev` and `disp`. A variable
    with an open end starts within `max(1, |x0|)` of `x0`. `jac` is the run's `gradient`.
    """
    for unused in ("hess", "hessp", "tol"):
        if options.pop(unused, None) is not None:
            warnings.warn(f"Method pso does not use {unused}.", RuntimeWarning, stacklevel=3)
    listed = constraints if isinstance(constraints, list | tuple) else [constraints]
    space, stops = _space(bounds, x0), list[bool]()
    # SciPy's own methods clip it too, and basinhopping counts on that.
    start = [min(max(x, v.low), v.high) for x, v in zip(x0, space, strict=True)]
    result = minimize(
        fun,
        space,
        x0=start,
        args=args,
        gradient=jac,
        constraints=[_constraint(entry) for entry in listed if entry is not None],
        callback=None if callback is None else _callback(callback, stops),
        **{_SCIPY_NAMES.get(key, key): value for key, value in options.items()},
    )
    found = _as_scipy(result)
    if stops:
        found.update(success=False, status=99, message="`callback` raised `StopIteration`.")
    return found


def _space(bounds: Any, x0: Any) -> list[Real]:
    if bounds is None:
        bounds = [(None, None)] * len(x0)
    elif hasattr(bounds, "lb"):
        bounds = list(zip(*np.broadcast_arrays(bounds.lb, bounds.ub, x0)[:2], strict=True))
    bounds = list(bounds)
    if len(bounds) == 2 and not any(map(np.ndim, bounds)):  # one bare pair
        bounds = [bounds]
    if len(bounds) == 1:
        bounds *= len(x0)
    if len(bounds) != len(x0):
        raise ConfigError(f"there are {len(bounds)} for the {len(x0)} values of x0", "bounds")
    with explained(key="bounds"):
        return [Real(low, high).checked() for low, high in bounds]


def _constraint(entry: Any) -> Any:
    """SciPy's older form is a dict, in which an inequality means `fun(x) >= 0`."""
    if not isinstance(entry, dict):
        return entry
    limit = {"eq": "equals", "ineq": "lower"}.get(str(entry.get("type")).lower())
    if limit is None or "fun" not in entry:
        raise ConfigError("a dict needs 'fun', and 'type' as 'eq' or 'ineq'", "constraints")
    function, args = entry["fun"], entry.get("args", ())
    return Constraint(lambda x: function(x, *args), takes_array=True, **{limit: 0.0})


def _callback(callback: Callable[..., Any], stops: list[bool]) -> Callable[[Result], bool]:
    wants_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}

    def call(result: Result) -> bool:
        try:
            if wants_result:
                callback(intermediate_result=_as_scipy(result))
            else:
                callback(result.x)
        except StopIteration:
            stops.append(True)
            return True
        return False

    return call


def _as_scipy(result: Result) -> OptimizeResult:
    shared = ("x", "fun", "nfev", "nit", "success", "message", "seed")
    return OptimizeResult(
        {name: getattr(result, name) for name in shared},
        status=int(not result.success),
        maxcv=result.violation,
    )
