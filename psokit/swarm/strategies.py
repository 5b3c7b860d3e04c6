"""The base classes of a swarm's strategies.

In each iteration the topology names the neighbours, the velocity rule moves the particles, any
mutations disturb them, and the boundary brings them back inside. Once they are evaluated, the
ranking decides which have improved, and the restart plan whether the swarm goes on.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from psokit.arrays import Floats, Indices, State
from psokit.errors import ConfigError
from psokit.options.base import Model
from psokit.options.schedule import Coefficient, Schedule
from psokit.options.strategy import Chosen, Strategy
from psokit.problem.comparing import WORST, Key
from psokit.problem.trials import Trials
from psokit.swarm.neighbours import Neighbours
from psokit.swarm.state import Swarm

DIVERGED = 1e100
"""Beyond this a swarm has diverged, and an overflow is not the fault of a plugin's code."""


class SwarmStrategy(Strategy):
    """What the strategies of a swarm share: state, and the right to refuse a partner."""

    def start(self, swarm: Swarm, rng: Generator) -> State | None:
        """Return the arrays to remember, if any. They come back as `state`, and are checkpointed.

        It is called for each new swarm, once that is placed.
        """
        return None

    def inherit(self, swarm: Swarm, state: State, rows: Indices, rng: Generator) -> State | None:
        """The state for a swarm whose first particles are these `rows` of the one before.

        By default the strategy starts anew.
        """
        return self.start(swarm, rng)

    def check(self, parts: Parts) -> None:
        """Raise `ValueError` with the reason if this strategy cannot work with the others."""


class Topology(SwarmStrategy):
    """Decides each particle's neighbours."""

    kind = "topology"
    never_changes: ClassVar[bool] = False
    """Promises that a swarm's neighbours never change, so it is asked once. Never inherited."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.never_changes = vars(cls).get("never_changes", False)

    @abstractmethod
    def neighbours(self, swarm: Swarm, state: State, rng: Generator) -> Neighbours: ...


class VelocityRule(SwarmStrategy):
    """Moves the particles. Write `velocity`, or `move` for full control."""

    kind = "velocity"
    uses_topology: ClassVar[bool] = True
    """False for a rule that ignores `neighbours`, so that a topology is refused, not ignored."""

    speed_limit: Coefficient | None = Field(
        default=None, description="The longest step in a coordinate, as a share of its range."
    )

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        latest = next(base for base in cls.__mro__ if {"velocity", "move"} & vars(base).keys())
        if "move" not in vars(latest):
            # A parent's tuned `move` would never call the new `velocity`.
            cls.move = VelocityRule.move  # type: ignore[method-assign]

    def model_post_init(self, context: Any) -> None:
        limit = self.speed_limit
        least = min(limit.start, limit.end) if isinstance(limit, Schedule) else limit
        if least is not None and least <= 0:
            raise ConfigError(f"should be greater than 0 (got {least})", "speed_limit")

    def learn(self, swarm: Swarm, state: State, rng: Generator) -> None:
        """Adapt `state` to the latest results. It is called once before each move.

        A rule that changes `state` only here can be asked for velocities more than once.
        """

    def velocity(
        self, swarm: Swarm, neighbours: Neighbours, state: State, rng: Generator
    ) -> Floats:
        """The new (n, d) velocities."""
        raise NotImplementedError("a velocity rule must define `velocity` or `move`")

    def move(self, swarm: Swarm, neighbours: Neighbours, state: State, rng: Generator) -> None:
        """Change `swarm.position` and `swarm.velocity`.

        To skip a particle, leave it where it is and clear its `swarm.active`. It keeps its cost.
        """
        velocity = self.velocity(swarm, neighbours, state, rng)
        if velocity is None:
            raise ValueError("`velocity` returned None: return the new velocities")
        if np.count_nonzero(np.isfinite(velocity)) < np.size(velocity) and all(
            (np.abs(array) < DIVERGED).all() for array in (swarm.velocity, swarm.position)
        ):
            raise ValueError("the velocity is not finite: look for a division by zero")
        swarm.velocity = velocity
        position, velocity = swarm.position, swarm.velocity
        if (limit := self.top_speed(swarm)) is not None:
            velocity.clip(-limit, limit, out=velocity)
        position += velocity

    def top_speed(self, swarm: Swarm) -> Floats | None:
        """The present speed limit of each coordinate, if there is one."""
        return None if self.speed_limit is None else swarm.now(self.speed_limit) * swarm.span


class Mutation(SwarmStrategy):
    """Disturbs positions, after the rule has moved them and before the boundary repairs them."""

    kind = "mutation"

    @abstractmethod
    def mutate(self, swarm: Swarm, state: State, rng: Generator) -> None:
        """Change `swarm.position`. Changes to particles that the rule skipped are undone."""


class Boundary(SwarmStrategy):
    """Deals with particles that have crossed a hard bound."""

    kind = "boundary"
    only_repairs: ClassVar[bool] = False
    """Promises to do nothing while all are inside, so it is not called then. Never inherited."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.only_repairs = vars(cls).get("only_repairs", False)

    @abstractmethod
    def confine(self, swarm: Swarm, state: State, rng: Generator) -> None:
        """Repair positions in place, or clear `swarm.active` for those not to be evaluated."""


