"""What the numbered suites of test functions share."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Literal

import psokit
from psokit_problems.batches import check_count


class Suite(psokit.Objective):
    """One function of a suite, or for a study all of them."""

    if TYPE_CHECKING:  # each suite declares these options, with its own limits
        function: int | Literal["all"]
        dimensions: int

    @abstractmethod
    def numbers(self) -> list[int]:
        """Those of the whole suite's functions."""

    def suite_members(self) -> list[dict[str, Any]]:
        return [{"function": number} for number in self.numbers()] * (self.function == "all")

    def bind(self, calling: psokit.Calling) -> psokit.Call:
        if self.function == "all":
            raise psokit.ConfigError(
                "give one function's number, since only a study takes a whole suite",
                "objective.function",
            )
        check_count(self.name, self.dimensions, calling)  # the libraries check nothing
        return super().bind(calling)
