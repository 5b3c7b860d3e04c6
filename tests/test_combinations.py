"""Features in random combinations keep the promises that every run makes.

`PSOKIT_COMBINATIONS=5000` draws that many in place of the usual few.
"""

import math
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import drive

import psokit
from psokit import Binary, Choice, Constraint, Integer, Permutation, Real, Subset

VARIABLES = {
    "real": (Real(-2, 3), lambda v: -2 <= v <= 3),
    "other": (Real(0, 1), lambda v: 0 <= v <= 1),
    "rate": (Real(1e-3, 10, log=True), lambda v: 1e-3 <= v <= 10),
    "open": (Real(0, None, start=(0, 2)), lambda v: 0 <= v < math.inf),
    "step": (Real(0, 2, step=0.5), lambda v: v in (0, 0.5, 1, 1.5, 2)),
    "count": (Integer(-1, 4), lambda v: v in range(-1, 5)),
    "bit": (Binary(), lambda v: v in (0, 1)),
    "array": (Real(-1, 1, shape=2), lambda v: v.shape == (2,) and abs(v).max() <= 1),
    "kind": (Choice([0, 1, 3]), lambda v: v in (0, 1, 3)),
    "depth": (Integer(1, 3, when={"kind": [1, 3]}), lambda v: v in (1, 2, 3)),
    "order": (Permutation(4), lambda v: sorted(v) == [0, 1, 2, 3]),
    "team": (Subset(4, 2), lambda v: len(set(v) & {0, 1, 2, 3}) == 2),
}
SHAPES = {
    "bowl": lambda numbers: sum((n - 0.7) * (n - 0.7) for n in numbers),
    "slope": sum,
    "flat": lambda numbers: 1.0,
    "steps": lambda numbers: float(sum(math.floor(abs(n)) for n in numbers)),
    "tiny": lambda numbers: 1e-200 * sum(abs(n - 0.7) for n in numbers),
    "huge": lambda numbers: 1e200 * min(sum(abs(n - 0.7) for n in numbers), 1e50),
}
ONE = [None] * 3 + ["adaptive"] * 5 + ["canonical", "constriction", "clpso", "cso", "spso2011"]
ONE += ["cma-es", "differential-evolution", "random-search"]
SEVERAL = [None, "adaptive", "pareto", "smpso", "random-search"]
INTERFACES = ["function", "vectorized", "threads", "asynchronous", "ask and tell", "suggestions"]


def numbers_in(point):
    """Each element is weighted by its place, so that an order matters."""
    return [
        float(number) / (1 + place)
        for name in sorted(point)
        for place, number in enumerate(np.ravel(point[name]))
    ]


def total(**point):
    return sum(numbers_in(point))


def key_of(point):
    return tuple((name, *np.ravel(point[name]).tolist()) for name in sorted(point))


def in_batches(function):
    def batch(**columns):
        rows = zip(*columns.values(), strict=True)
        return [function(**dict(zip(columns, row, strict=True))) for row in rows]

    return batch


