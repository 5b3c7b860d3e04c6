"""The baselines do as well in any units, and outlast their libraries' numerical failures."""

import itertools
import os
import warnings

import numpy as np
import pytest
from pytest import approx

import psokit

BUDGETS = {"cma-es": 900, "differential-evolution": 2400}
SQUARE = [(-5, 5)] * 2
AIM = 1.2345
each_baseline = pytest.mark.parametrize("preset", BUDGETS)


def bowl(x):
    return np.square(x - AIM).sum(axis=-1)


def search(preset, function, space=SQUARE, effort=1, **options):
    budget = effort * BUDGETS[preset]
    options = {"vectorized": True, "max_evaluations": budget, "seed": 1} | options
    return psokit.minimize(function, space, preset=preset, **options)


@each_baseline
def test_the_unit_of_the_cost_changes_nothing(preset):
    plain = search(preset, bowl).x
    assert plain == approx([AIM] * 2, abs=1e-8)
    for factor in (2.0**-50, 2.0**-700, 2.0**700):  # these round nothing
        assert search(preset, lambda x, k=factor: k * bowl(x)).x.tolist() == plain.tolist()


@each_baseline
@pytest.mark.parametrize("offset", [1e9, -1e12])
def test_a_large_offset_costs_only_the_digits_that_it_takes(preset, offset):
    assert search(preset, lambda x: offset + bowl(x)).fun - offset <= np.spacing(abs(offset))


@each_baseline
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_a_variable_changes_nothing(preset, unit):
    result = search(preset, lambda x: bowl(x / unit), [(-5 * unit, 5 * unit)] * 2)
    assert result.x / unit == approx([AIM] * 2, abs=1e-8)


@each_baseline
@pytest.mark.parametrize("second", [(-1e12, 1e12), (-5, 5)])
def test_a_huge_range_hides_no_digits(preset, second):
    result = search(preset, bowl, [(-1e12, 1e12), second], effort=3)
    assert result.x == approx([AIM] * 2, abs=1e-8)


@each_baseline
def test_a_small_feasible_region_is_found_in_a_huge_range(preset):
    disc = psokit.Constraint(bowl, upper=1)
    result = search(preset, lambda x: x[:, 0], [(-1e12, 1e12)] * 2, effort=3, constraints=disc)
    assert result.feasible and result.fun == approx(AIM - 1, abs=1e-2)


def test_cma_es_leaves_a_tiny_open_range_far_behind():
    space = [psokit.Real(1e-9, 2e-9, bounded=False)] * 2
    assert search("cma-es", bowl, space, effort=3).x == approx([AIM] * 2, abs=1e-8)


@pytest.mark.parametrize("size", [1, 1e300])
def test_cma_es_outlasts_a_slope_with_no_end(size):
    space = [psokit.Real(-size, size, bounded=False)]
    result = search("cma-es", lambda x: x[:, 0] / size, space, effort=2)
    assert result.nfev == 1800 and -np.inf < result.fun < -1e6


@pytest.mark.parametrize("period", [1, 7])
def test_cma_es_outlasts_a_failure_of_its_linear_algebra(period, monkeypatch):
    """No input brings this about on every machine, so the failure is put in."""
    eigh, calls = np.linalg.eigh, itertools.count(1)

    def failing(matrix):
        if next(calls) % period == 0:
            raise np.linalg.LinAlgError("Eigenvalues did not converge")
        return eigh(matrix)

    monkeypatch.setattr(np.linalg, "eigh", failing)
    result = search("cma-es", bowl, max_evaluations=200)
    assert result.nfev == 200 and result.fun < 1


@each_baseline
@pytest.mark.parametrize("values", [[0.0], [np.nan, 1.0], [-1.7e308, 1.7e308, np.inf, 5e-324]])
def test_flat_or_extreme_costs_end_no_run_and_change_no_global_state(preset, values):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        return [*warnings.filters], np.geterr(), legacy[1].tolist(), legacy[2], dict(os.environ)

    search(preset, bowl, max_evaluations=5)  # its library is imported by now
    before = state()
    result = search(preset, lambda x: np.resize(values, len(x)), max_evaluations=300)
    assert (result.nfev, result.fun) == (300, np.nanmin(values))
    assert state() == before


def test_differential_evolution_is_the_variant_that_it_names():
    batches = []

    def recorded(x):
        batches.append(x.copy())
        return bowl(x)

    searcher = {"name": "differential-evolution", "mutation": (0.01, 0.01), "recombination": 1}
    result = search(searcher["name"], recorded, searcher=searcher, max_evaluations=60)
    first, second = np.split(np.vstack(batches), 2)
    mutants = first[bowl(first).argmin()] + 0.01 * (first[:, None] - first).reshape(-1, 2)
    assert np.abs(second[:, None] - mutants).max(axis=2).min(axis=1) == approx(0, abs=1e-12)
    assert "DE/best/1/bin" in result.config.searcher.reference
