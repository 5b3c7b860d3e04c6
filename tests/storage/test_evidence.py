"""A resume goes on if, and only if, the objective still gives the stored results."""

from pathlib import Path

import numpy as np
import pandas
import pytest
from scipy import stats
from support import BOX, outcome, sphere, write

import psokit

SAVED = {"checkpoint": "run.npz", "resume": True, "seed": 1, "particles": 10}
LINE = {"x": (-10, 10)}


class Model:
    def __init__(self, centre):
        self.centre = centre

    def loss(self, x):
        return (x - self.centre) ** 2


def in_a_module(centre):
    write("helper.py", f"def g(x): return (x - {centre}) ** 2" + " " * centre)
    write("model.py", "import helper\ndef f(x): return helper.g(x)")
    return {"objective": {"name": "python", "function": "model.py:f"}}


def in_a_file(centre):
    path = write("data.txt", str(centre))
    return {"objective": lambda x, path: (x - float(path.read_text())) ** 2, "args": (path,)}


def in_a_folder(centre):
    write("sim/run.py", f"print({centre})")
    arguments = ["{python}", "-S", "sim/run.py", "{x}"]
    command = {"name": "command", "arguments": arguments, "files": ["sim"]}
    return {"objective": command}


def in_labels(centre):
    frame = pandas.DataFrame([[2, 7]], columns=["c", "k"] if centre == 2 else ["k", "c"])
    return {"objective": lambda x, frame: (x - frame["c"][0]) ** 2, "args": (frame,)}


@pytest.mark.parametrize(
    "problem",
    [
        *(in_a_module, in_a_file, in_a_folder, in_labels),
        lambda centre: {"objective": lambda x: (x - centre) ** 2},
        lambda centre: {"objective": Model(centre).loss},
        lambda centre: {"objective": lambda x, law: -law.pdf(x), "args": (stats.norm(centre),)},
        lambda centre: {"objective": lambda x: centre * x * x, "x0": {"x": 0}},  # 0 at the best
        lambda centre: {"objective": lambda x: psokit.Outcome(x * x, [x - centre])},
        lambda centre: {"objective": lambda x: psokit.Outcome(x * x, [-1] * centre)},
        lambda centre: {"objective": lambda x: x / (centre - 7), "on_error": "skip"},
    ],
)
def test_a_change_is_refused_and_the_file_is_left_intact(problem):
    for iterations in (1, 2):
        psokit.minimize(space=LINE, iterations=iterations, **problem(2), **SAVED)
    content = Path("run.npz").read_bytes()
    with pytest.raises(psokit.ConfigError, match=r"another objective: at \{'x'.*known="):
        psokit.minimize(space=LINE, iterations=2, **problem(7), **SAVED)
    assert Path("run.npz").read_bytes() == content


def test_the_refusal_shows_both_values_and_the_check_can_be_turned_off():
    psokit.minimize(lambda x: 0.0, LINE, iterations=1, **SAVED)
    with pytest.raises(psokit.ConfigError, match=r"it gave 0\.0, and now gives 26\.0"):
        psokit.minimize(lambda x: 26.0, LINE, iterations=1, **SAVED)
    assert psokit.minimize(lambda x: 1 / 0, LINE, iterations=1, verify=False, **SAVED).fun == 0


def test_mending_the_bug_that_ended_a_run_lets_it_go_on():
    def run(guard, **options):
        write(
            "model.py",
            f"def f(x):\n    print(file=open('calls', 'a'))\n    {guard}\n    return x * x",
        )
        write("calls", "")
        objective = {"name": "python", "function": "model.py:f"}
        return psokit.minimize(objective, LINE, iterations=60, **SAVED | options)

    with pytest.raises(psokit.ObjectiveError) as crash:
        run("assert abs(x) > 0.05")
    mended = run("pass")
    assert len(Path("calls").read_text()) == mended.nfev - crash.value.result.nfev + 3
    run("pass")
    assert len(Path("calls").read_text()) == 1
    assert outcome(mended) == outcome(run("pass", checkpoint=None, resume=False))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_that_depends_on_the_batch_is_no_change(dtype):
    def fit(x):
        x, weights = x.astype(dtype), np.array([0.1, 0.7, 1.3], dtype)
        terms = x * weights if len(x) > 3 else (x * weights)[:, ::-1]  # as BLAS reorders sums
        return (terms.cumsum(axis=1)[:, -1] - dtype(1.1)) ** 2 + (dtype is np.float32) * dtype(3.3)

    for seed in range(8):
        options = SAVED | {"seed": seed, "checkpoint": f"{seed}.npz", "vectorized": True}
        for iterations in (300, 301):
            result = psokit.minimize(
                fit, BOX, velocity="constriction", iterations=iterations, **options
            )
        assert result.nfev == 3020


@pytest.mark.parametrize("seed", range(20))
def test_noise_is_no_change_but_a_shift_or_other_args_are(seed):
    rng = np.random.default_rng(seed)

    def run(level, args=(1,)):
        noisy = lambda x, _: level + sphere(x) + rng.normal()  # noqa: E731
        return psokit.minimize(noisy, BOX, args=args, iterations=50, **SAVED)

    assert outcome(run(0)) == outcome(run(0))
    with pytest.raises(psokit.ConfigError, match="and now gives"):
        run(15)
    with pytest.raises(psokit.ConfigError, match="and now gives"):
        run(-15)
    with pytest.raises(psokit.ConfigError, match=r"args\.0 has changed"):
        run(0, args=(2,))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    "noise", [lambda rng: float(rng.random() < 0.7), lambda rng: -rng.lognormal()]
)
def test_noise_that_is_not_gaussian_is_no_change_and_nor_is_a_generator_in_args(noise, seed):
    options = {"args": (np.random.default_rng(seed),), "noisy": True} | SAVED
    for budget in (300, 320):
        result = psokit.minimize(
            lambda x, rng: sphere(x) / 100 + noise(rng), BOX, max_evaluations=budget, **options
        )
    assert result.nfev == 320


def test_an_optimizer_checks_the_constraints_that_it_evaluates():
    def optimizer(scale):
        return psokit.Optimizer(
            BOX, constraints=psokit.Constraint(lambda x: scale * x[0], upper=1), **SAVED
        )

    first = optimizer(1)
    first.tell(sphere(first.ask()))
    assert optimizer(1).result().nfev == 10
    with pytest.raises(psokit.ConfigError, match="constraint 0 gave"):
        optimizer(2)


def test_an_edit_beside_a_plugin_is_no_change_to_the_plugin():
    source = """
        import psokit
        class Slow(psokit.VelocityRule):
            def velocity(self, swarm, neighbours, state, rng):
                return rng.normal(0, 0.1, swarm.position.shape)
        @psokit.hookimpl
        def psokit_strategies(): return [Slow]
        def f(x): return x * x
        """
    options = {"plugins": ["both.py"], "velocity": "slow", "iterations": 2, **SAVED}

    def run(text):
        write("both.py", text)
        return psokit.minimize({"name": "python", "function": "both.py:f"}, LINE, **options)

    assert outcome(run(source)) == outcome(run(source.replace("x * x", "x * x + 0")))
    with pytest.raises(psokit.ConfigError, match="another velocity"):
        run(source.replace("0.1", "0.25"))
