"""Arrays, open ranges, conditions, orders and subsets."""

import itertools
import json
import re
import sys
import tracemalloc
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from scipy import optimize
from support import drive, sphere, write

import psokit
from psokit import Binary, Choice, Integer, Permutation, Real, Subset
from psokit.config.registry import load_registry
from psokit.config.schema import config_schema

approx = pytest.approx
RULES = [entry.name for entry in load_registry().of_kind("velocity")]
BOUNDARIES = [entry.name for entry in load_registry().of_kind("boundary")]

EVERY_KIND = {
    "w": Real([0, 1, 2], [1, 1, 5], shape=(2, 3)),
    "gain": Real(1e-3, None, log=True, start=(0.1, 1)),
    "floor": Real(None, 0, start=(-1, 0)),
    "counts": Integer(0, [3, 9]),
    "bits": Binary(shape=3),
    "order": Permutation(4),
    "crew": Subset(["ann", "=bo", "cy", "di"], 2),
    "kind": Choice(["flat", "tree"]),
    "depth": Integer(1, 4, when={"kind": "tree"}),
    "leaves": Real(0, 1, step=0.25, shape=2, when={"depth": [3, 4]}),
}


def every_kind(w, gain, floor, counts, bits, order, crew, kind, **tree):
    assert w.shape == (2, 3) and ((w >= [0, 1, 2]) & (w <= [1, 1, 5])).all()
    assert gain >= 1e-3 and floor <= 0 and counts.dtype == bits.dtype == order.dtype == np.int64
    assert (counts <= [3, 9]).all() and sorted(order) == [0, 1, 2, 3]
    assert tuple(crew) in itertools.combinations(["ann", "=bo", "cy", "di"], 2)
    assert ("depth" in tree) == (kind == "tree") and ("leaves" in tree) == (
        tree.get("depth", 0) > 2
    )
    cost = sphere(w.ravel() - 1) + abs(np.log(gain)) + abs(floor + 2) + counts.sum() + bits.sum()
    return cost + order @ [0, 1, 2, 3] + ("=bo" not in crew) - np.sum(tree.get("leaves", 0))


def same(first, second):
    plain = [
        {k: v for k, v in r.to_dict().items() if k not in ("config", "preset")}
        for r in (first, second)
    ]
    for each in plain:
        each["message"] = re.sub(r" The resume checked[^.]*\.", "", each["message"])
    return plain[0] == plain[1]


@pytest.mark.parametrize(
    "options",
    [{"velocity": name} for name in RULES if name != "speed-constrained"]
    + [
        {"boundary": name, "velocity": {"speed_limit": 0.05 if name == "invisible" else None}}
        for name in BOUNDARIES
    ]
    + [{"preset": name} for name in ("adaptive", "canonical-plus", "cma-es", "random-search")],
    ids=str,
)
def test_every_strategy_gives_valid_values(options):
    size = {} if "preset" in options else {"particles": 10}
    result = psokit.minimize(every_kind, EVERY_KIND, max_evaluations=150, seed=1, **options, **size)
    assert result.fun == every_kind(**result.x)


OPTIONS = {"preset": "adaptive", "max_evaluations": 900, "seed": 1}


def test_they_combine_with_vectorizing_constraints_workers_ask_tell_and_a_resume():
    def by_rows(function):
        def batch(**columns):
            rows = zip(*columns.values(), strict=True)
            return [function(**dict(zip(columns, row, strict=True))) for row in rows]

        return batch

    def load(counts, depth=0, **others):
        return counts.sum() + depth

    options = OPTIONS | {"constraints": psokit.Constraint(load, lower=2)}
    result = psokit.minimize(every_kind, EVERY_KIND, **options)
    assert result.success and load(**result.x) >= 2
    assert same(drive(psokit.Optimizer(EVERY_KIND, **options), every_kind), result)
    batched = {"constraints": psokit.Constraint(by_rows(load), lower=2, name="load")}
    vectorized = psokit.minimize(
        by_rows(every_kind), EVERY_KIND, vectorized=True, **OPTIONS, **batched
    )
    assert same(vectorized, result)
    for pause in (30, 400, 9999):
        saved = {"checkpoint": "run.npz", "resume": True, "callback": lambda r, n=pause: r.nfev > n}
        resumed = psokit.minimize(
            every_kind, EVERY_KIND, workers=1 + (pause == 30), **options, **saved
        )
    assert same(resumed, result)
    assert same(
        psokit.Optimizer.load("run.npz", constraints=options["constraints"]).result(), result
    )


