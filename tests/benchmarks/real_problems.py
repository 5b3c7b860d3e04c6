"""Rugged problems, large ones, and large ones that have a gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, special
from scipy.spatial.distance import pdist, squareform


@dataclass
class Problem:
    cost: Callable
    ranges: list
    budget: int
    gradient: Callable | None = None


def trajectory(name, *arguments):
    from fcmaes import astro

    own = getattr(astro, name)(*arguments)
    return Problem(own.fun, list(zip(own.bounds.lb, own.bounds.ub, strict=True)), 30_000)


def sound_wave():
    """CEC 2011's first problem: six parameters of a frequency-modulated wave."""
    t = np.arange(101) * 2 * np.pi / 100

    def wave(x):
        return x[0] * np.sin(x[1] * t + x[2] * np.sin(x[3] * t + x[4] * np.sin(x[5] * t)))

    aim = wave([1, 5, -1.5, 4.8, 2, 4.9])
    return Problem(lambda x: np.sum((wave(x) - aim) ** 2), [(-6.4, 6.35)] * 6, 30_000)


def radar_code(size=16):
    """The phases of a pulse, for the lowest peak among its autocorrelation's sidelobes."""

    def peak(x):
        code = np.exp(1j * np.r_[0, x])
        return np.abs(np.correlate(code, code, "full")[1:size]).max()

    return Problem(peak, [(0, 2 * np.pi)] * size, 30_000)


def atoms(count):
    """The Lennard-Jones energy of a cluster."""

    def energy(x):
        attraction = pdist(x.reshape(-1, 3)) ** -6
        return 4 * attraction @ (attraction - 1)

    return Problem(energy, [(-2, 2)] * 3 * count, 40_000)


def charges(count):
    """Thomson's problem, with each charge as a point that is drawn onto the sphere."""

    def on_sphere(x):
        lengths = np.linalg.norm(points := x.reshape(-1, 3), axis=1, keepdims=True)
        return points / lengths, lengths

    def gradient(x):
        points, lengths = on_sphere(x)
        pulls = squareform(pdist(points) ** -3) @ points
        return ((pulls - np.vecdot(pulls, points)[:, None] * points) / lengths).ravel()

    energy = lambda x: np.sum(1 / pdist(on_sphere(x)[0]))  # noqa: E731
    return Problem(energy, [(-1, 1.1)] * 3 * count, 20_000 if count < 100 else 3000, gradient)


def classifier(hidden=4):
    """The log loss of a small network on scikit-learn's breast cancer data."""
    from sklearn.datasets import load_breast_cancer

    table, labels = load_breast_cancer(return_X_y=True)
    inputs = np.c_[(table - table.mean(axis=0)) / table.std(axis=0), np.ones(len(table))]

    def loss(w):
        scores = np.tanh(inputs @ w[hidden:].reshape(-1, hidden)) @ w[:hidden]
        return np.logaddexp(0, (1 - 2 * labels) * scores).mean()

    return Problem(loss, [(-3, 3)] * (32 * hidden), 20_000)


def deblurring(size=150):
    """A signal with steps, from its blurred image, under a penalty on its total variation."""
    places, rng = np.arange(size), np.random.default_rng(0)
    blur = np.exp(-0.5 * ((places[:, None] - places) / 3) ** 2) / 7.5
    seen = blur @ rng.uniform(-1, 1, 10).repeat(size // 10) + rng.normal(0, 0.01, size)

    def cost(x):
        return np.sum((blur @ x - seen) ** 2) + 0.02 * np.abs(np.diff(x)).sum()

    return Problem(cost, [(-2, 3)] * size, 30_000)


def bbob(function, size):
    import ioh

    own = ioh.get_problem(function, 11, size)
    return Problem(lambda x: own(x) - own.optimum.y, [(-5, 5)] * size, 30_000)


def logistic(size=2000):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(300, size)) * np.logspace(-2, 0, size)
    inputs *= np.sign(inputs @ rng.normal(size=size))[:, None]
    cost = lambda w: np.logaddexp(0, -inputs @ w).sum() + 0.05 * w @ w  # noqa: E731
    return Problem(
        cost, [(-4, 5)] * size, 1000, lambda w: 0.1 * w - special.expit(-inputs @ w) @ inputs
    )


def string(size=1000):
    """A loaded string that hangs onto a floor."""

    def energy(x):
        return 0.5 * np.sum(np.diff(np.r_[0, x, 0]) ** 2) + 2e-5 * x.sum()

    return Problem(energy, [(-1, 1)] * size, 3000, lambda x: 2e-5 - np.diff(np.r_[0, x, 0], 2))


def styblinski_tang(size=1000):
    cost = lambda x: np.sum(x**4 - 16 * x**2 + 5 * x) / 2  # noqa: E731
    return Problem(cost, [(-5, 5)] * size, 3000, lambda x: 2 * x**3 - 16 * x + 2.5)


RUGGED = {
    "Cassini2": partial(trajectory, "Cassini2"),
    "Messenger": partial(trajectory, "Messenger"),
    "Gtoc1": partial(trajectory, "Gtoc1"),
    "Tandem": partial(trajectory, "Tandem", 5),
    "a sound wave, 6": sound_wave,
    "a radar code, 16": radar_code,
}
LARGE = {
    "20 atoms, 60": partial(atoms, 20),
    "30 charges, 90": partial(charges, 30),
    "a classifier, 128": classifier,
    "deblurring, 150": deblurring,
    "BBOB f18, 80": partial(bbob, 18, 80),
    "BBOB f13, 200": partial(bbob, 13, 200),
    "BBOB f6, 400": partial(bbob, 6, 400),
}
GRADIENTS = {
    "logistic regression, 2,000": logistic,
    "a string on a floor, 1,000": string,
    "Rosenbrock, 1,000": lambda: Problem(
        optimize.rosen, [(-5, 5)] * 1000, 1000, optimize.rosen_der
    ),
    "334 charges, 1,002": partial(charges, 334),
    "Styblinski and Tang, 1,000": styblinski_tang,
}
