"""When a portfolio calls on a local search, from where, and for how long.

The constants were tuned on BBOB's instances 1 to 10 and 21 to 35, and on CEC 2006.
"""

import math

import numpy as np
from numpy.random import Generator
from pydantic import BaseModel, ConfigDict, Field

import psokit
from psokit_adaptive.endings import Ending, Key, clearly_better, key_of

_REACH, _LEAST_REACH, _X0_REACH = 0.2, 0.002, 0.02  # of each range
_SAME_VALLEY = 1e-8  # a relative difference in cost: a descent keeps a margin from constraints
_HOPE = 0.02  # of its distance from the run's best, which a descent must gain to have progressed
_HALF_LIFE = 3  # descents that find nothing better, after which their share is halved
_MANY = 50  # variables, among which a random start is seldom better than one beside the best
_HOPPING = 0.8  # the share of those starts
_LONGEST_TURN, _LEAST_STEPS = 0.05, 4  # of the budget, and gradients
_LEAST_WAIT = 8  # evaluations that count as a gradient, where the user gives those
_STALL = 20  # iterations
_LEAST_ITERATIONS = 50  # whoever asks for fewer wants to see the swarm move
# The gradients for which a descent may make no progress: when it is behind the run's best, when it
# is ahead, and while it is away from its own best under constraints, which it meets only at last.
_WAIT_BEHIND, _WAIT_AHEAD, _WAIT_AWAY = 3, 6, 15


