"""The swarm as a search: flights and descents, as the restart plan orders them."""

from __future__ import annotations

import math
import operator

import numpy as np

from psokit.arrays import Floats, Indices, Saved, State
from psokit.config.model import MAX_SWARM_SIZE
from psokit.config.plan import SwarmPlan
from psokit.engine.blame import blame, blaming
from psokit.engine.descent import Descending
from psokit.engine.flight import Flight
from psokit.engine.generators import Generators
from psokit.engine.stream import Stream
from psokit.errors import counted
from psokit.problem.arguments import BareCall
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, as_state, savable
from psokit.search.task import Task
from psokit.swarm.kernels import Sprint
from psokit.swarm.strategies import Descent, NewSwarm, Restart


class SwarmSearch(Search):
    def __init__(self, plan: SwarmPlan, task: Task, rngs: Generators) -> None:
        self._plan, self._task, self._rngs, self._standing = plan, task, rngs, task.now
        self._descents = Descending(plan, task, rngs["descent"])
        self._new_flight(plan.particles, None).launch(task.x0)
        self._placed = True  # the swarm stands at points that have not been asked for
        self._is_out = False  # or at points that have been, and await their results
        self._stream: Stream | None = None  # from the first time that batches overlap
        self._credit = 0  # evaluations that descents may make before another iteration is counted
        self._restart, self._restart_state = plan.restart, State()
        if plan.restart is not None:
            with blaming(plan.restart):
                returned = plan.restart.start(self._flight.swarm, rngs["restart"])
                self._restart_state = self._descents.state = as_state(returned)

    def ask(self) -> Floats:
        if self._stream is not None:
            return self.ask_more()
        if self._descents.search is not None and (points := self._descend()) is not None:
            return points
        if self._placed:
            self._placed = False
        elif (points := self._go_on()) is not None:
            return points
        self.iterations += 1
        self._is_out = True
        return self._flight.points()

    def tell(self, trials: Trials) -> None:
        if self._stream is not None:
            self.hear(trials)
            return
        self._show_progress()
        if self._is_out:
            self._is_out = False
            self._flight.learn(trials)
        else:
            self._descents.tell(trials)

    def sprinter(self, call: BareCall) -> Flight | None:
        """Its flight, if that is ready to move and a backend can make its iterations."""
        flight = self._flight
        is_ready = not (self._placed or self._is_out) and flight.swarm.best_cost.min() < math.inf
        return flight if is_ready and self._stream is None and flight.can_sprint(call) else None

    def sprint(self, sprint: Sprint) -> None:
        self._flight.sprint(sprint)
        self.iterations += sprint.done
        self._placed = sprint.is_broken_off

    def ask_more(self) -> Floats:
        stream, flight, descent = self._streaming(), self._flight, self._descents.search
        swarm = flight.swarm
        if descent and not descent.is_waiting and (points := self._descend()) is not None:
            return points
        if self._placed:
            self._placed = False
            self.iterations += 1
        elif 2 * len(stream.landed) >= swarm.particles:
            stream.seat(swarm)
            self._show_progress()
            flight.learn_seated()
            self._go_on()
            self.iterations += 1
        elif swarm.best_cost.item(swarm.leader) == math.inf:  # too few are back, and it is new
            flight.place_again()
        else:
            flight.advance_again()
        return stream.send(self._flight.swarm, self._flight.points())

    def hear(self, trials: Trials) -> None:
        self._streaming().hear(self._descents.claim(trials))

    @property
    def wants_residuals(self) -> bool:
        return self._descents.search is not None and self._descents.search.wants_residuals

    def _go_on(self) -> Floats | None:
        """Move or replace the swarm, or else return the points of a descent that it waits for."""
        swarm = self._flight.swarm
        if swarm.best_cost.item(swarm.leader) == math.inf:
            self._scatter()
            return None
        order = None if self._restart is None else self._order(self._restart)
        if isinstance(order, Descent):
            self._descents.begin(order)
            waits = self._stream is None or self._descents.search is None
            if waits and (points := self._descend()) is not None:
                return points
        elif order is not None and self._renew(order):
            return None
        self._flight.advance()
        return None

    def _order(self, restart: Restart) -> NewSwarm | Descent | None:
        try:
            order = restart.restart(self._flight.swarm, self._restart_state, self._rngs["restart"])
            if isinstance(order, Descent):
                start, is_near = np.asarray(order.start), 0 < order.reach < math.inf
                if start.shape != self._task.span.shape or not (
                    is_near and np.isfinite(start).all()
                ):
                    raise ValueError("a descent needs one finite position, and a positive reach")
            elif not isinstance(order, NewSwarm | None):
                raise TypeError("`restart` must return psokit.NewSwarm, psokit.Descent or None")
        except Exception as error:
            blame(restart, error)
        return order

    def _descend(self) -> Floats | None:
        """A descent's next points. As many as the swarm has particles count as an iteration."""
        particles, left = self._flight.swarm.particles, self._standing.max_iterations
        points = self._descents.ask(self._credit + (left - self.iterations) * particles)
        if points is not None:
            iterations, self._credit = divmod(self._credit - len(points), particles)
            self.iterations -= iterations
        return points

    def _streaming(self) -> Stream:
        if self._stream is None:
            self._stream = Stream()
            if self._is_out:
                self._stream.send(self._flight.swarm, self._flight.points())
        return self._stream

    def _scatter(self) -> None:
        """With nothing usable to steer by, look elsewhere."""
        self._new_flight(self._flight.swarm.particles, self._flight.alternative).launch(None)

    def population(self, trials: Trials) -> Floats:
        return self._flight.swarm.position

    def remark(self, evaluations: int) -> str:
        spent = self._descents.spent
        return f"Local searches took {counted(spent, 'evaluation')}." * bool(spent)

    def close(self) -> None:
        self._descents.close()

    def _renew(self, order: NewSwarm) -> bool:
        """Start a new swarm. Returns whether it has points to evaluate."""
        assert self._restart is not None
        old, self._credit = self._flight, 0
        with blaming(self._restart):
            particles, alternative, keep = self._read(order)
        flight = self._new_flight(particles, alternative)
        if len(keep):
            flight.follow(old, keep, order.position)
        else:
            flight.launch(order.position)
            if self._stream is not None:
                self._stream.give_up()
        return particles > len(keep)

    def _read(self, order: NewSwarm) -> tuple[int, int | None, Indices]:
        dimensions, position = self._task.dimensions, order.position
        keep = np.arange(self._flight.swarm.particles)[[] if order.keep is None else order.keep]  # type: ignore[index]
        if keep.ndim != 1:
            raise ValueError("`keep` must be a flat array of particles, or a mask of them")
        wanted = len(keep) if order.particles is None else operator.index(order.particles)
        particles = min(wanted, MAX_SWARM_SIZE // dimensions)
        if particles < max(len(keep), 1):
            raise ValueError("a new swarm needs at least one particle, and one for each it keeps")
        alternative = order.alternative
        if alternative is not None and alternative not in range(len(self._plan.alternatives)):
            raise ValueError(f"it has no alternative {alternative}")
        if position is not None and not (
            position.shape[1:] == (dimensions,)
            and len(position) <= particles - len(keep)
            and np.isfinite(position).all()
        ):
            raise ValueError("a new swarm's positions must be finite rows, one a particle at most")
        return particles, None if alternative is None else int(alternative), keep

    def _new_flight(self, particles: int, alternative: int | None) -> Flight:
        self._flight = Flight(self._plan, self._task, self._rngs, particles, alternative)
        self._descents.swarm = self._flight.swarm
        self._flight.swarm.budget = self._task.budget
        self._show_progress()
        return self._flight

    def _show_progress(self) -> None:
        swarm, task = self._flight.swarm, self._task
        evaluations = swarm.evaluations = self._standing.evaluations
        swarm.noise = self._standing.noise
        iterations, budget = task.iterations, task.budget
        if iterations is not None or budget is not None:
            progress = self.iterations / iterations if iterations and self.iterations > 0 else 0.0
            if budget and evaluations > progress * budget:
                progress = evaluations / budget
            swarm.progress_if_known = progress if progress < 1.0 else 1.0

    def save(self) -> Saved:
        flight, restart = self._flight, self._restart
        if restart is not None:
            with blaming(restart):
                savable(self._restart_state)
        return {
            "iterations": self.iterations,
            "placed": self._placed,
            "is_out": self._is_out,
            "stream": self._stream and self._stream.save(),
            "particles": flight.swarm.particles,
            "alternative": flight.alternative,
            "evaluations": flight.swarm.evaluations,
            "noise": flight.swarm.noise,
            "progress": flight.swarm.progress_if_known,
            "flight": flight.save(),
            "restart": self._restart_state,
            "descents": self._descents.save(),
            "credit": self._credit,
        }

    def load(self, saved: Saved) -> None:
        self.iterations, self._placed = saved["iterations"], saved["placed"]
        self._is_out, self._restart_state = saved["is_out"], saved["restart"]
        self._credit, self._descents.state = saved["credit"], self._restart_state
        self._descents.load(saved["descents"])
        if saved["stream"] is not None:
            self._stream = Stream()
            self._stream.load(saved["stream"])
        self._new_flight(saved["particles"], saved["alternative"]).load(saved["flight"])
        if saved["progress"] is not None:  # as it last saw them: a polish may have run since
            self._flight.swarm.progress_if_known = saved["progress"]
        self._flight.swarm.evaluations = saved["evaluations"]
        self._flight.swarm.noise = saved["noise"]
