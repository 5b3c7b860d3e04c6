"""Saying where a key belongs that is no option of a run."""

from __future__ import annotations

import difflib
import reprlib
from collections.abc import Iterable
from typing import Any

from psokit.config.registry import KINDS, load_registry
from psokit.errors import listed

# What pyswarms, SciPy, Optuna, pymoo and scikit-learn call our options.
_OTHER_NAMES = {
    "space": ("bounds", "dimensions"),
    "iterations": ("maxiter", "max_iter", "iters", "n_gen"),
    "max_evaluations": ("maxfev", "maxfun", "n_trials", "n_iter", "budget", "evaluations"),
    "particles": ("n_particles", "popsize", "pop_size", "swarm_size"),
    "workers": ("n_jobs", "n_processes"),
    "seed": ("random_state", "rng"),
    "objectives": ("directions", "n_obj"),
    "x0": ("init_pos",),
    "progress": ("verbose", "disp"),
    "stall": ("ftol_iter", "patience"),
    "velocity": ("options",),
}
_COEFFICIENTS = {"w": "inertia", "c1": "cognitive", "c2": "social"}


def advice(key: str, value: Any, options: Iterable[str]) -> str:
    if key == "algorithms":
        return "this is a study: use `psokit compare`"
    for option, others in _OTHER_NAMES.items():
        if key in others:
            return f"unknown option. Did you mean {option!r}?"
    if home := _home_of(_COEFFICIENTS.get(key, key), value):
        return home
    if nearest := difflib.get_close_matches(key.lower(), list(options), n=1):
        return f"unknown option. Did you mean {nearest[0]!r}?"
    return "unknown option. `help(psokit.minimize)` lists the options."


def _home_of(key: str, value: Any) -> str | None:
    """For an option of some strategy."""
    entries = [entry for entry in load_registry().entries if entry.kind in KINDS]
    owners = [entry for entry in entries if key in entry.item.model_fields]
    if not owners:
        return None
    owners.sort(key=lambda entry: (entry.origin != "psokit_default", entry.name))
    first = owners[0]
    option = "mutations" if first.kind == "mutation" else first.kind
    table = f"{{'name': {first.name!r}, {key!r}: {reprlib.repr(value)}}}"
    others = [entry.name for entry in owners[1:]]
    also = f" It is also an option of {listed(others, 3)}." * bool(others)
    also += " A searcher can also be an `opening` or a `polish`." * (option == "searcher")
    return f"this belongs inside `{option}`, as in {option}={table}.{also}"