def test_they_come_back_from_x0_tables_files_and_configs():
    result = psokit.minimize(every_kind, EVERY_KIND, **OPTIONS | {"max_evaluations": 60})
    table = result.trials
    assert table["w"].shape == (60, 2, 3)
    assert [depth is None for depth in table["depth"]] == (table["kind"] == "flat").tolist()
    table.to_csv("trials.csv")
    for known in (table, table.to_pandas(), "trials.csv"):
        again = psokit.Optimizer(EVERY_KIND, known=known).result()
        assert "60 known points." in again.message
        assert again.to_dict()["x"] == result.to_dict()["x"]
    started = psokit.minimize(every_kind, EVERY_KIND, x0=result.x, max_evaluations=1)
    assert started.fun == approx(result.fun)
    config = json.loads(result.to_json())["config"]
    jsonschema.validate({"space": config["space"]}, config_schema(load_registry()))
    assert same(psokit.run(config | {"objective": result.config.objective}), result)


def test_the_command_line_runs_suggests_and_reports_them(cli):
    write(
        "plan.toml",
        """
        max_evaluations = 30
        seed = 1
        [objective]
        name = "command"
        arguments = [
            "{python}", "-Sc", "import sys; print(sum(map(int, ' '.join(sys.argv[2:]).split())))",
            "{extra}", "{n}", "{pair}", "{more}"
        ]
        [space]
        n = { type = "integer", low = 1, start = [1, 3], shape = 2 }
        pair = { type = "subset", items = [5, 1, 2], size = 2 }
        extra = { choices = [true, false] }
        more = { type = "integer", low = 1, high = 2, when = { extra = true } }
        """,
    )
    found = json.loads(cli("run", "plan.toml", "--json", "--out", "out").stdout)
    assert found["fun"] == sum(found["x"]["n"] + found["x"]["pair"]) + found["x"].get("more", 0)
    cli("report", "out")
    assert "2 of 3 items" in Path("out/report.html").read_text()

    header, *rows = cli("suggest", "plan.toml", "--out", "lab", "-n", 4).stdout.splitlines()
    write("done.csv", "\n".join([header, *(f"{row}{cost}" for cost, row in enumerate(rows))]))
    assert "Recorded 4 results" in cli("observe", "lab", "done.csv").stdout


def test_a_million_elements_cost_no_python_loop():
    calls = []

    def count(frame, event, argument):
        calls.append(event)

    space = {"w": Real(0, np.ones((1000, 1000))), "n": Integer(0, 3, shape=100_000)}
    options = {"particles": 2, "iterations": 1, "x0": {"w": 0.5, "n": 1}, "noisy": False}
    sys.setprofile(count)
    try:
        result = psokit.minimize(lambda w, n: w.sum() + n.sum(), space, backend="numpy", **options)
    finally:
        sys.setprofile(None)
    assert result.x["w"].shape == (1000, 1000) and len(calls) < 100_000


def test_one_variable_may_be_the_whole_space_and_a_fit_has_errors_in_its_shape():
    data = np.random.default_rng(1).normal(size=(9, 2, 2))
    options = {"residuals": True, "x0": np.zeros((2, 2)), **OPTIONS}
    result = psokit.minimize(lambda x: data - x, Real(None, None, shape=(2, 2)), **options)
    assert result.x == approx(data.mean(axis=0))
    assert result.stderr == approx(np.full((2, 2), np.sqrt(data.var(axis=0, ddof=1).mean() / 9)))


def test_scipys_constraints_get_the_elements_side_by_side():
    rule = optimize.LinearConstraint([[1, 2, 4]], 7, 7, keep_feasible=True)
    space = {"w": Real(0, 9, shape=2), "b": (0, 9)}
    result = psokit.minimize(lambda w, b: sphere(w) + b * b, space, constraints=rule, **OPTIONS)
    assert [*result.x["w"], result.x["b"]] == approx([1 / 3, 2 / 3, 4 / 3], abs=1e-6)