class Initializer(SwarmStrategy):
    """Places a new swarm."""

    kind = "initializer"

    @abstractmethod
    def positions(self, swarm: Swarm, state: State, rng: Generator) -> Floats:
        """The (n, d) starting positions, within the hard bounds.

        If it returns more than n rows, all are evaluated and the best n become the swarm.
        """

    def velocities(self, swarm: Swarm, state: State, rng: Generator) -> Floats | None:
        """The (n, d) starting velocities, given `swarm.position`; None for a swarm at rest."""
        return None


class Ranking(SwarmStrategy):
    """Decides which results a swarm takes for better. Write `score`, or `update` for full control.

    It only steers the swarm. The run's answer is always the best feasible point, or the front.
    """

    kind = "ranking"
    objectives_taken = "one"

    def score(self, swarm: Swarm, trials: Trials, state: State, rng: Generator) -> Floats:
        """A number for each trial, the lower the better.

        The trials are the personal bests and the latest positions, where these are usable. All are
        scored anew in each iteration, so a score may change with time, or depend on the others.
        """
        raise NotImplementedError("a ranking must define `score` or `update`")

    def update(self, swarm: Swarm, state: State, rng: Generator) -> None:
        """Set the swarm's costs and violations from `swarm.latest`, and call `keep_better`."""
        pool = swarm.pool()
        scores, usable = (
            np.full(len(pool), np.inf),
            (pool.cost < np.inf) & (pool.violation < np.inf),
        )
        if count := np.count_nonzero(usable):
            given = np.asarray(self.score(swarm, pool[usable], state, rng), dtype=np.float64)
            if given.shape != (count,):
                raise ValueError(f"`score` gave shape {given.shape}: give a number for each trial")
            if np.isnan(given).any():
                raise ValueError("`score` gave NaN: look for a division by zero")
            scores[usable] = given
        swarm.best_cost[:], swarm.cost[:] = np.split(scores, 2)
        swarm.keep_better()

    def inherit(self, swarm: Swarm, state: State, rows: Indices, rng: Generator) -> State | None:
        return state  # the survivors' bests were judged by it


Mutations = Annotated[
    tuple[Chosen, ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
]


class Alternative(Model):
    """Strategies that a new swarm uses in place of the run's own."""

    topology: Chosen | None = None
    velocity: Chosen | None = None
    mutations: Mutations | None = None
    boundary: Chosen | None = None
    initializer: Chosen | None = None


@dataclass(frozen=True)
class NewSwarm:
    """A restart plan's order for the next swarm."""

    particles: int | None = None
    """Its size; by default, the number of particles in `keep`."""
    alternative: int | None = None
    """An index into the plan's `alternatives`; None for the run's own strategies."""
    position: Floats | None = None
    """Starting positions for the first new particles; the initializer places the rest."""
    keep: ArrayLike | None = None
    """The particles that survive, with their positions, velocities and bests. They come first."""


@dataclass
class Descent:
    """A restart plan's order for a local search, and then the record of that search."""

    start: Floats
    """The position that it starts from."""
    reach: float = 0.1
    """How far it may have to go, as a share of each range."""
    evaluations: int = 0
    best: Key = WORST
    """The violation and the cost of its best trial."""
    best_position: Floats | None = None
    position: Floats | None = None
    """Of its latest trial."""
    has_ended: bool = False


class Restart(SwarmStrategy):
    """Decides when to give up a swarm, and what follows. Its `start` is called once a run."""

    kind = "restart"
    objectives_taken = "one"

    alternatives: tuple[Alternative, ...] = Field(
        default=(), description="Other sets of strategies that new swarms may use."
    )

    @abstractmethod
    def restart(self, swarm: Swarm, state: State, rng: Generator) -> NewSwarm | Descent | None:
        """Called after each iteration: the next swarm, or None to go on with this one.

        After a `Descent` it is called again. With asynchronous workers the swarm goes on beside
        the descent, and a further order for one replaces it.
        """

    def watch(self, swarm: Swarm, descent: Descent, state: State) -> bool:
        """Whether a descent is to go on. Called after each of its batches, and at its end."""
        return True


@dataclass(frozen=True)
class Parts:
    """The strategies of one swarm. `topology` is None where the rule uses none."""

    topology: Topology | None
    velocity: VelocityRule
    boundary: Boundary
    initializer: Initializer
    ranking: Ranking
    mutations: tuple[Mutation, ...] = ()

    def by_name(self) -> dict[str, SwarmStrategy]:
        """Each strategy, under the option that chose it."""
        single = {key: part for key, part in vars(self).items() if isinstance(part, Strategy)}
        listed = {f"mutations.{index}": part for index, part in enumerate(self.mutations)}
        return single | listed  # type: ignore[return-value]

    def __iter__(self) -> Iterator[SwarmStrategy]:
        return iter(self.by_name().values())
