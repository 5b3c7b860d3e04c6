"""A swarm whose particles come and go, so that no one waits for the slowest.

There are more particles than the swarm has seats. Those whose results are in take the seats, are
ranked and moved as an ordinary swarm, and leave to be evaluated. So every strategy works unchanged.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from psokit.arrays import Floats, Saved
from psokit.problem.comparing import Key
from psokit.problem.trials import Row, Trials
from psokit.swarm.state import Swarm

_MOTION = ("position", "velocity", "previous_position", "best_position")


@dataclass(slots=True)
class Particle:
    seat: int
    """Where it last sat, and where any state that a strategy keeps for it is."""
    motion: Floats
    """A row for each of `_MOTION`."""
    best_key: Key = (0.0, math.inf)
    best: Row | None = None
    latest: Row | None = None

    @classmethod
    def at_rest(cls, position: Floats) -> Particle:
        return cls(0, np.array([position, 0 * position, position, position]))


class Asynchronous:
    def __init__(self) -> None:
        # By id. None stands for a particle of a swarm that has since been given up.
        self._out: dict[int, Particle | None] = {}
        self.landed: list[Particle] = []

    def send(self, swarm: Swarm, trials: Trials) -> None:
        """Let the swarm's particles leave for these trials. Skipped ones are at once back."""
        motions = np.stack([getattr(swarm, name) for name in _MOTION], axis=1)
        keys = zip(swarm.best_violation.tolist(), swarm.best_cost.tolist(), strict=True)
        rows = zip(motions, keys, swarm.bests.rows(), swarm.latest.rows(), strict=True)
        ids = iter(trials.ids.tolist())
        for seat, (motion, key, best, latest) in enumerate(rows):
            particle = Particle(seat, motion, key, best)
            if swarm.active[seat]:
                self._out[next(ids)] = particle
            else:
                particle.latest = latest if np.array_equal(motion[0], motion[2]) else None
                self.landed.append(particle)

    def land(self, trials: Trials) -> None:
        """Take results. A point that no particle went to, such as a spare, becomes a particle."""
        out = {} if trials.source == "given" else self._out
        for key, position, row in zip(
            trials.ids.tolist(), trials.position, trials.rows(), strict=True
        ):
            particle = out.pop(key) if key in out else Particle.at_rest(position)
            if particle is not None:
                particle.latest = row
                self.landed.append(particle)

    def give_up(self) -> None:
        """Forget the particles, since a new swarm must owe them nothing."""
        self.landed = []
        self._out = dict.fromkeys(self._out)

    def seat(self, swarm: Swarm) -> None:
        """Fill the swarm with particles that have landed, and with twins of them if need be."""
        size, judge = swarm.particles, swarm.latest.judge
        if len(self.landed) >= 2 * size:  # a backlog would only keep the swarm behind the times
            order = _as_trials([each.latest for each in self.landed], swarm).order
            self.landed = [self.landed[row] for row in order[:size]]
        arrivals, self.landed = self.landed[:size], self.landed[size:]
        own = {each.seat: each for each in arrivals if each.seat < size}
        others = [each for each in arrivals if own.get(each.seat) is not each]
        others += (arrivals[row % len(arrivals)] for row in range(size - len(arrivals)))
        seated = [own.get(seat) or others.pop(0) for seat in range(size)]
        leader = _share_the_lead(seated, swarm)

        saved = swarm.save() | {"leader": leader, "active": True}
        motions = np.stack([each.motion for each in seated], axis=1)
        saved |= zip(_MOTION, motions, strict=True)
        saved["best_violation"], saved["best_cost"] = np.array([e.best_key for e in seated]).T
        saved["latest"] = _as_trials([each.latest for each in seated], swarm).save()
        if saved["bests"] is not None or judge.feasibility is not None:
            saved["bests"] = _as_trials([each.best for each in seated], swarm).save()
        swarm.load(saved)

    def save(self) -> Saved:
        def plain(particle: Particle | None) -> object:
            return particle and [
                particle.seat,
                particle.motion.tolist(),
                particle.best_key,
                particle.best,
                particle.latest,
            ]

        out = [(key, plain(each)) for key, each in self._out.items()]
        return {"out": out, "landed": [*map(plain, self.landed)]}

    def load(self, saved: Saved) -> None:
        def particle(seat: int, motion: list[Row], key: list[float], *results: Row) -> Particle:
            return Particle(seat, np.array(motion), (key[0], key[1]), *results)

        self._out = {key: each and particle(*each) for key, each in saved["out"]}
        self.landed = [particle(*each) for each in saved["landed"]]


def _as_trials(rows: list[Row | None], swarm: Swarm) -> Trials:
    whole = [row or [math.nan] for row in rows]
    return Trials.from_rows(whole, np.empty((len(rows), 0)), swarm.latest.judge)


def _share_the_lead(seated: list[Particle], swarm: Swarm) -> int:
    """The seat that holds the swarm's best. If none does, the worst particle takes it over."""
    leader = swarm.leader
    position, cost = swarm.best_position[leader], swarm.best_cost.item(leader)
    if cost == math.inf:
        return 0
    for seat, particle in enumerate(seated):
        if particle.best_key[1] < math.inf and np.array_equal(particle.motion[3], position):
            return seat
    seat = max(range(len(seated)), key=lambda seat: seated[seat].best_key)
    motion = np.vstack((seated[seat].motion[:3], position))
    key, best = (swarm.best_violation.item(leader), cost), swarm.bests.rows()[leader]
    seated[seat] = replace(seated[seat], motion=motion, best_key=key, best=best)
    return seat
