"""The engine: ask/tell in the swarm's coordinates. It holds all of a run's state."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from psokit.arrays import Floats, Indices, Mask, State
from psokit.config.model import MAX_SWARM_SIZE
from psokit.config.resolve import Plan
from psokit.engine import stopping
from psokit.engine.ledger import Best, Record, Scores
from psokit.engine.result import Result
from psokit.engine.swarm_search import Flight, blame, start_state
from psokit.errors import ConfigError, ObjectiveError, summarise
from psokit.problem.feasibility import typical_sizes
from psokit.swarm import ranking
from psokit.swarm.strategies import NewSwarm

# Each has a generator of its own, so changing one strategy leaves the others' draws alone.
_SLOTS = ("initializer", "topology", "velocity", "boundary", "restart", "space")


@dataclass
class Partial:
    """The scores so far of an iteration that is evaluated in pieces."""

    known: Mask
    values: Floats
    miss: Floats | None = None


class Search:
    """Points may be told in any pieces and any order. The swarm moves when all are in."""

    flight: Flight

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.rules = stopping.Rules(plan)
        self.record = Record(plan)
        seeds = np.random.SeedSequence(plan.seed).spawn(len(_SLOTS))
        generators = (np.random.Generator(np.random.SFC64(seed)) for seed in seeds)
        self.rngs = dict(zip(_SLOTS, generators, strict=True))
        self.restart_state: State = {}
        self.partial: Partial | None = None
        self.iterations = 0
        self.stall = 0
        self.idle = 0  # iterations in a row with nothing to evaluate
        self.moved = True  # the swarm stands at points that it has not yet learnt from
        self.consistent = True  # false while the state is changing, and not fit to be saved
        self.stop: stopping.Stop | None = None
        self.started = perf_counter()
        self._give_up_at = stopping.FAILURE_LIMIT
        self._asked: Indices | None = None
        self._callback = plan.config.callback
        self._record_positions = plan.config.record_positions
        self._horizon = plan.horizon.iterations, plan.swarm_share(plan.horizon.max_evaluations)

    def begin(self) -> None:
        self._launch(NewSwarm(self.plan.particles, position=self.plan.x0))
        if self.plan.restart is not None:
            swarm, rng = self.flight.swarm, self.rngs["restart"]
            self.restart_state = start_state(self.plan.restart, swarm, rng)

    def resume(self, ask_callback: bool) -> None:
        """Go on from restored state, under rules that may have changed."""
        spent = self.record.evaluations
        if spent > self.rules.evaluations or self.iterations > self.rules.iterations:
            raise ConfigError(
                f"the run is already at iteration {self.iterations:,} and evaluation {spent:,}: "
                "resume it with at least the budget that it had",
                "checkpoint",
            )
        self._count()
        if self.record.evaluations >= self._give_up_at:  # the cause may have been mended
            self._give_up_at += self.record.evaluations
        if self.moved:
            self._check_midway()
        else:
            self._go_on(ask_callback)

    def ask(self) -> Floats:
        """The positions still to be evaluated, within the budget. They are not a copy."""
        flight = self.flight
        position, rows = flight.swarm.position, flight.rows
        allowed = self.rules.evaluations - self.record.evaluations
        if rows is None and self.partial is None and allowed >= len(position):
            self._asked = None
            return position
        rows = self._waiting()
        self._asked = rows[: int(min(allowed, len(rows)))]
        return position[self._asked]

    def tell(self, start: int, scores: Scores, cause: str | None = None) -> None:
        """Take the scores of the asked points from `start` on, or of one that failed."""
        record, values = self.record, scores.values
        miss = record.miss(scores)
        self.consistent = False
        record.evaluations += len(values)
        if self._asked is None and cause is None and len(values) == self.flight.swarm.particles:
            self._complete(values, miss)
            return
        rows = np.arange(start, start + len(values))
        rows = rows if self._asked is None else self._asked[rows]
        if cause is not None:
            serial = self.iterations * MAX_SWARM_SIZE + int(rows[0])
            record.add_failure(serial, self.flight.swarm.position[rows[0]], cause)
        partial = self._keep(rows, values, miss)
        if np.array_equal(partial.known, self.flight.swarm.active):
            self._complete(partial.values, partial.miss)
        else:
            self._check_midway()
            self.consistent = True

    def best(self) -> Best:
        """The best point so far, those of an unfinished iteration included."""
        partial = self.partial
        if partial is None:
            return self.record.best
        return self._better_of_rows(partial.known, partial.values, partial.miss)

    def result(self, stop: stopping.Stop | None = None) -> Result:
        unlogged = self.partial is not None
        iterations = max(self.iterations - (self.moved and not unlogged), 0)
        stop = stop or self.stop or stopping.RUNNING
        return self.record.result(self.best(), iterations, stop, unlogged)

    def _waiting(self) -> Indices:
        active = self.flight.swarm.active
        return np.flatnonzero(active if self.partial is None else active & ~self.partial.known)

    def _keep(self, rows: Indices, values: Floats, miss: Floats | None) -> Partial:
        particles = self.flight.swarm.particles
        if self.partial is None:
            self.partial = Partial(np.zeros(particles, dtype=bool), np.full(particles, np.nan))
        partial = self.partial
        partial.values[rows] = values
        if miss is not None:
            if partial.miss is None:
                partial.miss = np.full((particles, miss.shape[1]), np.inf)
            partial.miss[rows] = miss
        partial.known[rows] = True
        return partial

    def _better_of_rows(self, rows: Mask, values: Floats, miss: Floats | None) -> Best:
        position = self.flight.swarm.position[rows]
        miss = None if miss is None else miss[rows]
        return self.record.better_of(self.record.best, position, values[rows], miss)

    def _check_midway(self) -> None:
        # A good result ends a run only between iterations, or the order of arrival would matter.
        if self.record.evaluations >= self.rules.evaluations:
            by_count = self.rules.by_count(0, self.record.evaluations, 0)
            self.stop = self.rules.by_result(self.best().key) or by_count
        elif self.record.evaluations:
            self.stop = self.rules.by_clock(perf_counter() - self.started)

    def _complete(self, values: Floats, miss: Floats | None) -> None:
        self._learn(values, miss)
        self._go_on(True)

    def _learn(self, values: Floats, miss: Floats | None) -> None:
        flight, record = self.flight, self.record
        swarm, before = flight.swarm, record.best
        self._count()
        if (feasibility := record.feasibility) is None:
            flight.learn(values if record.sign > 0 else -values)
        else:
            cost = ranking.comparable(values, record.sign)
            if miss is None:
                miss = np.full((len(cost), len(feasibility.labels)), np.inf)
            elif feasibility.scale is None:
                feasibility.calibrate(typical_sizes(miss[cost < np.inf]))
            flight.learn_constrained(cost, miss, feasibility)

        if feasibility is None and before.position is not None:
            if flight.best < before.key:  # the swarm has already found the batch's best
                leader = swarm.leader
                record.best = Best(flight.best, values.item(leader), swarm.position[leader].copy())
        elif not self.idle:
            record.best = self._better_of_rows(swarm.active, values, miss)
        best = record.best
        self.stall = self.stall + 1 if best is before else 0
        self.partial, self.moved = None, False
        record.add_row(best)
        if self._record_positions:
            record.positions.append(swarm.position.copy())

    def _go_on(self, ask_callback: bool) -> None:
        """Stop, or move the swarm until it has something to evaluate."""
        while True:
            self.consistent = True
            self.stop = self._reason_to_stop(ask_callback)
            if self.stop is not None:
                return
            self.consistent = False
            new_swarm = self._next_swarm()
            if new_swarm is None:
                self.flight.advance()
            else:
                self._launch(new_swarm)
            self.iterations += 1
            self.moved = True
            if self.flight.rows is None or self.flight.rows.size:
                self.idle, self.consistent = 0, True
                return
            self.idle += 1
            self._learn(np.full(self.flight.swarm.particles, np.nan), None)

    def _reason_to_stop(self, ask_callback: bool) -> stopping.Stop | None:
        rules, record = self.rules, self.record
        stop = (
            rules.by_result(record.best.key)
            or rules.by_count(self.iterations, record.evaluations, self.stall)
            or rules.by_clock(perf_counter() - self.started)
        )
        if self.idle >= stopping.OUTSIDE_LIMIT:
            return stopping.LOST
        if record.failure_count == record.evaluations >= self._give_up_at:
            return stopping.Stop("The run was given up.", sound=False)
        if self._callback is not None and ask_callback:
            result = self.result(stop)
            try:
                if self._callback(result):
                    return stop if stop is not None and stop.final else stopping.BY_CALLBACK
            except Exception as error:
                failed = ObjectiveError(f"the callback failed: {summarise(error)}")
                failed.result = result
                self.stop = stopping.FAILED
                raise failed from error
        return stop

    def _next_swarm(self) -> NewSwarm | None:
        flight, restart = self.flight, self.plan.restart
        if flight.best == ranking.WORST:  # with nothing to steer by, look elsewhere
            return NewSwarm(flight.swarm.particles, flight.alternative)
        if restart is None:
            return None
        try:
            new_swarm = restart.restart(flight.swarm, self.restart_state, self.rngs["restart"])
            return None if new_swarm is None else self._checked(new_swarm)
        except Exception as error:
            blame(restart, error)

    def _checked(self, new_swarm: NewSwarm) -> NewSwarm:
        if not isinstance(new_swarm, NewSwarm):
            raise TypeError("`restart` must return psokit.NewSwarm(particles), or None")
        dimensions, position = self.plan.space.dimensions, new_swarm.position
        particles = min(operator.index(new_swarm.particles), MAX_SWARM_SIZE // dimensions)
        if particles < 1:
            raise ValueError("a new swarm needs at least one particle")
        alternative = new_swarm.alternative
        if alternative is not None and alternative not in range(len(self.plan.alternatives)):
            raise ValueError(f"it has no alternative {alternative}")
        if position is not None and not (
            position.shape[1:] == (dimensions,)
            and len(position) <= particles
            and np.isfinite(position).all()
        ):
            raise ValueError("a new swarm's positions must be finite rows, one a particle at most")
        return NewSwarm(particles, None if alternative is None else int(alternative), position)

    def _launch(self, new_swarm: NewSwarm) -> None:
        self.flight = Flight(self.plan, self.rngs, new_swarm.particles, new_swarm.alternative)
        self._count()
        self.flight.launch(new_swarm.position)

    def _count(self) -> None:
        swarm, evaluations = self.flight.swarm, self.record.evaluations
        swarm.evaluations = evaluations
        iterations, budget = self._horizon
        if iterations is not None or budget is not None:
            progress = self.iterations / iterations if iterations else 0.0
            if budget and evaluations > progress * budget:
                progress = evaluations / budget
            swarm._progress = progress if progress < 1.0 else 1.0