@pytest.mark.parametrize(
    "space",
    [
        [(0, None), (None, 0)],
        [(0, np.inf), (-np.inf, 0)],
        optimize.Bounds([0, -np.inf], [np.inf, 0]),
    ],
)
def test_an_open_range_keeps_its_other_end(space):
    def cost(x):
        return sphere(x - [250, 2])

    options = {"max_evaluations": 1000, "seed": 1}
    assert psokit.minimize(cost, space, x0=[1, -1], **options).x == approx([250, 0])
    method = psokit.integrations.scipy.pso
    found = optimize.minimize(cost, [1, -1], bounds=space, method=method, options=options)
    assert found.x == approx([250, 0])
    with pytest.raises(psokit.ConfigError, match=r"^space.0: .*start=.*x0"):
        psokit.minimize(cost, space)


@pytest.mark.parametrize(
    ("space", "count"),
    [
        ({"p": Permutation(4)}, 24),
        ({"p": Permutation(list("aabbb"))}, 10),
        ({"s": Subset(["a", "b", "c", "d", "e"], 2), "b": Binary(shape=2)}, 40),
        (
            {
                "c": Integer(1, 3, when={"b": 1}),
                "b": Binary(when={"a": ["x", "y"]}),
                "a": Choice(["x", "y", "z"]),
            },
            1 + 2 * (1 + 3),
        ),
    ],
)
@pytest.mark.parametrize("preset", ["adaptive", "canonical-plus"])
def test_only_what_the_objective_sees_makes_a_point_new(space, count, preset):
    seen = []
    options = {"preset": preset, "noisy": False, "max_evaluations": 99, "seed": 1}
    result = psokit.minimize(lambda **x: seen.append(repr(x)) or len(seen) % 7, space, **options)
    assert len(seen) == len(set(seen)) == count and f"the {count} points" in result.message


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ({"a": Binary(when={"b": 1}), "b": Binary(when={"a": 1})}, "cycle: . → . → ."),
        ({"kernel": Binary(), "a": Binary(when={"kernal": 1})}, "a.when: .*mean 'kernel'"),
        ({"k": Choice(["x", "y"]), "a": Binary(when={"k": "z"})}, "'z' is not among"),
        ({"k": (0, 1), "a": Binary(when={"k": 1})}, "not a choice"),
        ([Binary(), Binary(when={"0": 1})], "needs named variables"),
        ({"a": Real([0, 0], [1, 1, 1])}, "do not fit"),
        ({"a": Real(0, 1, shape=(10**6, 10**6))}, "over 200,000,000"),
        ({"a": Real(0, None, start=(-1, 1))}, "start must be a range within"),
        ({"a": Subset(3, 4)}, "size must be from 1 to 3"),
        ({"a": Permutation("abc")}, "items must be a list"),
    ],
)
def test_a_space_that_makes_no_sense_is_refused(space, cause):
    with pytest.raises(psokit.ConfigError, match=cause):
        psokit.Optimizer(space)


def test_a_conditional_parameter_needs_a_default_and_args_fill_the_rest():
    space = {"on": Binary(), "x": Real(0, 1, when={"on": 1})}
    with pytest.raises(psokit.ConfigError, match="x=None"):
        psokit.minimize(lambda on, x: x, space)
    result = psokit.minimize(lambda on, least, x=9: least + x, space, args=(2,), **OPTIONS)
    assert (result.x, result.fun) == ({"on": 1, "x": 0}, 2)


def test_adaptive_finds_the_tour_around_a_circle_and_the_best_subset():
    places = np.exp(2j * np.pi * np.random.default_rng(1).permutation(20) / 20)
    options = OPTIONS | {"max_evaluations": 5000, "vectorized": True}
    tour = psokit.minimize(
        lambda x: np.abs(places[x] - places[np.roll(x, 1, 1)]).sum(axis=1),
        Permutation(20),
        **options,
    )
    assert tour.fun == approx(40 * np.sin(np.pi / 20))
    by_default = psokit.minimize(
        tour.config.objective, Permutation(20), iterations=400, vectorized=True, seed=1
    )
    assert by_default.fun == approx(tour.fun) and by_default.nfev <= 40_100
    prices = np.random.default_rng(2).random(60)
    chosen = psokit.minimize(lambda x: prices[x].sum(axis=1), Subset(60, 4), **options)
    assert chosen.x.tolist() == sorted(prices.argsort()[:4])


