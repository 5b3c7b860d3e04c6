"""The strategies and the problems that have several objectives."""

import moocore
import numpy as np
import pytest
from pymoo.problems import get_problem
from pytest import approx

import psokit
import psokit_problems as problems
from psokit.config.registry import load_registry

TRADE_OFFS = [f"Zdt{k}" for k in (1, 2, 3, 4, 6)] + [f"Dtlz{k}" for k in range(1, 8)]
SMALL = {"name": "zdt1", "dimensions": 4}


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        *((name, name.lower()) for name in TRADE_OFFS),
        *(("TwoBarTruss", "truss2d"), ("BeamTradeOff", "welded_beam")),
    ],
)
def test_values_are_pymoos(name, theirs):
    own = getattr(problems, name)()
    sizes = {"n_var": len(own.space()), "n_obj": 3} if name.startswith("Dtlz") else {}
    problem = get_problem(theirs, **sizes)
    points = np.random.default_rng(1).uniform(problem.xl, problem.xu, (50, problem.n_var))
    values, excess = problem.evaluate(points, return_values_of=["F", "G"])
    found = own.cost(points)
    if isinstance(found, psokit.Outcome):
        assert approx(excess) == found.constraints.T
        found = np.column_stack(list(found.cost.values()))
    assert found == approx(values)


@pytest.mark.parametrize("name", ["zdt1", "zdt2", "zdt3", "zdt4", "zdt6"])
def test_true_fronts_are_pymoos(name):
    own = getattr(problems, name.title())().front()
    assert moocore.igd(own, get_problem(name).pareto_front()) < 2e-3


@pytest.mark.parametrize("name", ["zdt1", "zdt4", "dtlz2"])
def test_a_shift_moves_the_optimum_and_keeps_the_front(name):
    objective = {"name": name, "dimensions": 6, "shift": True}
    result = psokit.minimize(objective, max_evaluations=15_000, seed=1)
    own = np.column_stack([result.front[key] for key in result.config.signs])
    assert moocore.igd_plus(own, result.config.objective.front()) < 0.02
    low, high = result.config.space[-1].low, result.config.space[-1].high
    shares = (result.x[2:] - low) / (high - low)
    assert shares == approx(0.5, abs=0.31) and np.ptp(shares) > 0.1


@pytest.mark.parametrize(("name", "whole"), [("zdt1", 2 / 3), ("zdt2", 1 / 3), ("zdt4", 2 / 3)])
def test_smpso_reaches_the_zdt_fronts_as_published(name, whole):
    """Nebro and others give it 25,000 evaluations, in which it gets past ZDT4's false fronts."""
    result = psokit.minimize(name, preset="smpso", max_evaluations=25_000, seed=1)
    assert result.hypervolume([1, 1]) == approx(whole, abs=0.006)


@pytest.mark.parametrize("ranking", ["front-and-crowding", "by-direction"])
@pytest.mark.parametrize("kind", ["topology", "velocity", "boundary", "initializer"])
def test_every_strategy_runs_with_several_objectives(kind, ranking):
    for name in {entry.name for entry in load_registry().of_kind(kind)} - {"binary"}:
        options = {kind: name, "ranking": ranking, "particles": 12, "iterations": 25, "seed": 1}
        history = psokit.minimize(SMALL, **options).history.hypervolume
        assert history[-1] > history[0], name


def test_a_strangers_rule_and_ranking_need_no_change_but_a_flag():
    class Halfway(psokit.VelocityRule):
        def velocity(self, swarm, neighbours, state, rng):
            gap = neighbours.guides(swarm) - swarm.position
            return gap / 2 + 0.05 * rng.standard_normal(gap.shape)

    class RandomWeights(psokit.Ranking):
        objectives_taken = "several"

        def score(self, swarm, trials, state, rng):
            return trials.costs @ rng.dirichlet(np.ones(swarm.objectives))

    for options in ({}, {"ranking": RandomWeights()}):
        result = psokit.minimize(SMALL, velocity=Halfway(), iterations=60, seed=1, **options)
        assert result.hypervolume([1, 1]) > 0.6


@pytest.mark.parametrize("preset", [None, "adaptive"])
def test_the_default_and_adaptive_are_pareto(preset):
    options = {"max_evaluations": 20, "seed": 1}
    own, pareto = (psokit.minimize(SMALL, preset=name, **options) for name in (preset, "pareto"))
    assert own.config == pareto.config
