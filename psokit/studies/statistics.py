"""The statistics of a comparison. Lower values are better throughout."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from psokit.arrays import Floats

_MOST_COUNTED = 200  # runs of both samples, beyond which counting orderings takes seconds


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
    wins = ranks[size:].sum() - other_size * (other_size + 1) / 2
    return _rank_sum_p(ranks, size), float(wins) / (size * other_size)


def _rank_sum_p(ranks: Floats, size: int) -> float:
    """Twice the chance that `size` of these ranks sum to so little, or so much, as the first do."""
    from scipy import stats

    total = len(ranks)
    if total > _MOST_COUNTED:
        # The normal law, corrected by half of the largest step that a sum of these ranks takes.
        gap = abs(ranks[:size].sum() - size * ranks.mean()) - np.diff(np.unique(ranks)).max() / 2
        deviation = math.sqrt(size * (total - size) / total * ranks.var(ddof=1))
        p = min(2 * float(stats.norm.sf(gap / deviation)), 1.0)
        return max(p, smallest_p(size, total - size))
    doubled = np.rint(2 * ranks).astype(np.intp)  # a tie's rank may end in a half
    observed = int(doubled[:size].sum())
    ways = np.zeros((size + 1, int(np.sort(doubled)[-size:].sum()) + 1))  # by count and by sum
    ways[0, 0] = 1
    for rank in doubled:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    chances = ways[size] / ways[size].sum()
    return min(2 * float(min(chances[: observed + 1].sum(), chances[observed:].sum())), 1.0)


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


def critical_difference(problems: int, algorithms: int, alpha: float) -> float | None:
    """Nemenyi's least significant difference between two mean ranks, as in Demšar (2006)."""
    from scipy import stats

    if min(problems, algorithms) < 2:
        return None
    spread = stats.studentized_range.ppf(1 - alpha, algorithms, np.inf)
    return float(spread * math.sqrt(algorithms * (algorithms + 1) / (12 * problems)))


def expected_evaluations(spent: Sequence[int], successes: int) -> float:
    """Evaluations for each success, if failed runs were restarted."""
    return sum(spent) / successes if successes else math.inf
