"""The default ranking, and the slack that it gives a swarm on equalities."""

import numpy as np
from numpy.random import Generator

import psokit

_SETTLED = 0.1  # the spread of the personal bests across the band, as a share of its width
_PATIENCE = 30  # iterations with no gain, after which a swarm counts as settled too
_NARROWING = 0.8
_UNHURRIED = 0.98  # with no budget to follow, about the pace of the default 1,000 iterations
_CLOSED_AT = 0.8  # the share of the remaining budget after which there is no slack


class FeasibleFirst(psokit.Ranking):
    """Feasible beats infeasible, less violation beats more, and then the lower cost wins.

    The surface of an equality has no volume, so a swarm that is held to it from the start sticks
    where it first touches. It is held to a band instead. That narrows with the budget, and sooner
    if the swarm has settled.
    """

    name = "feasible-first"
    reference = "Deb (2000), An efficient constraint handling method for genetic algorithms"

    def update(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        latest = swarm.latest
        feasibility = latest.judge.feasibility
        if feasibility is None:
            swarm.keep_cheaper()
            return
        np.putmask(swarm.best_violation, swarm.best_cost == np.inf, np.inf)
        if not state and feasibility.loose.any():
            first = feasibility.typical_sizes(latest.excess) * feasibility.loose
            begun = np.array(swarm.progress_if_known or 0.0)
            state.update(first=first, slack=first.copy(), begun=begun)
        swarm.cost, swarm.violation = latest.cost, latest.violation.copy()
        if state:
            best_excess, slack = swarm.bests.excess, state["slack"]
            if slack.any():
                slack = state["slack"] = _narrowed(state, best_excess, swarm, feasibility)
                swarm.relaxed = bool(slack.any())
            swarm.best_violation[:] = feasibility.violation(best_excess, swarm.best_cost, slack)
            swarm.violation = feasibility.violation(latest.excess, latest.cost, slack)
        swarm.keep_better()


def _narrowed(
    state: psokit.State,
    best_excess: psokit.Floats,
    swarm: psokit.Swarm,
    feasibility: psokit.Feasibility,
) -> psokit.Floats:
    slack, equality, last = state["slack"], feasibility.equality, feasibility.tolerance / 10
    width = (slack + feasibility.tolerance)[equality]
    distances = np.sort(np.abs(best_excess[:, equality]), axis=0)
    low, high = distances[len(distances) // 4], distances[len(distances) * 3 // 4]
    settled = (high <= width).all() and (high - low <= _SETTLED * width).all()
    if settled or swarm.stall >= _PATIENCE:
        slack = slack * _NARROWING
    if swarm.progress_if_known is None:
        slack = slack * _UNHURRIED
    else:
        begun = state["begun"].item()
        used = min((swarm.progress - begun) / max(_CLOSED_AT * (1 - begun), 1e-9), 1.0)
        slack = np.minimum(slack, state["first"] ** (1 - used) * last**used)
    narrowed: psokit.Floats = slack * (slack > last)
    return narrowed
