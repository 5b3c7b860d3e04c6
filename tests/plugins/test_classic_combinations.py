"""The strategies together: every combination, awkward spaces, starts and presets."""

import itertools

import numpy as np
import pytest

import psokit

TOPOLOGIES = ["gbest", "ring", "von-neumann", "wheel", "random", "nearest", "multi-swarm"]
RULES = ["inertia", "constriction", "fips", "spso2011", "clpso", "bare-bones", "quantum", "binary"]
BOUNDARIES = [
    "bounce", "absorb", "reflect", "periodic", "random", "midpoint", "hyperbolic", "invisible",
]  # fmt: skip
PRESETS = ["constriction", "decreasing-inertia", "tvac", "spso2011", "clpso", "fips"]

AWKWARD = {
    "tiny": (1e-12, 2e-12),
    "huge": (-1e12, 1e12),
    "free": psokit.Real(-1, 1, bounded=False),
    "rate": psokit.Real(1e-6, 1, log=True),
    "count": psokit.Integer(1, 9),
    "flag": psokit.Binary(),
    "kind": psokit.Choice(["a", "b", "c"]),
}


def awkward(tiny, huge, free, rate, count, flag, kind):
    assert ((tiny >= 1e-12) & (tiny <= 2e-12) & (np.abs(huge) <= 1e12) & np.isfinite(free)).all()
    return tiny * 1e12 + np.abs(huge) / 1e12 + np.abs(free) + rate + count + flag + (kind != "b")


def run(**options):
    return psokit.minimize(awkward, AWKWARD, vectorized=True, seed=1, backend="numpy", **options)


@pytest.mark.parametrize(
    ("topology", "rule", "boundary"),
    [*itertools.product(TOPOLOGIES, RULES, BOUNDARIES), *((None, "clpso", b) for b in BOUNDARIES)],
)
def test_every_combination_works_or_is_refused(topology, rule, boundary):
    options = {"topology": topology, "velocity": rule, "boundary": boundary}
    if rule == "clpso" and topology:
        with pytest.raises(psokit.ConfigError, match="uses no topology"):
            run(**options)
    elif (rule, boundary) == ("binary", "hyperbolic"):
        with pytest.raises(psokit.ConfigError, match="shortens every step"):
            run(**options)
    else:
        result = run(particles=15, iterations=25, **options)
        assert result.success
        assert result.fun < run(particles=15, iterations=0).fun


@pytest.mark.parametrize("particles", [1, 2])
@pytest.mark.parametrize(
    "options",
    [{"topology": name, "velocity": "fips"} for name in TOPOLOGIES]
    + [{"velocity": name} for name in RULES]
    + [{"boundary": name, "initializer": {"velocity": "uniform"}} for name in BOUNDARIES]
    + [{"initializer": name} for name in ("sobol", "latin-hypercube")],
    ids=str,
)
def test_the_smallest_swarms(options, particles):
    variable = psokit.Binary() if options.get("velocity") == "binary" else (0, 1)
    result = psokit.minimize(sum, [variable], particles=particles, iterations=10, seed=1, **options)
    assert result.success
    assert 0 <= result.fun <= 1


@pytest.mark.parametrize("inertia", [2, 1e30])
@pytest.mark.parametrize(
    "options",
    [{"boundary": name} for name in BOUNDARIES]
    + [{"topology": "nearest"}, {"restart": {"name": "stagnation", "patience": 2000}}]
    + [{"velocity": name} for name in ("spso2011", "clpso", "binary")],
    ids=str,
)
def test_a_diverging_swarm_keeps_a_finite_best(options, inertia):
    rule = {"name": options.get("velocity", "inertia"), "inertia": inertia}
    if rule["name"] == "binary":
        rule["other_inertia"] = inertia
    iterations = 1100 if inertia == 2 else 40  # long enough to overflow
    result = run(particles=4, iterations=iterations, **options | {"velocity": rule})
    assert np.isfinite(result.fun)
    assert result.success or "stayed outside" in result.message


@pytest.mark.parametrize("rule", ["bare-bones", "quantum"])
def test_a_rule_with_no_velocity_refuses_options_for_one(rule):
    with pytest.raises(psokit.ConfigError, match="cannot use a starting one"):
        run(velocity=rule, initializer={"name": "sobol", "velocity": "half"})
    with pytest.raises(psokit.ConfigError, match="restitution"):
        run(velocity=rule, boundary={"restitution": 0.9})


@pytest.mark.parametrize("rule", ["clpso", "quantum"])
def test_a_default_schedule_needs_a_budget(rule):
    with pytest.raises(psokit.ConfigError, match="progress"):
        run(velocity=rule, max_seconds=1)


@pytest.mark.parametrize(("name", "particles"), [("sobol", 16), ("latin-hypercube", 13)])
def test_an_even_start_has_a_particle_in_every_slice_of_its_region(name, particles):
    def start(seed):
        initializer = {"name": name, "region": (0.5, 1)}
        space = [(-particles, particles)] * 3
        return psokit.Optimizer(
            space, particles=particles, initializer=initializer, seed=seed
        ).ask()

    assert (np.arange(particles) == np.sort(np.floor(start(1)), axis=0).T).all()
    assert np.array_equal(start(1), start(1))
    assert not np.array_equal(start(1), start(2))


def test_sobol_states_its_limit():
    with pytest.raises(psokit.ConfigError, match="at most 21,201"):
        psokit.Optimizer([(0, 1)] * 21_202, particles=2, initializer="sobol")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_solves_a_shifted_sphere_and_its_config_runs_again(preset):
    objective = {"name": "sphere", "dimensions": 5, "shift": True}
    result = psokit.minimize(objective, preset=preset, iterations=600, seed=1, backend="numpy")
    assert result.fun < 1e-6
    assert psokit.run(result.config.to_dict()).fun == result.fun


def test_rules_follow_feasibility_before_cost():
    limit = psokit.Constraint(lambda x: x.sum(axis=1), lower=2)
    for preset in PRESETS:
        result = psokit.minimize(
            "sphere", [(-5, 5)] * 2, constraints=limit, vectorized=True, preset=preset,
            iterations=200, seed=1, backend="numpy",
        )  # fmt: skip
        assert result.feasible
        assert result.fun == pytest.approx(2, abs=0.02)
