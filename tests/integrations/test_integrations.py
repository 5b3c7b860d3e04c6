import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier
from support import sphere

import psokit
from psokit.integrations.sklearn import SwarmSearchCV

IRIS = load_iris(return_X_y=True)


@pytest.mark.parametrize("bounds", [[(-5, 5)] * 2, optimize.Bounds(-5, 5), None])
@pytest.mark.parametrize(
    "constraints",
    [
        {"type": "ineq", "fun": lambda x, c: x[0] - c, "args": (2,)},
        [optimize.LinearConstraint([1, 0], 2)],
    ],
)
def test_pso_agrees_with_slsqp(bounds, constraints):
    problem = {"fun": lambda x, c: sphere(x - c), "x0": [3.0, 3.0], "args": (1,)}
    problem |= {"bounds": bounds, "constraints": constraints}
    options = {"seed": 1, "maxiter": 60, "particles": 20, "polish": True}
    result = optimize.minimize(**problem, method=psokit.integrations.scipy.pso, options=options)
    assert isinstance(result, optimize.OptimizeResult)
    assert (result.success, result.status, result.maxcv) == (True, 0, 0)
    assert result.x == pytest.approx(optimize.minimize(**problem, method="slsqp").x, abs=1e-4)


def test_pso_takes_scipys_callback():
    def stop(intermediate_result):
        if intermediate_result.nit == 2:
            raise StopIteration

    pso = psokit.integrations.scipy.pso
    stopped = optimize.minimize(sphere, [1.0], method=pso, callback=stop)
    peer = optimize.minimize(sphere, [1.0], method="nelder-mead", callback=lambda _: next(iter(())))
    assert (stopped.nit, stopped.status, stopped.success) == (2, peer.status, peer.success)


def test_a_search_reports_true_scores_and_fits_nothing_twice():
    tree = DecisionTreeClassifier(random_state=0)
    space = {"max_depth": psokit.Integer(1, 4), "criterion": ["gini", "entropy"]}
    search = clone(SwarmSearchCV(tree, space, n_iter=20, cv=3, random_state=1, n_jobs=2)).fit(*IRIS)
    tried = [tuple(params.values()) for params in search.cv_results_["params"]]
    assert len(tried) == len(set(tried)) == 8
    best = clone(tree).set_params(**search.best_params_)
    assert search.best_score_ == cross_val_score(best, *IRIS, cv=3).mean()
    assert search.score(*IRIS) == best.fit(*IRIS).score(*IRIS)


class Probe(BaseEstimator):
    def __init__(self, value=0.0):
        self.value = value

    def fit(self, X, y=None):
        if self.value < 0:
            raise ValueError("negative")
        return self

    def score(self, X, y=None):
        return -abs(self.value - 0.3)


def test_a_search_steers_by_refit_and_keeps_its_folds():
    scoring = {"fit": lambda model, X, y: model.score(X), "fold": lambda model, X, y: X[0].sum()}
    options = {"scoring": scoring, "refit": "fit", "cv": KFold(2, shuffle=True), "random_state": 1}
    options["options"] = {"preset": "constriction", "particles": 5}
    search = SwarmSearchCV(Probe(), {"value": stats.uniform(0, 100)}, n_iter=250, **options).fit(
        *IRIS
    )
    assert len(search.cv_results_["params"]) == 250
    assert search.best_params_["value"] == pytest.approx(0.3, abs=0.02)
    assert len(set(search.cv_results_["split0_test_fold"])) == 1


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_search_outlives_batches_that_all_fail():
    swarm = {"preset": "canonical", "particles": 1, "x0": {"value": -1}}
    options = {"options": swarm, "random_state": 3, "n_iter": 30}
    with pytest.warns(FitFailedWarning):
        search = SwarmSearchCV(Probe(), {"value": psokit.Real(-4, 1)}, **options).fit(*IRIS)
    assert np.isfinite(search.best_score_)
    with pytest.raises(psokit.ConfigError, match="two choices"):
        SwarmSearchCV(Probe(), {"value": (1, 2)}).fit(*IRIS)


def test_a_search_is_the_run_that_minimize_makes_polish_included():
    tried = []
    space, options = {"value": psokit.Real(0, 9)}, {"preset": "adaptive", "seed": 5}
    options |= {"opening": {"evaluations": 20}, "polish": True}
    result = psokit.maximize(
        lambda value: tried.append(value) or Probe(value).score(None),
        space,
        max_evaluations=120,
        **options,
    )
    assert "polish took" in result.message
    search = SwarmSearchCV(Probe(), space, n_iter=120, cv=2, options=options).fit(*IRIS)
    distinct = list(dict.fromkeys(tried))
    assert list(search.cv_results_["param_value"])[: len(distinct)] == distinct


@pytest.mark.parametrize(
    "bounds", [lambda: zip([1, 1], [2, 2], strict=True), lambda: [(1, 2)], lambda: (1, 2)]
)
def test_pso_takes_bounds_as_scipy_does_and_an_x0_outside_them(bounds):
    options = {"method": psokit.integrations.scipy.pso, "options": {"maxiter": 9}}
    assert optimize.minimize(sphere, [9, -9], bounds=bounds(), **options).x.tolist() == [1, 1]


def test_pso_under_basinhopping():
    local = {"method": psokit.integrations.scipy.pso, "bounds": [(1, 2)] * 2}
    local["options"] = {"maxiter": 9}
    assert optimize.basinhopping(sphere, [1, 1], 4, minimizer_kwargs=local, rng=1).fun == 2


class OnlyDraws:
    def rvs(self, random_state=None):
        return random_state.uniform(0, 2)


@pytest.mark.parametrize(
    ("distribution", "best"),
    [
        (stats.rv_discrete(values=([0.1, 0.5, 2.5], [0.2, 0.3, 0.5])), 0.1),
        (stats.randint(0, 9), 0),
        (OnlyDraws(), pytest.approx(0.3, abs=0.02)),
    ],
)
def test_any_distribution_and_a_list_of_one_score(distribution, best):
    options = {"scoring": {"fit": lambda model, X, y: model.score(X)}, "refit": False, "cv": 2}
    search = SwarmSearchCV(Probe(), {"value": distribution}, random_state=1, **options).fit(*IRIS)
    results = search.cv_results_
    found = results["params"][results["rank_test_fit"].argmin()]["value"]
    assert found == best and (type(found) is int) == (best == 0)
