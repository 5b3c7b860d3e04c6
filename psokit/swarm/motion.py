"""One swarm, from its launch to its restart. Its strategies are called and checked here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Indices, Saved, State
from psokit.problem.repair import Repair
from psokit.problem.trials import Trials
from psokit.search.blame import blame, blaming
from psokit.search.compiled import CompiledIterations, CompiledOrder
from psokit.search.protocol import savable
from psokit.search.searcher import as_state
from psokit.search.task import Task
from psokit.swarm.kernels import Kernels
from psokit.swarm.neighbours import Neighbours
from psokit.swarm.state import Swarm
from psokit.swarm.strategies import DIVERGED, Parts, Restart, SwarmStrategy, VelocityRule


class _BySlot(dict[str, Generator]):
    def __init__(self, rng_for: Callable[[str], Generator]) -> None:
        self._rng_for = rng_for

    def __missing__(self, slot: str) -> Generator:
        return self.setdefault(slot, self._rng_for(slot))


class Motion:
    def __init__(
        self,
        parts: Parts,
        task: Task,
        rng_for: Callable[[str], Generator],
        particles: int,
        alternative: int | None,
        has_restart: bool,
    ) -> None:
        self.alternative, self.parts = alternative, parts
        kernels: Kernels = task.shared.kernels
        rngs = _BySlot(rng_for)
        self.swarm = swarm = Swarm(task.space, particles, task.judge, kernels)
        self.states: dict[str, State] = {name: {} for name in parts.by_name()}
        self._rows: Indices | None = None  # the particles to evaluate; None for all
        self._spares: Floats | None = None  # further starting points, which compete for a place

        self._space, self._rngs, self._position = task.space, rngs, swarm.position
        self._repair, self._kernels = task.repair, kernels
        self._compiled: Callable[[CompiledIterations], None] | None = None
        self._neighbours = Neighbours.everyone(particles) if parts.topology is None else None
        self._all_active = swarm.active.tobytes()
        self._rule_learns = type(parts.velocity).learn is not VelocityRule.learn

        def step(strategy: SwarmStrategy, method: Any) -> Callable[..., object]:
            bind = kernels.methods.get(type(strategy))  # never a parent class's kernel
            return method if bind is None else bind(strategy, swarm, rngs[strategy.kind])

        self._move = step(parts.velocity, parts.velocity.move)
        self._confine = step(parts.boundary, parts.boundary.confine)
        self._rank = step(parts.ranking, parts.ranking.update)
        self._ranking_rng = rngs["ranking"]
        self._one_pass = None
        bind = kernels.pairs.get((type(parts.velocity), type(parts.boundary)))
        if bind is not None and not parts.mutations:
            self._one_pass = bind(parts.velocity, parts.boundary, swarm, rngs["velocity"])
        # The old positions need no copy if only kernels run between one move and the next.
        self._remembers = has_restart or not (
            self._one_pass and type(parts.ranking) in kernels.methods
        )

    def launch(self, given: Floats | None) -> None:
        """Place the swarm, its first particles at the `given` positions. Any others are spares."""
        swarm, count = self.swarm, self.swarm.particles
        self._spares = self._place(None if given is None else given[:count])
        swarm.given = 0 if given is None else min(len(given), count)
        if given is not None and len(given) >= count:
            rest = given[count:].clip(swarm.lower, swarm.upper)
            self._spares = rest if len(rest) else None
        self._start_strategies()

    def follow(self, old: Motion, rows: Indices, given: Floats | None) -> None:
        """Take over these particles of an `old` swarm, and place any further ones."""
        swarm, kept = self.swarm, old.swarm.position[rows]
        if len(rows) < swarm.particles:
            self._place(kept if given is None else np.concatenate((kept, given)))
        swarm.adopt(old.swarm, rows)
        swarm.active[:] = np.arange(swarm.particles) >= len(rows)
        self._rows = np.flatnonzero(swarm.active)
        swarm.remember_position()
        earlier = old.parts.by_name()
        for name, strategy in self.parts.by_name().items():
            rng = self._rngs[strategy.kind]
            with blaming(strategy):
                self.states[name] = as_state(
                    strategy.inherit(swarm, old.states[name], rows, rng)
                    if earlier.get(name) is strategy
                    else strategy.start(swarm, rng)
                )

    def _place(self, given: Floats | None) -> Floats | None:
        """Returns the initializer's points beyond one for each particle."""
        swarm, initializer, rng = self.swarm, self.parts.initializer, self._rngs["initializer"]
        with blaming(initializer):
            state = self.states["initializer"] = as_state(initializer.start(swarm, rng))
            points = np.asarray(initializer.positions(swarm, state, rng), dtype=np.float64)
            swarm.position = points[: swarm.particles]
            spares = points[swarm.particles :].copy()
            within = np.isfinite(spares) & (swarm.lower <= spares) & (spares <= swarm.upper)
            if not (swarm.is_inside() and within.all()):
                raise ValueError("positions must be finite, and within swarm.lower and swarm.upper")
        if given is not None:
            swarm.position[: len(given)] = given.clip(swarm.lower, swarm.upper)
        if self._repair is not None:  # before any velocities are drawn from the positions
            for points in (swarm.position, spares):
                self._space.break_ties(points, self._rngs["space"])
                self._repair(points)
        self._set_in_motion()
        self._space.break_ties(spares, self._rngs["space"])
        return spares if len(spares) else None

    def _set_in_motion(self) -> None:
        swarm, initializer = self.swarm, self.parts.initializer
        with blaming(initializer):
            state, rng = self.states["initializer"], self._rngs["initializer"]
            if (velocity := initializer.velocities(swarm, state, rng)) is not None:
                swarm.velocity = velocity
                if not np.isfinite(swarm.velocity).all():
                    raise ValueError("the starting velocities are not finite")
        self._space.break_ties(swarm.position, self._rngs["space"])
        swarm.best_position[:] = swarm.position
        if self._remembers:
            swarm.remember_position()

    def _start_strategies(self) -> None:
        for name, strategy in self.parts.by_name().items():
            if name != "initializer":
                with blaming(strategy):
                    returned = strategy.start(self.swarm, self._rngs[strategy.kind])
                    self.states[name] = as_state(returned)

    def points(self) -> Floats:
        """The positions to evaluate. Where that is all of them, they are not a copy."""
        position = self._position
        if self._spares is not None:
            return np.concatenate((position, self._spares))
        return position if self._rows is None else position[self._rows]

    def learn(self, trials: Trials, given: Trials | None = None) -> None:
        """Take the results of `points`, and update the bests. Any `given` replace the worst."""
        swarm = self.swarm
        if self._spares is not None:
            trials = trials[np.sort(trials.order[: swarm.particles])]
            swarm.position, self._spares = trials.position, None
            self._set_in_motion()
            self._start_strategies()
        elif self._rows is not None:
            trials = self._with_skipped(trials, self._rows)
        if given:
            rows, trials = trials.order[::-1][: given.size], trials[np.arange(trials.size)]
            trials.put(rows, given, slice(len(rows)))
            swarm.position[rows], swarm.velocity[rows] = given.position[: len(rows)], 0.0
            trials.position = swarm.position
        swarm.latest = trials
        try:
            self._rank(swarm, self.states["ranking"], self._ranking_rng)
        except Exception as error:
            blame(self.parts.ranking, error)
        if swarm.noise:
            swarm.fade(swarm.noise)

    def learn_seated(self) -> None:
        """Have the ranking update the bests of particles that came with their results."""
        self._rows = self._spares = None
        self.learn(self.swarm.latest)

    def place_again(self) -> None:
        """Other starting positions, drawn as near each other as the last were."""
        swarm = self.swarm
        low, high = swarm.best_position.min(axis=0), swarm.best_position.max(axis=0)
        is_local = 0 < np.mean((high - low) / swarm.span) < 0.5
        shape, self._rows = swarm.position.shape, None
        swarm.active[:] = True
        self.launch(self._rngs["initializer"].uniform(low, high, shape) if is_local else None)

    def advance_again(self) -> None:
        """Move the particles from their bests, with nothing new to learn from."""
        swarm = self.swarm
        swarm.position, swarm.latest = swarm.best_position, swarm.bests.copy()
        swarm.cost, swarm.violation = swarm.best_cost.copy(), swarm.best_violation.copy()
        learns, self._rule_learns = self._rule_learns, False
        self.advance()
        self._rule_learns = learns
        swarm.iteration -= 1

    def _with_skipped(self, trials: Trials, rows: Indices) -> Trials:
        """A row for every particle. A skipped one keeps its result, unless it has moved."""
        swarm = self.swarm
        skipped = np.flatnonzero(~swarm.active)
        still = skipped[(swarm.position[skipped] == swarm.previous_position[skipped]).all(axis=1)]
        whole = Trials(0, swarm.position, trials.judge).fail()
        whole.put(still, swarm.latest, still)
        whole.put(rows, trials, slice(None))
        return whole

    def advance(self) -> None:
        """Move the swarm, and leave every active particle finite and within bounds."""
        swarm = self.swarm
        if self._rows is not None:
            swarm.active[:] = True
        if self._remembers:
            swarm.remember_position()
        neighbours = self._neighbours or self._ask_topology()
        if self._one_pass is not None:  # which skips no particle
            inside, self._rows = self._one_pass(swarm, neighbours), None
        else:
            inside = self._move_in_steps(swarm, neighbours)
            everyone_active = swarm.active.tobytes() == self._all_active
            self._rows = None if everyone_active else np.flatnonzero(swarm.active)
        if not inside:
            with blaming(self.parts.boundary):
                self._rescue()
        if self._space.has_ties:
            self._space.break_ties(swarm.position, self._rngs["space"])
        if self._repair is not None:
            self._keep_feasible(self._repair)
        swarm.iteration += 1

    def run_compiled(
        self, order: CompiledOrder, most: int, progress: Callable[[int], float | None]
    ) -> CompiledIterations | None:
        """Have the backend make them if it can, and leave the swarm as the ordinary path would."""
        parts, swarm, rng = self.parts, self.swarm, self._rngs["velocity"]
        kinds = map(type, (parts.topology, parts.velocity, parts.boundary, parts.ranking))
        if self._compiled is None and (bind := self._kernels.iterations.get(tuple(kinds))):
            self._compiled = bind(parts.velocity, parts.boundary, swarm, rng, order.call)
        if self._compiled is None or parts.mutations or swarm.latest.judge.feasibility:
            return None
        neighbours = self._neighbours or self._ask_topology()
        made = CompiledIterations(
            order,
            records=np.empty(most),
            values=np.empty((most if order.keeps_trials else 1, swarm.particles)),
            positions=np.empty((most * order.keeps_trials, *swarm.position.shape)),
            leader=swarm.leader,
            neighbours=(neighbours.starts, neighbours.indices),
            progress=progress,
            bests=swarm.best_position,
        )
        record = swarm.best_cost.item(swarm.leader)
        self._compiled(made)
        records = np.append(record, made.records[: made.done])
        quiet = int(np.count_nonzero(records == records[-1])) - 1
        made.stall = quiet + swarm.stall * (quiet == made.done)
        swarm.elect(made.leader, True)
        swarm.stall, swarm.iteration = made.stall, swarm.iteration + made.done + made.is_broken_off
        swarm.progress_if_known = progress(made.done)
        if made.is_broken_off:
            self._rescue()
        else:
            swarm.latest = made.latest = Trials(0, swarm.position, swarm.latest.judge)
            swarm.latest.values = made.values[: made.done][-1, :, None].copy()
            swarm.cost = swarm.latest.cost
        return made

    @np.errstate(over="ignore", under="ignore", invalid="ignore")
    def _keep_feasible(self, repair: Repair) -> None:
        """Repair the positions, and make each velocity the step that was really taken."""
        swarm = self.swarm
        points = swarm.position[swarm.active]
        repair(points)
        swarm.velocity[swarm.active] += points - swarm.position[swarm.active]
        swarm.position[swarm.active] = points

    # A diverging swarm overflows; `_rescue` deals with that.
    @np.errstate(over="ignore", under="ignore", invalid="ignore")
    def _move_in_steps(self, swarm: Swarm, neighbours: Neighbours) -> bool:
        """Returns whether all particles end inside."""
        parts, state, rng = self.parts, self.states["velocity"], self._rngs["velocity"]
        try:
            if self._rule_learns:
                parts.velocity.learn(swarm, state, rng)
            self._move(swarm, neighbours, state, rng)
            if not (inside := swarm.is_inside()):
                self._check_no_nan()
        except Exception as error:
            blame(parts.velocity, error)
        if parts.mutations:
            inside = self._mutate()
        if inside and parts.boundary.only_repairs:
            return True
        try:
            self._confine(swarm, self.states["boundary"], self._rngs["boundary"])
        except Exception as error:
            blame(parts.boundary, error)
        return swarm.is_inside()

    def _mutate(self) -> bool:
        swarm = self.swarm
        skipped = np.flatnonzero(~swarm.active)
        untouched = swarm.position[skipped]
        for index, mutation in enumerate(self.parts.mutations):
            try:
                state = self.states[f"mutations.{index}"]
                if mutation.mutate(swarm, state, self._rngs["mutation"]) is not None:
                    raise ValueError("`mutate` must change swarm.position, and return nothing")
                self._check_no_nan()
            except Exception as error:
                blame(mutation, error)
        swarm.position[skipped] = untouched
        return swarm.is_inside()

    def _ask_topology(self) -> Neighbours:
        swarm, topology = self.swarm, self.parts.topology
        assert topology is not None
        try:
            neighbours = topology.neighbours(swarm, self.states["topology"], self._rngs["topology"])
            if not isinstance(neighbours, Neighbours):
                raise TypeError("`neighbours` must return psokit.Neighbours.from_table(indices)")
            if neighbours.particles != swarm.particles:
                raise ValueError(
                    f"it lists neighbours for {neighbours.particles} particles, not "
                    f"{swarm.particles}: give a row for each particle"
                )
        except Exception as error:
            blame(topology, error)
        if topology.never_changes:
            self._neighbours = neighbours
        return neighbours

    def _check_no_nan(self) -> None:
        swarm = self.swarm
        if swarm.has_nan() and not (
            (np.abs(swarm.previous_position) > DIVERGED).any()
            or (np.abs(swarm.velocity) > DIVERGED).any()
        ):
            raise ValueError("the new positions are not finite: look for a division by zero")

    def _rescue(self) -> None:
        """Send particles that overflowed back to their bests. Any other escape is a fault."""
        swarm = self.swarm
        position = swarm.position
        lost = ~np.isfinite(position).all(axis=1)
        calm = (np.abs(swarm.velocity) < DIVERGED).all(axis=1)
        if (np.isnan(position).any(axis=1) & calm).any():
            raise ValueError("it made positions that are not finite: look for a division by zero")
        position[lost] = swarm.best_position[lost]
        swarm.velocity[lost] = 0.0
        outside = swarm.outside().any(axis=1)
        if (outside & swarm.active).any():
            raise ValueError(
                "it left particles outside the bounds: bring them within swarm.lower and "
                "swarm.upper, or clear swarm.active for them"
            )

    def save(self, restart: Restart | None, restart_state: State) -> Saved:
        strategies: dict[str, Any] = self.parts.by_name() | {"restart": restart}
        states = self.states | {"restart": restart_state}
        for name, state in states.items():
            with blaming(strategies[name]):
                savable(state, "state")
        return {"swarm": self.swarm.save(), "states": states, "spares": self._spares}

    def load(self, saved: Saved) -> State:
        """Returns the state of the restart plan."""
        self.swarm.load(saved["swarm"])
        self.states = {name: saved["states"][name] for name in self.states}
        self._spares = saved["spares"]
        self._rows = None if self.swarm.active.all() else np.flatnonzero(self.swarm.active)
        return saved["states"]["restart"]  # type: ignore[no-any-return]
