"""The swarm as a searcher."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from numpy.random import Generator
from pydantic import Field

from psokit.options.strategy import Chosen, Strategy
from psokit.search.protocol import Search
from psokit.search.searcher import Searcher
from psokit.search.task import Task
from psokit.swarm.descents import WithDescents
from psokit.swarm.search import SwarmSearch
from psokit.swarm.strategies import Mutations, Parts

_AS_IN_A_RUN = "As for a run; by default, the textbook swarm's."


class SwarmSearcher(Searcher):
    """A particle swarm. It is the searcher of every run that names no other."""

    name = "swarm"
    objectives_taken = "any"

    particles: int | None = Field(default=None, ge=1, description=_AS_IN_A_RUN)
    topology: Chosen | None = Field(default=None, description=_AS_IN_A_RUN)
    velocity: Chosen | None = Field(default=None, description=_AS_IN_A_RUN)
    mutations: Mutations | None = Field(default=None, description=_AS_IN_A_RUN)
    boundary: Chosen | None = Field(default=None, description=_AS_IN_A_RUN)
    initializer: Chosen | None = Field(default=None, description=_AS_IN_A_RUN)
    ranking: Chosen | None = Field(default=None, description=_AS_IN_A_RUN)
    restart: Literal[False] | Chosen | None = Field(default=None, description=_AS_IN_A_RUN)
    descents: Chosen | None = Field(
        default=None, description="The searcher that makes its restart plan's local searches."
    )

    def parts(self) -> list[Parts]:
        """Its own strategies, and then those of each alternative of its restart plan."""
        own = {key: getattr(self, key) for key in Parts.__dataclass_fields__}
        others = self.restart.alternatives if self.restart else ()
        return [Parts(**own), *(Parts(**own | dict(other)) for other in others)]

    def strategies(self) -> Iterator[Strategy]:
        yield from (strategy for parts in self.parts() for strategy in parts)
        yield from filter(None, [self.restart])

    def open(self, task: Task, rng: Generator) -> Search:
        def open_swarm() -> SwarmSearch:
            assert self.particles is not None
            return SwarmSearch(task, rng, self.particles, self.parts(), self.restart or None)

        return WithDescents(task, rng, open_swarm, self.descents) if self.restart else open_swarm()

    def open_checked(self, task: Task, rng: Generator) -> Search:
        return self.open(task, rng)  # it holds each of its strategies to their contract

    def open_as_main(self, task: Task, rng: Generator) -> Search:
        return self.open(task.for_member(self.name), rng)
