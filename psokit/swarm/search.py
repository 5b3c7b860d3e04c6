"""The swarm at work: it moves, learns, and is replaced as its restart plan orders."""

from __future__ import annotations

import math
import operator

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Indices, Saved, State
from psokit.problem.trials import Trials
from psokit.search.blame import blame, blaming
from psokit.search.compiled import CompiledIterations, CompiledOrder
from psokit.search.findings import is_sound
from psokit.search.optima import Optima
from psokit.search.protocol import BatchSearch
from psokit.search.searcher import as_state
from psokit.search.status import Best
from psokit.search.task import Task
from psokit.swarm.asynchronous import Asynchronous
from psokit.swarm.motion import Motion
from psokit.swarm.state import MAX_SWARM_SIZE, Swarm
from psokit.swarm.strategies import Descent, NewSwarm, Parts, Restart


class SwarmSearch(BatchSearch):
    """Asked again before its batch is back, it turns asynchronous for good."""

    keeps = ("_number", "_placed", "_iterations", "_credit", "_given", "_first_id")
    confines, answer = True, None

    def __init__(
        self,
        task: Task,
        rng: Generator,
        particles: int,
        parts: list[Parts],
        restart: Restart | None,
    ) -> None:
        """`parts` holds the run's own strategies, and then each of the plan's alternatives."""
        super().__init__(task, rng)
        self._parts, self.restart, self._now = parts, restart, task.now
        self._number, task.shared.swarms = task.shared.swarms, task.shared.swarms + 1
        self._iterations = -1
        self._credit = 0  # evaluations that descents may make before another iteration is counted
        self._new_swarm(particles, None).launch(task.x0)
        self._placed = True  # the swarm stands at points that have not been asked for
        self._given: list[Trials] = []  # they join the swarm with its next results
        self._first_id = 0  # of its latest batch
        self._asynchronous: Asynchronous | None = None
        self.descent: Descent | None = None
        """The plan's latest order for one. Unless that is asynchronous, the swarm has not moved."""
        self.restart_state = State()
        if restart is not None:
            with blaming(restart):
                self.restart_state = as_state(restart.start(self.swarm, self._generator("restart")))

    @property
    def swarm(self) -> Swarm:
        return self._motion.swarm

    @property
    def iterations(self) -> int:
        return self._iterations

    def _generator(self, slot: str) -> Generator:
        return self.task.shared.generators[f"{slot} {self._number}" if self._number else slot]

    def ask(self, room: float, may_restart: bool = True) -> Trials | None:
        if self._batch_queued is None:
            if self._now.is_ending:
                return None
            if self._batch_missing or self._asynchronous is not None:
                self._batch_queued = self._propose_asynchronously()
            elif self._move(may_restart):
                self._batch_queued = trials = self.task.as_trials(self._motion.points())
                self._batch_missing, self._first_id = trials.size, trials.raw_ids  # type: ignore[assignment]
                if not trials.size:
                    self.learn(trials.fail())
                if trials.size <= room:
                    self._batch_queued = None
                    return trials
            else:
                return Trials.none(self.swarm.dimensions, self.task.judge)
        trials, self._batch_queued = self._batch_queued.split(room)
        return trials

    def _move(self, may_restart: bool = True) -> bool:
        """Move or replace the swarm, and count an iteration. False if it waits for a descent."""
        motion, swarm = self._motion, self._motion.swarm
        if self._placed:
            self._placed = False
        elif swarm.best_cost.item(swarm.leader) == math.inf:  # with nothing usable, look elsewhere
            self._new_swarm(swarm.particles, motion.alternative).launch(None)
        elif self.restart is None or not may_restart:
            motion.advance()
        elif isinstance(order := self._order(self.restart), Descent):
            self.descent = order
            if self._asynchronous is None:
                return False
            motion.advance()
        elif order is None or not self._renew(order):
            self._motion.advance()
        self._iterations += 1
        return True

    def tell(self, trials: Trials) -> None:
        if self._asynchronous is not None:
            self._asynchronous.land(trials)
        elif trials.source == "given":
            given = Trials.join([*self._given, trials])
            usable = given.order[: np.count_nonzero(given.cost < np.inf)]
            self._given = [given[usable[: -(-self.swarm.particles // 2)]]]
        elif 0 < trials.size == self._batch_missing and not self._batch_told:  # a whole batch
            self._batch_missing = 0
            self.learn(trials if isinstance(trials.raw_ids, int) else trials.in_order())
        else:
            super().tell(trials)

    def learn(self, trials: Trials) -> None:
        self._show_progress()
        self._motion.learn(trials, self._given.pop() if self._given else None)

    def _propose_asynchronously(self) -> Trials:
        motion, swarm = self._motion, self.swarm
        if (particles := self._asynchronous) is None:
            particles = self._asynchronous = Asynchronous()
            particles.send(swarm, Trials(self._first_id, motion.points(), self.task.judge))
            for trials in (*self._batch_told, *(each.as_given() for each in self._given)):
                particles.land(trials)
            self._batch_missing, self._batch_told, self._given = 0, [], []
        if 2 * len(particles.landed) >= swarm.particles:
            particles.seat(swarm)
            self._show_progress()
            motion.learn_seated()
            self._move()
        elif swarm.best_cost.item(swarm.leader) == math.inf:  # too few are back, and it is new
            motion.place_again()
        else:
            motion.advance_again()
        trials = self.task.as_trials(self._motion.points().copy())
        particles.send(self.swarm, trials)
        return trials

    def run_compiled(self, order: CompiledOrder) -> CompiledIterations | None:
        motion, swarm = self._motion, self.swarm
        is_ready = not (self._placed or self._batch_missing or self._asynchronous)
        most = int(min(order.iterations, order.evaluations // swarm.particles))
        if not (is_ready and most >= 1 and swarm.best_cost.min() < math.inf):
            return None
        iterations, evaluations = self._iterations, self._now.evaluations

        def progress(done: int) -> float | None:
            return self._progress(iterations + done, evaluations + done * swarm.particles)

        if (done := motion.run_compiled(order, most, progress)) is not None:
            self._iterations += done.done
            self._placed = done.is_broken_off
        return done

    def room_for_descent(self) -> float:
        """The evaluations that the limit on iterations leaves."""
        return self._credit + (self._now.max_iterations - self._iterations) * self.swarm.particles

    def count_descent(self, evaluations: int) -> None:
        """As many as the swarm has particles count as an iteration."""
        iterations, self._credit = divmod(self._credit - evaluations, self.swarm.particles)
        self._iterations -= iterations
        self._show_progress()

    def _order(self, restart: Restart) -> NewSwarm | Descent | None:
        try:
            order = restart.restart(self.swarm, self.restart_state, self._generator("restart"))
            if isinstance(order, Descent):
                start, is_near = np.asarray(order.start), 0 < order.reach < math.inf
                if start.shape != self.task.span.shape or not (
                    is_near and np.isfinite(start).all()
                ):
                    raise ValueError("a descent needs one finite position, and a positive reach")
            elif not isinstance(order, NewSwarm | None):
                raise TypeError("`restart` must return psokit.NewSwarm, psokit.Descent or None")
        except Exception as error:
            blame(restart, error)
        return order

    def population(self, trials: Trials) -> Floats:
        return self.swarm.position

    def _renew(self, order: NewSwarm) -> bool:
        """Start a new swarm. Returns whether it has points to evaluate."""
        assert self.restart is not None
        old, self._credit = self._motion, 0
        with blaming(self.restart):
            particles, alternative, keep = self._read(order)
        if not len(keep):
            bests = self.swarm.bests
            if is_sound(best := Best.of(bests, bests.first()[0])):
                Optima(self.task).add(best)
        motion = self._new_swarm(particles, alternative)
        if len(keep):
            motion.follow(old, keep, order.position)
        else:
            motion.launch(order.position)
            if self._asynchronous is not None:
                self._asynchronous.give_up()
        return particles > len(keep)

    def _read(self, order: NewSwarm) -> tuple[int, int | None, Indices]:
        dimensions, position = self.task.dimensions, order.position
        keep = np.arange(self.swarm.particles)[[] if order.keep is None else order.keep]  # type: ignore[index]
        if keep.ndim != 1:
            raise ValueError("`keep` must be a flat array of particles, or a mask of them")
        wanted = len(keep) if order.particles is None else operator.index(order.particles)
        particles = min(wanted, MAX_SWARM_SIZE // dimensions)
        if particles < max(len(keep), 1):
            raise ValueError("a new swarm needs at least one particle, and one for each it keeps")
        alternative = order.alternative
        if alternative is not None and alternative not in range(len(self._parts) - 1):
            raise ValueError(f"it has no alternative {alternative}")
        if position is not None and not (
            position.shape[1:] == (dimensions,)
            and len(position) <= particles - len(keep)
            and np.isfinite(position).all()
        ):
            raise ValueError("a new swarm's positions must be finite rows, one a particle at most")
        return particles, None if alternative is None else int(alternative), keep

    def _new_swarm(self, particles: int, alternative: int | None) -> Motion:
        parts = self._parts[0 if alternative is None else alternative + 1]
        self._motion = Motion(
            parts, self.task, self._generator, particles, alternative, bool(self.restart)
        )
        self.swarm.budget = self.task.budget
        if self.task.has_gradient:
            self.swarm.gradient_cost = 2
        self._show_progress()
        return self._motion

    def _show_progress(self) -> None:
        swarm, now = self._motion.swarm, self._now
        swarm.evaluations, swarm.noise = now.evaluations, now.noise
        swarm.progress_if_known = self._progress(self._iterations, swarm.evaluations)

    def _progress(self, done: int, evaluations: int) -> float | None:
        iterations, budget = self.task.iterations, self.task.budget
        if iterations is None and budget is None:
            return None
        progress = done / iterations if iterations and done > 0 else 0.0
        if budget and evaluations > progress * budget:
            progress = evaluations / budget
        return progress if progress < 1.0 else 1.0

    def save(self) -> Saved:
        swarm = self.swarm
        return super().save() | {
            "asynchronous": self._asynchronous and self._asynchronous.save(),
            "size": (swarm.particles, self._motion.alternative),
            "seen": (swarm.evaluations, swarm.noise, swarm.progress_if_known),
            "motion": self._motion.save(self.restart, self.restart_state),
        }

    def load(self, saved: Saved) -> None:
        super().load(saved)
        if saved["asynchronous"] is not None:
            self._asynchronous = Asynchronous()
            self._asynchronous.load(saved["asynchronous"])
        self.restart_state = self._new_swarm(*saved["size"]).load(saved["motion"])
        swarm = self.swarm  # as it last saw them: another search may have run since
        swarm.evaluations, swarm.noise, progress = saved["seen"]
        swarm.progress_if_known = swarm.progress_if_known if progress is None else progress
