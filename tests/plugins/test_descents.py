"""Local searches within a run, and the default preset that has them."""

import numpy as np
import pytest
from scipy import optimize
from support import BOX, drive, outcome, sphere

import psokit

approx = pytest.approx


def batches(objective, space, **options):
    seen = []
    options = {"vectorized": True, "seed": 1} | options
    result = psokit.minimize(lambda x: seen.append(x.copy()) or objective(x), space, **options)
    return seen, result


def rosen(x):
    return optimize.rosen(x.T)


class Dive(psokit.Restart):
    """One descent from the best point, in the third iteration."""

    most: int = 10_000

    def start(self, swarm, rng):
        return {"found": np.inf}

    def restart(self, swarm, state, rng):
        if swarm.iteration == 2 and state["found"] == np.inf:
            return psokit.Descent(swarm.best_position[swarm.leader])
        return None

    def watch(self, swarm, descent, state):
        state["found"] = descent.best[1] if descent.evaluations else 0.0
        return descent.evaluations < self.most


def test_a_restart_plan_orders_a_descent_and_the_swarm_then_flies_on():
    psokit.testing.check_strategy(Dive)
    options = {"particles": 20, "max_evaluations": 2000}
    plain, _ = batches(rosen, BOX, preset="canonical", **options)
    seen, result = batches(rosen, BOX, restart=Dive(), **options)
    flown = [batch for batch in seen if len(batch) == 20]
    assert np.array_equal(flown, plain[: len(flown)]) and result.fun < 1e-12

    assert "took 4 evaluations" in batches(rosen, BOX, restart=Dive(most=1), **options)[1].message
    none, _ = batches(rosen, BOX, restart=Dive(), polish=False, **options)
    assert np.array_equal(none, plain)


def test_a_descent_from_nowhere_is_the_plugins_fault():
    class Lost(psokit.Restart):
        def restart(self, swarm, state, rng):
            return psokit.Descent(swarm.best_position)

    with pytest.raises(psokit.PluginError, match=r"'lost'.*one finite position"):
        psokit.minimize(sphere, BOX, restart=Lost())


def test_the_default_is_the_textbook_swarm_while_that_gains():
    plain, textbook = batches(rosen, BOX, preset="canonical")
    seen, result = batches(rosen, BOX)
    assert np.array_equal(seen[:200], plain[:200])
    assert result.nfev <= textbook.nfev == 100_100 and result.nit == 1000
    assert outcome(psokit.run(result.config)) == outcome(result)


@pytest.mark.parametrize("variables", [2, 250])
@pytest.mark.parametrize("particles", [1, 3, 100])
def test_as_many_iterations_never_take_more_evaluations(variables, particles):
    _, result = batches(
        lambda x: np.floor(sphere(x)), [(-5, 5)] * variables, iterations=90, particles=particles
    )
    assert result.nfev <= 91 * particles


@pytest.mark.parametrize("named", [{"topology": "gbest"}, {"velocity": {"social": 0.8}}])
def test_naming_a_strategy_gives_the_bare_swarm(named):
    bare = batches(rosen, BOX, preset="canonical", max_evaluations=500)[1]
    assert outcome(batches(rosen, BOX, max_evaluations=500, **named)[1]) == outcome(bare)


def test_a_study_has_no_hidden_helper():
    study = {"seeds": 1, "max_evaluations": 200, "problems": [{"objective": "sphere"}]}
    psokit.compare(study | {"algorithms": {"small": {"particles": 10}}}, "out", report=False)
    assert psokit.load_results("out")[0]["config"].get("restart") is None


def test_the_default_fits_a_small_budget():
    assert max(batches(sphere, BOX, max_evaluations=80, seed=s)[1].fun for s in range(5)) < 1e-9


def test_the_default_solves_a_linear_programme():
    price, sums = np.sin(np.arange(12.0)), np.tril(np.ones((12, 12)))
    best = optimize.linprog(price, np.vstack((sums, -sums)), [4] * 24, [[1] * 12], [0], (-3, 3))
    rules = [
        psokit.Constraint(lambda x: x.cumsum(-1), lower=-4, upper=4),
        psokit.Constraint(lambda x: x.sum(-1), equals=0),
    ]
    _, result = batches(lambda x: x @ price, [(-3, 3)] * 12, constraints=rules, iterations=200)
    assert result.success and result.fun == approx(best.fun, rel=1e-5)


@pytest.mark.parametrize("preset", ["canonical-plus", "adaptive"])
@pytest.mark.parametrize("steps", [1e300, 10])
def test_a_good_x0_in_flat_surroundings_is_improved(preset, steps):
    def well(x):
        return np.floor(np.minimum(sphere(x - 30), 25) * steps) / steps

    _, result = batches(well, [(-100, 100)] * 4, x0=[31] * 4, preset=preset, max_evaluations=8000)
    assert result.fun < 1e-9


def test_adaptive_looks_around_x0_first_with_a_gradient_as_one_batch():
    seen, _ = batches(rosen, [(-5, 5)] * 6, x0=[4] * 6, preset="adaptive", max_evaluations=2500)
    _, repeat, gradient, *_ = seen
    assert len(repeat) == 1 and len(gradient) >= 6 and gradient == approx(4, abs=1e-5)


@pytest.mark.parametrize("kind", ["rugged", "flat"])
def test_adaptive_leaves_local_search_where_it_does_not_pay(kind):
    objective = {
        "rugged": lambda x: sphere(x) + 10 * (1 - np.cos(7 * x.cumsum(axis=1))).sum(axis=1),
        "flat": lambda x: sphere(np.round(x * 10)),
    }[kind]
    seen, result = batches(objective, [(-5, 4)] * 6, preset="adaptive", max_evaluations=10_000)
    swarming = sum(len(batch) for batch in seen if np.ptp(batch, axis=0).max() > 1e-4)
    spent = int(result.message.split("searches took ")[1].split()[0].replace(",", ""))
    assert spent < 2000 and swarming > 5000


def test_a_stated_tolerance_is_used_to_the_full():
    ring = psokit.Constraint(sphere, equals=1, tolerance=0.21)
    _, result = batches(
        lambda x: x.sum(axis=1), BOX, constraints=ring, preset="adaptive", max_evaluations=150
    )
    assert result.fun == approx(-1.1 * 3**0.5, rel=1e-3)


@pytest.mark.parametrize("preset", ["canonical-plus", "adaptive"])
def test_descents_combine_with_constraints_mixed_variables_workers_and_resumes(preset):
    def cost(x, y, n):
        return psokit.Outcome((x - n) ** 2 + 100 * (y - x * x) ** 2 + abs(n - 2), [x - 1])

    space = {"x": (-5, 5), "y": (-5, 5), "n": psokit.Integer(0, 3)}
    options = {"preset": preset, "max_evaluations": 400, "seed": 1}
    whole = psokit.minimize(cost, space, **options)
    assert whole.fun == approx(1, abs=1e-6)  # at x = y = 1, with n = 1 or 2
    assert outcome(drive(psokit.Optimizer(space, **options), cost)) == outcome(whole)
    for pause in (12, 30, 205, 215, 999):
        saved = {"checkpoint": "run.npz", "resume": True, "callback": lambda r, n=pause: r.nfev > n}
        resumed = psokit.minimize(cost, space, workers=1 + (pause == 215), **options, **saved)
    assert outcome(resumed) == outcome(whole)