def test_an_order_is_not_caught_by_an_equality_that_was_once_loose():
    first = psokit.Constraint(lambda x: x[:, 0], equals=7)
    options = {"preset": "adaptive", "max_evaluations": 1500, "vectorized": True}
    for seed in range(6):
        result = psokit.minimize(
            lambda x: x @ np.arange(10), Permutation(10), constraints=first, seed=seed, **options
        )
        assert result.x.tolist() == [7, 9, 8, 6, 5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize("preset", ["adaptive", "canonical-plus"])
def test_an_open_integer_goes_far_beyond_its_start(preset):
    options = {"preset": preset, "x0": [1], "max_evaluations": 150, "seed": 1}
    result = psokit.minimize(lambda x: abs(x[0] - 40), [Integer(0, None)], **options)
    assert (result.success, result.fun, result.nfev) == (True, 0, 150)


def test_equal_items_and_choices_are_one_value():
    assert psokit.Optimizer(Subset([5, 1, 5, 2], 2), x0=[1, 5]).ask()[0] == [1, 5]
    space = {"k": Choice(["a", "a", "b"]), "x": Binary(when={"k": "a"})}
    asked = psokit.Optimizer(space, preset="canonical", seed=1).ask()
    assert all(("x" in point) == (point["k"] == "a") for point in asked)


def test_a_category_that_is_good_only_when_tuned_is_not_passed_over():
    def cost(kind, x, y):
        return {"safe": 1 + 0.1 * x * x, "sharp": 4 * ((x - 0.5) ** 2 + y * y)}.get(kind, 3.0)

    space = {"kind": Choice(["safe", "sharp", "poor", "bad"]), "x": (-1, 1), "y": (-1, 1)}
    options = {"preset": "adaptive", "max_evaluations": 80}
    # Which seeds miss depends on the platform's rounding, so few seeds would measure luck.
    kinds = [psokit.minimize(cost, space, seed=seed, **options).x["kind"] for seed in range(100)]
    assert kinds.count("sharp") >= 90


def test_scikit_learns_list_of_dicts():
    from sklearn.datasets import load_iris
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    grids = [{"kernel": ["linear"], "C": [0.01, 1]}, {"kernel": ["poly"], "degree": [1, 2, 3]}]
    data = load_iris(return_X_y=True)
    ours = psokit.integrations.sklearn.SwarmSearchCV(SVC(), grids, random_state=1).fit(*data)
    theirs = GridSearchCV(SVC(), grids).fit(*data)
    assert ours.best_score_ == theirs.best_score_
    tried = [
        sorted(map(str, map(sorted, map(dict.items, s.cv_results_["params"]))))
        for s in (ours, theirs)
    ]
    assert tried[0] == tried[1]


def test_a_condition_may_list_numbers_that_its_integer_never_takes():
    widths = {f"width{i}": Integer(1, 9, when={"layers": range(i, 9)}) for i in range(1, 5)}
    for point in psokit.Optimizer({"layers": Integer(2, 4)} | widths, seed=1).ask():
        assert list(point) == ["layers", *list(widths)[: point["layers"]]]
    with pytest.raises(psokit.ConfigError, match="there is no value of 'layers'"):
        psokit.Optimizer({"layers": Integer(2, 4), "w": Real(0, 1, when={"layers": [5, 6]})})


@pytest.mark.parametrize(
    "space", [Real(0, 1, shape=10**8), Permutation(10**8), {"bits": Binary(shape=10**8)}]
)
def test_a_space_past_the_size_limit_is_refused_before_it_takes_memory(space):
    tracemalloc.start()
    with pytest.raises(psokit.ConfigError, match="100,000,000 variables is over the limit"):
        psokit.Optimizer(space)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**8
