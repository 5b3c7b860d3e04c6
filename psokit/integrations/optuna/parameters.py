"""One of Optuna's parameters as a psokit variable."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution

from psokit.problem.variables import MAX_LEVELS, Choice, Integer, Real, Variable


@dataclass(frozen=True)
class Parameter:
    """Its variable is the value itself, the index of a choice or step, or a share of the range.

    A range that varies from trial to trial has no `distribution`, and its variable is the share.
    """

    distribution: Any = None

    def variable(self) -> Variable:
        own = self.distribution
        if self._is_share:
            return Real(0, 1)
        if not self._is_index:
            kind = Integer if isinstance(own, IntDistribution) else Real
            return kind(own.low, own.high, log=own.log)
        count = levels(own)
        is_ordered = not isinstance(own, CategoricalDistribution) or _is_scale(own.choices)
        return Integer(0, count - 1) if is_ordered else Choice(range(count))

    def values(self) -> range:
        """Those of a discrete variable."""
        own = self.distribution
        return range(levels(own)) if self._is_index else range(own.low, own.high + 1)

    @property
    def _is_share(self) -> bool:
        own = self.distribution
        if isinstance(own, IntDistribution) and max(-own.low, own.high) > MAX_LEVELS // 2:
            return True
        return own is None or MAX_LEVELS < levels(own) < math.inf

    @property
    def _is_index(self) -> bool:
        return levels(self.distribution) < math.inf and not getattr(self.distribution, "log", False)

    def encode(self, value: Any, asked: Any) -> Any:
        """The variable's value, for a trial that `asked` for this distribution. None if outside."""
        own = self.distribution or asked
        if isinstance(own, CategoricalDistribution):
            try:
                return int(own.to_internal_repr(value))
            except ValueError:
                return None
        if isinstance(asked, CategoricalDistribution) or not own.low <= value <= own.high:
            return None
        if self._is_share:
            low, high, place = (_scaled(own, each) for each in (own.low, own.high, value))
            return (place - low) / (high - low) if low < high else 0.5
        return round((value - own.low) / own.step) if self._is_index else value

    def suits(self, asked: Any) -> bool:
        return self.distribution is None or bool(self.distribution == asked)

    def decode(self, x: Any, asked: Any) -> Any:
        """The parameter's value, for a distribution that it `suits`."""
        if self._is_share:
            return at_share(asked, x)
        return _at_index(asked, x) if self._is_index else x


def levels(distribution: Any) -> Any:
    """How many values it has."""
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    if distribution.step is None:
        return math.inf
    return round((distribution.high - distribution.low) / distribution.step) + 1


def at_share(distribution: Any, share: float) -> Any:
    """The value that so much of the distribution lies below."""
    count = levels(distribution)
    if count < math.inf and not getattr(distribution, "log", False):
        return _at_index(distribution, min(int(share * count), count - 1))
    margin = 0.5 if count < math.inf else 0.0
    low = _scaled(distribution, distribution.low - margin)
    high = _scaled(distribution, distribution.high + margin)
    value = (1 - share) * low + share * high
    value = math.exp(value) if distribution.log else value
    return min(max(round(value) if margin else value, distribution.low), distribution.high)


def _at_index(distribution: Any, index: int) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[index]
    return min(distribution.low + index * distribution.step, distribution.high)


def _scaled(distribution: Any, value: float) -> float:
    return math.log(value) if distribution.log else value


def _is_scale(choices: Any) -> bool:
    """Whether they are sizes in order, such as 16, 32 and 64. But 0, 1 and 2 may be mere labels."""
    if len(choices) < 3 or not all(type(each) in (int, float) for each in choices):
        return False
    gaps = {second - first for first, second in pairwise(choices)}
    return gaps != {1} and (all(gap > 0 for gap in gaps) or all(gap < 0 for gap in gaps))
