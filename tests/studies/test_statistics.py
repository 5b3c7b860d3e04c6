import math

import numpy as np
import pytest
from scipy import stats

from psokit.studies import statistics


def test_rank_test_against_counted_orderings():
    # Of the C(10, 5) = 252 orderings, 4 have U <= 2: two-sided, 8/252.
    p, effect = statistics.rank_test([1, 2, 3, 4, 7], [5, 6, 8, 9, 10])
    assert (p, effect) == pytest.approx((8 / 252, 23 / 25))
    # With ties, 2 of the C(6, 3) = 20 orderings are this extreme. The normal rule says 0.047.
    assert statistics.rank_test([0, 0, 0], [1, 1, 1]) == pytest.approx((0.1, 1))
    # 1 + 25 of the 252 put four or five of the zeros on one side, as in Fisher's exact test.
    assert statistics.rank_test([0, 0, 0, 0, 1], [0, 1, 1, 1, 1])[0] == pytest.approx(52 / 252)
    assert statistics.rank_test([3] * 9, [3] * 9) == (1, 0.5)


@pytest.mark.parametrize(("runs", "unsolved"), [(25, 4), (25, 6), (60, 5), (150, 5)])
def test_solved_against_unsolved_is_never_surer_than_fishers_exact_test(runs, unsolved):
    exact = stats.fisher_exact([[runs, 0], [runs - unsolved, unsolved]]).pvalue
    for ends in ([1] * unsolved, range(1, unsolved + 1)):
        p = statistics.rank_test([0] * runs, [0] * (runs - unsolved) + [*ends])[0]
        assert p == pytest.approx(exact) if runs <= 100 else exact <= p < 1.5 * exact


def test_equal_distributions_are_rarely_called_different():
    rng = np.random.default_rng(0)
    p_values = [statistics.rank_test(*rng.integers(0, 4, (2, 15)))[0] for _ in range(300)]
    assert np.mean(np.array(p_values) < 0.05) < 0.07


def test_holm():
    # Sorted: 0.005 × 4, 0.01 × 3, 0.03 × 2, and 0.04 × 1 raised to the step before it.
    assert statistics.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert statistics.holm([0.6, 0.7]) == [1, 1]


def test_friedman():
    # Rank sums 5, 8, 11: χ² = 12 / (4·3·4) × (25 + 64 + 121) − 3·4·4 = 4.5, and p = exp(−χ²/2).
    ranks, p = statistics.friedman([[1, 2, 3], [10, 20, math.inf], [2, 1, 3], [1, 3, 2]])
    assert ranks.tolist() == [1.25, 2, 2.75]
    assert p == pytest.approx(math.exp(-2.25))
    assert statistics.friedman([[1, 1, 1]] * 3)[1] == 1
    assert statistics.friedman([[1, 2]] * 3)[1] is None


def test_quartiles_count_runs_with_no_value():
    assert statistics.quartiles([1, 2, 3, 4, math.inf]).tolist() == [2, 3, 4]
    assert statistics.quartiles([1, 2, math.inf, math.inf]).tolist() == [1.75, math.inf, math.inf]


@pytest.mark.parametrize("runs", [5, 10, 25, 50])
def test_p_is_exact_without_ties_too(runs):
    sample, baseline = np.random.default_rng(runs).normal([[0], [0.8]], 1, (2, runs))
    exact = stats.mannwhitneyu(baseline, sample, method="exact")
    expected = exact.pvalue, exact.statistic / runs**2
    assert statistics.rank_test(sample, baseline) == pytest.approx(expected)
