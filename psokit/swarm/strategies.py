"""The base classes that plugins fill in."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field, PlainValidator, SerializeAsAny, model_serializer

from psokit.arrays import Floats, State
from psokit.errors import ConfigError
from psokit.options.base import Model, normal_name
from psokit.options.schedule import Coefficient, Schedule
from psokit.problem.arguments import Call, Calling
from psokit.swarm.neighbours import Neighbours
from psokit.swarm.state import Swarm

DIVERGED = 1e100
"""Beyond this a swarm has flown apart, and an overflow is not the fault of a plugin's code."""


class Strategy(Model):
    """A named, frozen set of options with behaviour. It keeps no state of its own."""

    kind: ClassVar[str]
    name: ClassVar[str]
    """What configs call it. The default for a class `MyRule` is `my-rule`."""
    reference: ClassVar[str] = ""
    """The paper that it comes from."""
    lean: ClassVar[bool] = False
    """Promises not to read `swarm.previous_position`, which saves a copy. Never inherited."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        own = vars(cls)
        cls.name = normal_name(own.get("name", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", cls.__name__)))
        cls.lean = own.get("lean", False)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        for key in cls.model_fields.keys() & {"name", "kind", "reference", "vectorized"}:
            raise TypeError(f"write `{key} = ...` in {cls.__name__} with no type: it is no option")

    @model_serializer(mode="wrap")
    def _with_name(self, options: Any) -> Any:
        return {"name": self.name, **options(self)}

    def start(self, swarm: Swarm, rng: Generator) -> State | None:
        """Return the arrays to remember, if any. They come back as `state`, and are checkpointed.

        It is called for each new swarm, once that is placed and before it is evaluated.
        """
        return None

    def check(self, parts: Parts) -> None:
        """Raise `ValueError` with the reason if this strategy cannot work with the others."""

    @property
    def uses_progress(self) -> bool:
        """Whether it reads `swarm.progress`, so that a run with no budget is refused up front."""
        return any(isinstance(value, Schedule) for value in vars(self).values())


class Topology(Strategy):
    """Decides which particles each particle hears."""

    kind = "topology"

    @abstractmethod
    def neighbours(self, swarm: Swarm, state: State, rng: Generator) -> Neighbours: ...


class VelocityRule(Strategy):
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

    def velocity(
        self, swarm: Swarm, neighbours: Neighbours, state: State, rng: Generator
    ) -> Floats:
        """The new (n, d) velocities."""
        raise NotImplementedError("a velocity rule must define `velocity` or `move`")

    def move(self, swarm: Swarm, neighbours: Neighbours, state: State, rng: Generator) -> None:
        """Change `swarm.position` and `swarm.velocity`."""
        velocity = self.velocity(swarm, neighbours, state, rng)
        if velocity is None:
            raise ValueError("`velocity` returned None: return the new velocities")
        if not np.isfinite(velocity).all() and all(
            (np.abs(array) < DIVERGED).all() for array in (swarm.velocity, swarm.position)
        ):
            raise ValueError("the velocity is not finite: look for a division by zero")
        swarm.velocity = velocity
        if (limit := self.top_speed(swarm)) is not None:
            swarm.velocity.clip(-limit, limit, out=swarm.velocity)
        swarm.position += swarm.velocity

    def top_speed(self, swarm: Swarm) -> Floats | None:
        """The present speed limit of each coordinate, if there is one."""
        return None if self.speed_limit is None else swarm.now(self.speed_limit) * swarm.span


class Boundary(Strategy):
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


class Initializer(Strategy):
    """Places a new swarm."""

    kind = "initializer"

    @abstractmethod
    def positions(self, swarm: Swarm, state: State, rng: Generator) -> Floats:
        """The (n, d) starting positions, within the hard bounds."""

    def velocities(self, swarm: Swarm, state: State, rng: Generator) -> Floats | None:
        """The (n, d) starting velocities, given `swarm.position`; None for a swarm at rest."""
        return None


def _check_choice(value: Any) -> Any:
    if not isinstance(value, str | dict | Strategy):
        hint = f": write {value.__name__}()" if isinstance(value, type) else ""
        raise ValueError(f"expected a name, a table or a strategy instance (got {value!r}){hint}")
    return value


Chosen = SerializeAsAny[
    Annotated[Any, PlainValidator(_check_choice, json_schema_input_type=str | dict[str, Any])]
]
"""A strategy as the user chose it: a name, a dict or an instance."""


class Alternative(Model):
    """Strategies that a new swarm uses in place of the run's own."""

    topology: Chosen | None = None
    velocity: Chosen | None = None
    boundary: Chosen | None = None
    initializer: Chosen | None = None


@dataclass(frozen=True)
class NewSwarm:
    """A restart plan's order for the next swarm."""

    particles: int
    alternative: int | None = None
    """An index into the plan's `alternatives`; None for the run's own strategies."""
    position: Floats | None = None
    """Starting positions for the first particles; the initializer places the rest."""


class Restart(Strategy):
    """Decides when to give up a swarm, and what follows. Its `start` is called once a run."""

    kind = "restart"

    alternatives: tuple[Alternative, ...] = Field(
        default=(), description="Other sets of strategies that new swarms may use."
    )

    @abstractmethod
    def restart(self, swarm: Swarm, state: State, rng: Generator) -> NewSwarm | None:
        """Called after each iteration: the next swarm, or None to go on with this one."""


class Objective(Strategy):
    """The function to optimise. It gets the user's values, never the swarm's coordinates."""

    kind = "objective"
    vectorized: ClassVar[bool] = True

    @abstractmethod
    def cost(self, x: Any) -> Any:
        """The costs, or `Outcome`s, of an (n, d) array or a dict of columns.

        With `vectorized = False` it gets one point, an array or a dict, and returns one.
        """

    def space(self) -> Any:
        """The variables to use where the config gives none."""
        return None

    def optimum(self) -> float | None:
        """The lowest cost within `space()`, if it is known."""
        return None

    def bind(self, calling: Calling) -> Call:
        """How to call it. Override this only to take the run's `args` and `vectorized`."""
        if calling.args:
            raise ConfigError(f"the objective {self.name!r} takes options, not args", "args")
        return Call(self.cost, calling.space, self.vectorized)


KINDS: dict[str, type[Strategy]] = {
    base.kind: base for base in (Topology, VelocityRule, Boundary, Initializer, Restart, Objective)
}


@dataclass(frozen=True)
class Parts:
    """The strategies that fly one swarm. `topology` is None where the rule uses none."""

    topology: Topology | None
    velocity: VelocityRule
    boundary: Boundary
    initializer: Initializer

    def __iter__(self) -> Iterator[Strategy]:
        return (strategy for strategy in vars(self).values() if strategy is not None)
