"""The settings that follow from the number of variables and the budget."""

import math
from typing import Any

import numpy as np

import psokit
from psokit_adaptive.descents import Descents
from psokit_adaptive.learned_axes import MOST_CORRELATED
from psokit_adaptive.portfolio import Portfolio
from psokit_models import opening, swarm_for
from psokit_pareto import pareto

# The run's own rule is quick and greedy. Later swarms may use these instead, by index.
_THOROUGH, _PROBE, _DIFFERENTIAL, _SHRINKING, _ANNEALING = range(5)
_MOST_MODELLED = 1500  # evaluations
_MANY_BITS, _MOST_MODELLED_BITS = 8, 30  # tuned on covering, knapsacks and feature selection
_MOST_RUGGED = 30  # variables, beyond which few swarms find a trend so soon
_MANY = 8  # variables, from which a descent is the cheapest way to find an isolated valley


def adaptive(
    variables: int,
    budget: int | None,
    residuals: bool = False,
    space: psokit.Space | None = None,
    workers: int = 1,
    objectives: int = 1,
    gradient: bool = False,
    asynchronous: bool = False,
) -> dict[str, Any]:
    """The strongest preset, with nothing to tune: a model, learned axes, restarts and descents."""
    if objectives > 1:
        return pareto(variables, budget, objectives, workers, asynchronous)
    d = max(variables, 1)
    particles = _particles(d, budget)
    is_modelled = not residuals and not (space is not None and space.arranged.any())
    bits = 0 if space is None else int(space.bits.sum())
    is_modelled &= bits <= _MOST_MODELLED_BITS
    model = opening(d, budget, workers, _MOST_MODELLED * is_modelled, bits)
    workers = 1 if asynchronous else workers  # a swarm of any size then fills them
    if space is not None and space.arranged.sum() >= np.clip(space.numeric.sum(), 5, 10):
        return _for_arrangements(space, budget, workers) | {"opening": model}
    first, *others = _roles(d)
    restart: dict[str, Any] = {
        "name": "portfolio",
        "alternatives": _alternatives(),
        "roles": [first, *_shrinking(d, budget, particles), *others],
        "descents": {} if d < _MANY else {"least": 0.07},
    }
    if residuals:  # a fit is seldom rugged
        restart["descents"]["share"] = 4.0
    options = {
        "particles": particles,
        "topology": "gbest",
        "velocity": "learned-axes",
        "boundary": "bounce",
        "restart": restart,
        "opening": model,
        "polish": _polish(d, budget, residuals, model["evaluations"]),
        "noisy": "auto",
    }
    if space is not None:
        _fit_discrete(options, space, budget)
    if gradient and not (space is not None and space.levels.all()):
        _fit_gradient(options, space)
    _fit_workers(options, workers, budget)
    return options


def _fit_gradient(options: dict[str, Any], space: psokit.Space | None) -> None:
    """A local search then takes one evaluation a step, so it goes first and gets more turns."""
    options["restart"]["descents"] = {"share": 4.0, "least": 0.5}
    options["polish"] = {"share": 0.1}
    if space is None or not space.levels.any():
        options["opening"] = {"name": "local-search", "share": 0.9}


def _fit_workers(options: dict[str, Any], workers: int, budget: int | None) -> None:
    """With many workers, every swarm gets a particle for each, or several."""
    particles, multiple = swarm_for(options["particles"], workers, budget)
    if multiple == 1:
        return
    restart, growth = options["restart"], particles / options["particles"]
    options["particles"], restart["multiple"] = particles, multiple
    restart["max_growth"] = max(Portfolio().max_growth / growth, 1)
    for role in restart["roles"]:  # those that were large are no larger for it
        role["size"] = max(role.get("size", 1.0) / growth, 1.0)
    if restart["descents"] is not None:  # they use few of the workers, so get no more rounds
        usual = Descents(**restart["descents"])
        restart["descents"] |= {"share": usual.share / growth, "least": usual.least / growth}


def _for_arrangements(space: psokit.Space, budget: int | None, workers: int) -> dict[str, Any]:
    # The more changes there are to try within the budget, the less time there is for going uphill.
    warmth = min(max(0.045 * (budget or math.inf) / int(space.arranged.sum()) ** 3, 0.006), 0.03)
    return {
        "particles": swarm_for(6, workers, budget)[0],
        "velocity": {"name": "annealing", "warmth": [warmth, warmth / 15]},
        "polish": {"share": 0.3} if (space.levels == 0).any() else False,
        "noisy": "auto",
    }


