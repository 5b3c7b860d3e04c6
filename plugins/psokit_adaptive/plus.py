"""The default preset."""

from typing import Any

import psokit
from psokit_adaptive.preset import adaptive
from psokit_pareto import pareto

_TEXTBOOK = 100  # particles
_LEAST_ITERATIONS = 20
_BATCH = 4  # the model's, which is fixed so that `workers` does not change the result
_MODELLED_PER_VARIABLE = 50  # in such batches it gains more slowly, and so gives way sooner
_TEXTBOOK_SHARE, _TEXTBOOK_ITERATIONS = 0.25, 50  # whichever ends first
# `adaptive` takes far more time of its own, which a very long run would notice.
_MOST_PER_VARIABLE, _MOST_HANDED_OVER = 5000, 50_000


def canonical_plus(
    variables: int,
    budget: int | None,
    residuals: bool = False,
    space: psokit.Space | None = None,
    workers: int = 1,
    objectives: int = 1,
    gradient: bool = False,
) -> dict[str, Any]:
    """The default: the textbook swarm, and then `adaptive` if `max_evaluations` is given."""
    if objectives > 1:
        return pareto(variables, budget, objectives)
    fresh = {"hope": 0.05}
    near_best = {"hope": 0.05, "size": 0.5, "start": "near-best", "radius": [0.005, 0.1]}
    # A descent's own time is far above a swarm's, which shows where the objective is cheap.
    descents = {"after": 0.5, "share": 1.0, "least": 0.1, "patience": 15}
    if residuals:  # a second fit may be as good
        descents |= {"least": 0.5, "patience": 50}
    restart: dict[str, Any] = {
        "name": "portfolio",
        "roles": [fresh, near_best],
        "patience": 2.0,  # this swarm swings widely before it gains
        "max_growth": 1,  # so that as many iterations never take more evaluations
        "descents": descents,
        "alternatives": [{"velocity": "learned-axes"}],
        "under_noise": 0,  # the textbook rule follows one particle, which is only the luckiest
    }
    if space is not None and space.arranged.any():  # an order has no slope to descend
        stepping = {"share": 10.0, "size": 0.4, "start": "at-best", "tries": 200, "alternative": 1}
        restart["roles"].insert(1, stepping)
        rule = {"name": "annealing", "cooling": 300 * variables}
        restart["alternatives"].append({"velocity": rule})
    fitting = _TEXTBOOK if budget is None else max(budget // _LEAST_ITERATIONS, 6)
    particles = min(fitting, _TEXTBOOK)
    opening = budget and _hand_over(variables, budget, particles, residuals, space, gradient)
    if opening and workers > 1:
        opening["workers"] = 1  # or `adaptive` would suit its swarms to them
    return {"particles": particles, "opening": opening, "restart": restart, "noisy": "auto"}


def _hand_over(
    variables: int,
    budget: int,
    particles: int,
    residuals: bool,
    space: psokit.Space | None,
    gradient: bool,
) -> dict[str, Any]:
    iterations = min(max(int(_TEXTBOOK_SHARE * budget / particles), 1), _TEXTBOOK_ITERATIONS)
    first = iterations * particles
    later = min(budget - first, _MOST_PER_VARIABLE * variables, _MOST_HANDED_OVER)
    usual = adaptive(variables, max(later, 1), residuals, space)
    most = min(usual["opening"]["evaluations"], _MODELLED_PER_VARIABLE * variables)
    member: dict[str, Any] = {"preset": "adaptive"}
    if not gradient or (space is not None and space.levels.any()):  # or else it has no model
        member["opening"] = {"batch": _BATCH, "evaluations": most}
    roles = usual.get("restart", {}).get("roles", [])
    # What the textbook swarm leaves is too little for a role that only rugged problems get.
    if (shared := [role for role in roles if role.get("share", 1)]) != roles:
        member["restart"] = {"roles": shared}
    return {
        "name": "chain",
        "members": [{"preset": "canonical", "particles": particles}, member],
        "shares": [first, max(later, 1)],
        "evaluations": first + later,
        "until_noise": True,  # the swarms that follow average it better
    }