class Case:
    def __init__(self, seed):
        self.random = draw = random.Random(seed)
        names = set(draw.sample(list(VARIABLES), draw.choice([1, 2, 2, 3, 4])))
        names |= {"kind"} if "depth" in names else set()
        self.space = {name: VARIABLES[name][0] for name in sorted(names)}
        self.shape = draw.choice([*SHAPES, "bowl", "bowl"])
        self.returns = draw.choice(["cost"] * 4 + ["outcome", "two", "residuals"])
        self.noise = draw.choice([0, 0, 0, 0.1])
        self.failure = draw.choice([None, None, None, "nan", "raise"])
        self.interface = draw.choice(INTERFACES)
        self.calls = []

        start = psokit.Optimizer(self.space, seed=seed, preset="canonical", particles=3).ask()
        self.level = total(**start[0])
        limits = draw.choice([{}, {}, {}, {"upper": self.level}, {"equals": self.level}])
        self.limits = limits and limits | {"keep_feasible": draw.random() < 0.5}
        self.options = {
            "seed": seed,
            "preset": draw.choice(SEVERAL if self.returns == "two" else ONE),
            "max_evaluations": draw.choice([1, 7, 30, 30, 70, 110, 220]),
            "noisy": draw.choice([None, None, "auto", bool(self.noise)]),
            "x0": start[0] if draw.random() < 0.2 or self.limits.get("keep_feasible") else None,
            "residuals": self.returns == "residuals",
            "objectives": 2 if self.returns == "two" else None,
            "stall": draw.choice([None] * 5 + [3]),
            "keep_trials": True,
        }
        if self.returns in ("cost", "outcome"):
            self.options["direction"] = draw.choice(["minimize"] * 3 + ["maximize"])
            self.options["target"] = draw.choice([None] * 5 + [1.0])
        if self.returns != "two":
            self.options["polish"] = draw.choice([None] * 5 + [True])
        if draw.random() < 0.15 and self.returns == "cost" and not self.limits:
            earlier = psokit.Optimizer(self.space, preset="canonical", particles=12, seed=seed)
            earlier.tell([self.truth(point) for point in earlier.ask()])
            self.options["known"] = earlier.result().trials
        if draw.random() < 0.3:
            presets = [*filter(None, SEVERAL if self.returns == "two" else ONE), "canonical-plus"]
            members = draw.choices(presets, k=draw.choice([1, 2, 3]))
            searcher = {"name": draw.choice(["chain", "islands"]), "members": members}
            self.options |= {"preset": None, "searcher": searcher}

    def truth(self, point):
        numbers = numbers_in(point)
        cost = SHAPES[self.shape](numbers)
        if self.failure and math.floor(7 * min(abs(numbers[0]), 1e9)) % 4 == 1:
            return math.nan
        if self.returns == "residuals":
            return [min(cost, 1e100), *(min(n, 1e100) - 0.3 for n in numbers[:1]), 0.5]
        return (cost, -numbers[0]) if self.returns == "two" else cost

    def objective(self, **point):
        assert all(VARIABLES[name][1](value) for name, value in point.items())
        assert ("depth" in point) == ("depth" in self.space and point["kind"] != 0)
        self.calls.append(point)
        value = self.truth(point)
        if self.noise:  # the same in a resumed run
            value = np.add(value, self.noise * np.random.default_rng(len(self.calls)).normal())
        if (
            self.failure == "raise"
            and self.interface in ("function", "threads")
            and np.isnan(value).any()
        ):
            raise ArithmeticError
        if self.returns == "residuals" and np.ndim(value) == 0:
            return [math.nan] * 3
        if self.returns == "outcome":
            return psokit.Outcome(value, [numbers_in(point)[0] - 1])
        return value

    def run(self, **further):
        is_vectorized = self.interface == "vectorized"
        limit = in_batches(total) if is_vectorized else total
        constraints = [Constraint(limit, **self.limits)] if self.limits else []
        options = self.options | {"constraints": constraints} | further
        if self.interface == "ask and tell":
            return drive(psokit.Optimizer(self.space, **options), self.objective)
        if self.interface == "suggestions":
            return self._by_suggestions(psokit.Optimizer(self.space, **options))
        with ThreadPoolExecutor(3) as pool:
            options |= {"vectorized": is_vectorized, "on_error": "skip"}
            if self.interface in ("threads", "asynchronous"):
                options |= {"executor": pool, "asynchronous": self.interface == "asynchronous"}
            objective = in_batches(self.objective) if is_vectorized else self.objective
            return psokit.minimize(objective, self.space, **options)

    def _by_suggestions(self, optimizer):
        while not optimizer.done or optimizer.pending:
            optimizer.suggest(self.random.choice([1, 1, 2, 5]))
            assert optimizer.pending or optimizer.done
            for point in self.random.sample(optimizer.pending, -(-len(optimizer.pending) // 2)):
                if self.random.random() < 0.05:
                    optimizer.abandon(point.id)
                else:
                    optimizer.observe(point.id, self.objective(**point.x))
        return optimizer.result()

    def rows(self, result):
        table = result.trials
        points = [{name: row[name] for name in self.space} for row in table.rows()]
        for point in points:
            if point.get("kind") == 0:
                point.pop("depth", None)
        return [key_of(point) for point, id in zip(points, table["id"], strict=True) if id >= 0]


def check(case):
    options, budget = case.options, case.options["max_evaluations"]
    try:
        result = case.run()
    except psokit.ConfigError:
        assert not case.calls
        return "refused"
    calls = [*map(key_of, case.calls)]
    assert len(calls) == result.nfev <= budget
    assert Counter(calls) == Counter(case.rows(result))
    assert "AssertionError" not in "".join(result.trials["cause"])
    if options["noisy"] is False and "known" not in options:
        assert len(set(calls)) == len(calls)
    if case.limits.get("keep_feasible"):
        misses = [total(**point) - case.level for point in case.calls]
        assert max(map(abs, misses) if "equals" in case.limits else misses) < 1e-6
    if result.x is not None and np.isfinite(result.fun).all() and not case.noise:
        truth = case.truth(result.x)
        expected = np.sum(np.square(truth)) if options["residuals"] else truth
        assert result.fun == pytest.approx(expected, rel=1e-12, abs=0)
        assert result.fun_error is None
        if result.feasible and case.limits:
            assert total(**result.x) - case.level < 1e-5 * max(abs(case.level), 1)

    is_repeatable = case.interface in ("function", "vectorized", "ask and tell")
    if is_repeatable or (case.interface == "threads" and not case.noise):
        case.calls.clear()
        saved = {"checkpoint": "run.npz", "resume": True}
        pause = case.random.randrange(budget)
        case.run(callback=lambda so_far: so_far.nfev > pause, **saved)
        resumed = case.run(verify=False, **saved)
        assert case.rows(resumed) == case.rows(result)
        assert (repr(resumed.fun), resumed.nit) == (repr(result.fun), result.nit)
    return "checked"


@pytest.mark.parametrize("seed", range(int(os.environ.get("PSOKIT_COMBINATIONS", "100"))))
def test_a_combination(seed):
    case, ended = Case(seed), []

    def work():
        try:
            ended.append(check(case))
        except BaseException as error:
            ended.append(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(40)
    print({key: value for key, value in vars(case).items() if key not in ("calls", "random")})
    assert ended, "the run does not end"
    if isinstance(ended[0], BaseException):
        raise ended[0]
    if ended[0] == "refused":
        pytest.skip("these options do not go together")
