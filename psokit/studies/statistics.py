"""The statistics of a comparison. Lower values are better throughout."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from psokit.arrays import Floats

_MOST_PERMUTATIONS = 1000


def quartiles(values: ArrayLike) -> Floats:
    """The three quartiles along the first axis; +inf where one rests on a value of +inf."""
    table = np.asarray(values, dtype=np.float64)
    shares = (0.25, 0.5, 0.75)
    lost = np.quantile(np.isinf(table).astype(float), shares, axis=0) > 0
    filler = table[np.isfinite(table)].max(initial=0.0)
    return np.where(lost, np.inf, np.quantile(np.minimum(table, filler), shares, axis=0))


def smallest_p(size: int, other_size: int) -> float:
    """The two-sided p-value of two samples that do not overlap at all."""
    log_ways = math.lgamma(size + other_size + 1) - math.lgamma(size + 1)
    return min(2 * math.exp(math.lgamma(other_size + 1) - log_ways), 1.0)


def rank_test(sample: ArrayLike, baseline: ArrayLike) -> tuple[float, float]:
    """Mann-Whitney's two-sided p, and Vargha and Delaney's A.

    A is the chance that a value of `sample` is below one of `baseline`, with ties counted half.
    """
    from scipy import stats

    size, other_size = np.size(sample), np.size(baseline)
    ranks = stats.rankdata(np.concatenate((sample, baseline)))
    if np.ptp(ranks) == 0:
        return 1.0, 0.5
    floor = smallest_p(size, other_size)
    # SciPy's exact distribution ignores ties, and its normal one is poor for few values.
    few = min(size, other_size) > 1 and floor > 2 / _MOST_PERMUTATIONS
    method = stats.PermutationMethod() if few and len(set(ranks)) < len(ranks) else "auto"
    test = stats.mannwhitneyu(ranks[size:], ranks[:size], method=method)
    return max(float(test.pvalue), floor), float(test.statistic) / (size * other_size)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    steps = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(steps).clip(max=1.0)
    return [float(p) for p in adjusted]


def friedman(table: ArrayLike) -> tuple[Floats, float | None]:
    """The mean rank of each column over the rows, and Friedman's p where the test applies."""
    from scipy import stats

    ranks = stats.rankdata(table, axis=1)
    rows, columns = ranks.shape
    if rows < 2 or columns < 3:
        return ranks.mean(axis=0), None
    p = 1.0 if np.ptp(ranks) == 0 else float(stats.friedmanchisquare(*ranks.T).pvalue)
    return ranks.mean(axis=0), p


def expected_evaluations(spent: Sequence[int], successes: int) -> float:
    """Evaluations for each success, if failed runs were restarted."""
    return sum(spent) / successes if successes else math.inf