def _fit_discrete(options: dict[str, Any], space: psokit.Space, budget: int | None) -> None:
    """Tuned on bbob-mixint's instances 1 to 4, and on tuning a support vector machine."""
    d, restart = space.dimensions, options["restart"]
    if d > 2 and (space.arranged.any() or 2 * (space.levels > 0).sum() > d):
        stepping = {"share": 0.15, "start": "at-best", "tries": 40, "alternative": _ANNEALING}
        restart["roles"].insert(1, stepping)
        restart["alternatives"].append({"velocity": {"name": "annealing", "cooling": 60 * d}})
        restart["descents"] = {"share": 0.05} | restart["descents"] | {"least": 0.005}
        if _is_mostly_bits(space):  # steps then beat a swarm, so they go first and get half
            stepping["share"] = 1.0
            options["velocity"] = restart["alternatives"][_ANNEALING]["velocity"]
    if choices := int((~space.numeric).sum()):
        # Each category gets a fair hearing before the swarm settles on any.
        tries = 10 * choices if budget is None else min(10 * choices, int(0.45 * budget))
        options["initializer"] = {"name": "latin-hypercube", "tries": max(tries, 1)}
        if budget is not None and budget < 30 * d:
            # Differential particles keep their own categories for longer, and a descent keeps one.
            options["particles"] = max(options["particles"], min(tries // 2, 10))
            options["velocity"] = {"name": "differential", "social": 0.5}
            restart["descents"] = None


def _is_mostly_bits(space: psokit.Space) -> bool:
    return bool(space.bits.sum() >= max(_MANY_BITS, 0.75 * space.dimensions))


def _particles(d: int, budget: int | None) -> int:
    usual = round(1.4 * (4 + 3 * math.log(d)) * min(d / 10, 4) ** 0.2)
    usual = round(1.4 * usual) if d > MOST_CORRELATED else usual  # directions need more
    # On a small budget, iterations are worth more than particles.
    return max(min(usual, round(0.6 * math.sqrt(budget))) if budget else usual, 6)


def _alternatives() -> list[dict[str, Any]]:
    return [
        {"velocity": {"name": "learned-axes", "success": 0.34, "social": 1.38, "informants": 0.7}},
        {"velocity": "probe"},
        {"velocity": "differential", "boundary": "random"},
        {"velocity": {"name": "adaptive-differential", "leaders": 0.1, "learning": 0.15}},
    ]


def _roles(d: int) -> list[dict[str, Any]]:
    wide = {"growth": 2.2, "alternative": _THOROUGH}
    probe = {"share": 0.07, "size": 2.0, "start": "at-best", "tries": 100, "alternative": _PROBE}
    differential = {"size": 5.0, "growth": 1.2, "alternative": _DIFFERENTIAL}
    return [differential] if d <= 2 else [wide, probe]


def _shrinking(d: int, budget: int | None, first_size: int) -> list[dict[str, Any]]:
    """The role for rugged problems. Tuned on CEC 2022, and on four spacecraft trajectories.

    Where the other roles leave enough of the budget, it has a turn on any problem.
    """
    if budget is None or d <= 2:
        return []
    spare = int(min(budget - 1800 * d, 0.7 * budget, 350 * d * d))
    if not (share := float(spare >= 1000 * d)) and (d > _MOST_RUGGED or budget < 700 * d):
        return []
    life = max(spare, int(min(0.45 * budget, 2000 * d)))
    size = min(max(life / 80, first_size), 30 * d) / first_size
    return [{"life": life, "size": size, "alternative": _SHRINKING, "share": share, "hope": 0}]


def _polish(d: int, budget: int | None, is_fit: bool, taken: int) -> dict[str, Any] | bool:
    # "auto" ends with Nelder-Mead, which is of use on a few variables only. SLSQP learns a d × d
    # matrix, so on many it is "auto" again: L-BFGS-B, unless there are constraints.
    method = "slsqp" if 5 < d <= MOST_CORRELATED and not is_fit else "auto"
    if budget is None:
        return {"method": method}
    gradient = 2 * d + 1  # evaluations for one quasi-Newton step
    least = 0.08 if d <= 5 else 0.0
    most = 0.3 if d <= MOST_CORRELATED else 0.15
    left = max(budget - taken, 1)  # by an opening
    share = min(max(5 * d * gradient / left, least), most) * left / budget
    return {"method": method, "share": share} if share * budget >= 2.5 * gradient else False
