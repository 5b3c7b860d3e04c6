"""The base class of objective plugins."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from psokit.arrays import Floats
from psokit.errors import ConfigError
from psokit.options.strategy import Strategy
from psokit.problem.arguments import Call, Calling
from psokit.problem.outcome import Info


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

    def objectives(self) -> Any:
        """If it has several, the option `objectives` to use where the config gives none."""
        return None

    def front(self) -> Floats | None:
        """Rows of values that are spread over its true front, if that is known."""
        return None

    def suite_members(self) -> list[dict[str, Any]]:
        """If it stands for a whole suite, the options that select each of its problems."""
        return []

    def shifted_twin(self, has_own_space: bool) -> Objective | None:
        """The same problem with its optimum away from the centre, for a study's `shifted_twins`.

        `has_own_space` is false where the study gives a space in place of `space()`.
        """
        return None

    def inputs(self) -> list[Path]:
        """The files and folders that it reads. By default, the options that name a file."""
        return [value for _, value in self if isinstance(value, Path) and value.is_file()]

    def takes_batches(self, option: bool) -> bool:
        """Whether it is called with whole batches, or as quickly, given the option `vectorized`."""
        return self.vectorized

    @property
    def keeps_things(self) -> bool:
        """Whether it keeps something, such as a folder, for each trial, and so needs `tidy`."""
        return False

    def tidy(self, best: Info | None, others: Sequence[Info] | None) -> None:
        """Free what it kept for trials that are not the best, given their `Outcome`s' `info`.

        It is called in the run's own process. At the end `others` is None, for all of them.
        """

    def bind(self, calling: Calling) -> Call:
        """How to call it. Override this only to take the run's `args` and `vectorized`."""
        for key in ("args", "paths"):
            if getattr(calling, key):
                raise ConfigError(f"the objective {self.name!r} takes options, not {key}", key)
        return Call(self.cost, calling.space, self.vectorized)