class Descents(BaseModel):
    """Local searches, and their claim on the budget."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    after: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="The share of the run for which the first swarm is left alone while it gains. "
        f"Counted in iterations, it is {_LEAST_ITERATIONS} at least.",
    )
    share: float = Field(
        default=0.4,
        ge=0,
        description="Their evaluations for each of the swarms', while they are ahead of those. It "
        "falls with each one that finds nothing better.",
    )
    least: float = Field(default=0.03, ge=0, description="The same, while they are behind.")
    patience: int | None = Field(
        default=None,
        ge=1,
        description="None starts at random once this many in a row have found nothing better, or "
        "a seventh as many, and two at least, have ended at the best point again.",
    )

    def start(self, swarm: psokit.Swarm) -> psokit.State:
        has_x0 = swarm.given and not self.after
        return {
            "is_descending": False,
            "is_paused": False,  # the best descent was still gaining when its turn ended
            "descents": 0,
            "vain_descents": 0,  # since one last found something better
            "returns": 0,  # those that have ended at the best point again
            "allowance": 0.0,  # evaluations that they may make, as reckoned at `allowed_at`
            "allowed_at": 0,
            "descents_best": np.full(2, np.inf),
            "descents_position": swarm.position[0].copy(),
            "swarms_best": np.full(2, np.inf),
            "descended_from": np.full(2, np.inf),  # the best of a swarm's that has been a start
            "descent_mark": np.zeros(3),  # the key at which one last made progress, and when
            "descent_marked": swarm.position[0].copy(),  # and where
            "next_start": swarm.position[: 1 if has_x0 else 0].copy(),
            "next_reach": _X0_REACH,
            "has_lone_x0": bool(has_x0 and swarm.given == 1),
        }

    def has_failed_x0(self, swarm: psokit.Swarm, state: psokit.State) -> bool:
        """Whether `x0` is still the best after its descent, which may have found no slope."""
        if not state["has_lone_x0"] or state["is_descending"]:
            return False
        state["has_lone_x0"] = False
        best = _judged(swarm)
        return swarm.leader == 0 and not clearly_better(_key(state, "descents_best"), best, 1e-3)

    def spares(self, swarm: psokit.Swarm, state: psokit.State, ending: Ending) -> bool:
        """Whether this is the first swarm, whose time is not up, and which still gains."""
        is_gaining = ending is not Ending.CONVERGED and swarm.stall < _STALL
        is_timed = swarm.progress_if_known is not None
        return is_gaining and is_timed and not state["descents"] and self._is_early(swarm)

    def _is_early(self, swarm: psokit.Swarm) -> bool:
        if not self.after or swarm.evaluations >= self.after * (swarm.budget or math.inf):
            return False
        return (swarm.progress_if_known or 0) < self.after or swarm.iteration < _LEAST_ITERATIONS

    def follow(self, swarm: psokit.Swarm, state: psokit.State) -> None:
        """Have the next one start from this swarm's best, unless a better has been a start."""
        if clearly_better(best := _judged(swarm), _key(state, "descended_from")):
            spread = np.abs(swarm.best_position - swarm.best_position[swarm.leader]) / swarm.span
            state["next_start"] = swarm.best_position[swarm.leader][None].copy()
            state["next_reach"] = min(max(float(spread.mean()), _LEAST_REACH), _REACH)
            state["descended_from"] = np.array(best)

    def due(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.Descent | None:
        has_begun = state["descents"] or len(state["next_start"])
        if state["is_descending"] or (not has_begun and self._is_early(swarm)):
            return None
        progress = swarm.progress_if_known or 0.0
        if (
            progress < 1
            and swarm.evaluations * (1 - progress) < 2 * (swarm.gradient_cost - 2) * progress
        ):
            return None  # what is left of the run would not pay for two gradients
        step = swarm.gradient_cost
        if step > _MANY and 2 * _LEAST_STEPS * step > (swarm.budget or math.inf):
            return None  # its shortest turn would take over half of the budget
        best, theirs = _judged(swarm), _key(state, "descents_best")
        if best < _key(state, "swarms_best"):
            state["swarms_best"] = np.array(best)
        is_ahead = not clearly_better(_key(state, "swarms_best"), theirs, _SAME_VALLEY)
        share = is_ahead * self.share / (1 + state["vain_descents"] / _HALF_LIFE)
        state["allowance"] += max(share, self.least) * (swarm.evaluations - state["allowed_at"])
        state["allowed_at"] = swarm.evaluations
        if not len(state["next_start"]):
            if state["allowance"] < 0:
                return None
            if clearly_better(best, theirs, _SAME_VALLEY):
                self.follow(swarm, state)
            elif state["is_paused"]:
                state["next_start"], state["is_paused"] = state["descents_position"][None], False
                state["next_reach"] = _X0_REACH
            is_done = self.patience and (
                state["vain_descents"] >= self.patience
                or state["returns"] >= max(self.patience // 7, 2)
            )
            if is_done and not len(state["next_start"]):
                return None

        state["is_descending"], state["descent_mark"] = True, np.zeros(3)
        state["descents"] += 1
        starts, state["next_start"] = state["next_start"], state["next_start"][:0]
        if len(starts):
            return psokit.Descent(starts[0], state["next_reach"])
        start = swarm.range_low + swarm.span * rng.random(swarm.dimensions)
        if swarm.dimensions > _MANY and rng.random() < _HOPPING:
            return psokit.Descent(self._beside_best(start, state, rng), _X0_REACH)
        return psokit.Descent(start, _REACH / 2 * 6 ** rng.random())  # bold steps end elsewhere

    def _beside_best(
        self, start: psokit.Floats, state: psokit.State, rng: Generator
    ) -> psokit.Floats:
        """The best point, with from one to half of its coordinates drawn anew."""
        is_new = rng.permutation(len(start)) < (len(start) / 2) ** rng.random()
        return np.where(is_new, start, self.best_position(state))

    def watch(self, swarm: psokit.Swarm, descent: psokit.Descent, state: psokit.State) -> bool:
        step = swarm.gradient_cost
        turn: float = (60 + 4 * swarm.dimensions) * step  # enough for a curved valley
        if step > _MANY:  # or it could take a whole budget before any swarm had been tried
            turn = min(turn, max(_LONGEST_TURN * (swarm.budget or math.inf), _LEAST_STEPS * step))
        if descent.has_ended:
            _account(descent, swarm, state, is_paused=descent.evaluations >= turn)
            return False
        if descent.evaluations >= turn:
            return False
        violation, cost, marked_at = state["descent_mark"].tolist()
        rival = min(_key(state, "descents_best"), _key(state, "swarms_best"))
        here = descent.start if descent.best_position is None else descent.best_position
        # Where ranges are open, it may have far to go before it gains much.
        is_travelling = (np.abs(here - state["descent_marked"]) > swarm.span).any()
        if (
            not marked_at
            or is_travelling
            or _has_progressed(descent.best, (violation, cost), rival)
        ):
            state["descent_marked"] = here
            state["descent_mark"] = np.array([*descent.best, descent.evaluations])
            return True
        wait = _WAIT_AHEAD if descent.best <= rival else _WAIT_BEHIND
        has_constraints = swarm.latest.constraints is not None
        if has_constraints and not _is_near(descent.position, descent.best_position, swarm):
            wait = _WAIT_AWAY
        return bool(
            descent.evaluations - marked_at
            < wait * max(step, _LEAST_WAIT * (step < swarm.dimensions))
        )

    def best_position(self, state: psokit.State) -> psokit.Floats:
        """Of the ended swarms and descents together."""
        is_theirs = _key(state, "descents_best") < _key(state, "record")
        return state["descents_position" if is_theirs else "record_position"]  # type: ignore[no-any-return]


def _key(state: psokit.State, name: str) -> Key:
    return state[name].item(0), state[name].item(1)


def _judged(swarm: psokit.Swarm) -> Key:
    """The swarm's best, by the run's own standard."""
    return swarm.bests.first()[1] if swarm.relaxed else key_of(swarm, swarm.leader)


def _is_near(one: psokit.Floats | None, other: psokit.Floats | None, swarm: psokit.Swarm) -> bool:
    if one is None or other is None:
        return False
    return bool((np.abs(one - other) <= 1e-4 * swarm.span).all())


def _has_progressed(key: Key, mark: Key, rival: Key) -> bool:
    if mark[0] > 0:
        return key[0] < 0.9 * mark[0]
    behind = key[1] - rival[1] if rival[0] == 0 else 0.0
    return clearly_better(key, mark) and mark[1] - key[1] > _HOPE * behind


def _account(
    descent: psokit.Descent, swarm: psokit.Swarm, state: psokit.State, is_paused: bool
) -> None:
    state["is_descending"] = False
    state["allowance"] -= descent.evaluations or math.inf  # with none, there is no local search
    state["allowed_at"] += descent.evaluations
    state["begun_at"] += descent.evaluations  # they are not the swarm's
    theirs = _key(state, "descents_best")
    is_new = clearly_better(descent.best, min(theirs, _key(state, "swarms_best")), _SAME_VALLEY)
    state["vain_descents"] = 0 if is_new else state["vain_descents"] + 1
    if _is_near(descent.best_position, state["descents_position"], swarm):
        state["returns"] += 1
    elif is_new:
        state["returns"] = 0
    if descent.best < theirs:
        state["descents_best"] = np.array(descent.best)
        state["descents_position"], state["is_paused"] = descent.best_position, is_paused
