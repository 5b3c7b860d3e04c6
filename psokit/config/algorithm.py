"""The options that make an algorithm, for a run or for a member of another algorithm."""

from __future__ import annotations

import math
from enum import Flag, auto
from typing import Any, ClassVar, Literal

from numpy.random import Generator
from pydantic import Field, PrivateAttr, model_validator

from psokit.options.base import Model
from psokit.options.strategy import Chosen
from psokit.search.protocol import Search
from psokit.search.task import Task
from psokit.swarm.strategies import Mutations

_LONG = 10_000  # evaluations


class Role(Flag):
    """What an option is for. Other modules ask for options by role, and list none by name."""

    PROBLEM = auto()
    """A study sets it for each problem."""
    ALGORITHM = auto()
    """A study sets it for each algorithm."""
    PRESET = auto()
    """A preset may set it."""
    SWARM = auto()
    """Only a swarm has it."""
    SHAPE = auto()
    """Stored work can be continued only while it stays the same."""
    BUDGET = auto()
    EVALUATION = auto()
    """Ask/tell has no use for it."""
    PATH = auto()
    TRUSTED = auto()
    """It names code or a place, so it is never taken from a checkpoint."""


_STRATEGY = Role.ALGORITHM | Role.PRESET | Role.SHAPE
_PART = _STRATEGY | Role.SWARM


def option(description: str, role: Role | None = None, default: Any = None, **limits: Any) -> Any:
    field = Field(default=default, description=description, **limits)
    field.metadata.append(role)
    return field


class Algorithm(Model):
    """A preset's name, or a table of these options. A searcher may have fields of this type."""

    is_algorithm: ClassVar[bool] = True

    preset: str | None = option(
        "A named set of the options below: by default canonical-plus, or canonical where any "
        "strategy is named.",
        Role.ALGORITHM,
    )
    searcher: Chosen | None = option("Another optimizer, in place of the swarm.", _STRATEGY)
    particles: int | None = option("The size of the swarm.", _PART, ge=1)
    topology: Chosen | None = option("Which particles inform each particle.", _PART)
    velocity: Chosen | None = option("How particles move.", _PART)
    mutations: Mutations | None = option("What disturbs particles after they move.", _PART)
    boundary: Chosen | None = option("What happens at a hard bound.", _PART)
    initializer: Chosen | None = option("Where particles start.", _PART)
    ranking: Chosen | None = option("Which results the swarm takes for better.", _PART)
    restart: Literal[False] | Chosen | None = option("When to start anew; false for never.", _PART)
    opening: Literal[False] | Chosen | None = option(
        "A searcher that goes before the swarm; false for none.", _STRATEGY
    )
    polish: bool | Chosen | None = option("A local search from the best point.", _STRATEGY)
    noisy: bool | Literal["auto"] | None = option(
        "Whether a point may give another value when repeated. If not, none is repeated.",
        _STRATEGY | Role.PROBLEM,
    )
    backend: str = option(
        "auto, numpy or numba. The result is the same on each.", Role.ALGORITHM, "auto"
    )
    stall: int | None = option(
        "Stop after this many iterations with no better result.", Role.ALGORITHM, ge=1
    )

    _is_resolved: bool = PrivateAttr(default=False)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, options: Any) -> Any:
        return {"preset": options} if isinstance(options, str) else options

    def open(self, task: Task, rng: Generator) -> Search:
        """Start it on a task, with its opening and its polish. The run handles any noise."""
        return task.shared.open_algorithm(self, task, rng)  # type: ignore[no-any-return]

    @property
    def is_resolved(self) -> bool:
        return self._is_resolved

    def as_resolved(self) -> Algorithm:
        self._is_resolved = True
        return self

    @property
    def label(self) -> str:
        """Its preset's name, or else its searcher's."""
        return self.preset or getattr(self.searcher, "name", "swarm")

    def spares_repeats(self, task: Task) -> bool:
        """Whether it has a cache, so that it evaluates no point twice unless there is noise."""
        if self.noisy != "auto" or task.is_cached:
            return self.noisy is False and not task.is_cached
        if task.levels.all() or task.space.conditions:
            return True
        # Among real numbers only a hand-over repeats a point, which a long run does not notice.
        hands_over = self.polish or (self.opening and not self.opening.member_fields())
        return bool(hands_over and ((task.budget or math.inf) <= _LONG or task.levels.any()))
