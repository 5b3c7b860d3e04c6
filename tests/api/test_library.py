"""The options of minimize and of ask/tell."""

import functools
import inspect
import math
import pickle
import pkgutil
import time

import numpy as np
import pandas
import pytest
from support import BOX, drive, outcome, sphere

import psokit


def test_keywords_are_the_config_keys():
    keys = set(psokit.Config.model_fields)
    for function in (psokit.minimize, psokit.maximize):
        parameters = inspect.signature(function).parameters
        assert set(parameters) == keys | {"misspelt"}
        for key in keys - {"objective"}:
            assert parameters[key].default == psokit.Config.model_fields[key].default
    assert set(inspect.signature(psokit.Optimizer).parameters) - {"misspelt"} < keys


def test_maximize_keeps_the_users_sign():
    result = psokit.maximize(lambda x: 3 - sphere(x), BOX, target=2.999, seed=1)
    assert 2.999 <= result.fun < 3
    assert result.history.fun[-3] < 2.999  # the last row confirms the one before
    assert (np.diff(result.history.fun) >= 0).all()


def test_stopping_rules():
    assert psokit.minimize(lambda x: 1.0, BOX, stall=7).nit == 7
    assert psokit.minimize(sphere, BOX, callback=lambda result: result.nit == 4).nfev == 500
    assert psokit.minimize(sphere, BOX, particles=1, max_evaluations=1500).nit == 1499
    slow = psokit.minimize(lambda x: time.sleep(0.06) or 1.0, BOX, max_seconds=0.05)
    assert (slow.nfev, slow.success) == (1, True)
    assert slow.config.iterations is None


def test_a_callbacks_results_are_snapshots():
    seen = []
    psokit.minimize(sphere, BOX, iterations=3, callback=seen.append)
    assert [len(result.history) for result in seen] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("space", "x0", "first"),
    [
        (BOX, [1, 2, 3], [[1, 2, 3]]),
        (BOX, np.eye(3), np.eye(3).tolist()),
        ({"a": (0, 1), "b": (0, 1)}, {"b": 1, "a": 0.5}, [{"a": 0.5, "b": 1}]),
        ({"a": (0, 1)}, [{"a": 0}, {"a": 1}], [{"a": 0}, {"a": 1}]),
        ({"a": (0, 9), "b": (0, 9)}, pandas.Series({"b": 9, "a": 1}), [{"a": 1, "b": 9}]),
        ({"a": (0, 9), "b": (0, 9)}, pandas.DataFrame({"b": [9], "a": [1]}), [{"a": 1, "b": 9}]),
    ],
)
def test_x0_is_evaluated_first(space, x0, first):
    points = psokit.Optimizer(space, x0=x0).ask()[: len(first)]
    assert (points if isinstance(points, list) else points.tolist()) == first


def wrapped(function):
    @functools.wraps(function)
    def wrapper(**values):
        return function(shift=2, **values)

    return wrapper


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    ("function", "args"),
    [
        (lambda a, b, shift: (a - shift) ** 2 + b * b, (2,)),
        (lambda shift, b, a: (a - shift) ** 2 + b * b, 2),
        (lambda b, *, a, shift: (a - shift) ** 2 + b * b, {"shift": 2}),
        (lambda b, scale=1, a=0: (a - 2 * scale) ** 2 + b * b, ()),
        (lambda *rest, **v: (v["a"] - rest[0]) ** 2 + v["b"] ** 2, [2]),
        (functools.partial(lambda shift, a, b: (a - shift) ** 2 + b * b, 2), ()),
        (np.errstate(all="ignore")(lambda a, b, shift: (a - shift) ** 2 + b * b), (2,)),
        (wrapped(lambda shift, a, b: (a - shift) ** 2 + b * b), ()),
    ],
)
def test_variables_and_args_reach_their_parameters(function, args, vectorized):
    space = {"a": (-5, 5), "b": (-5, 5)}
    result = psokit.minimize(function, space, args=args, vectorized=vectorized, target=1e-8, seed=1)
    assert result.x == pytest.approx({"a": 2, "b": 0}, abs=1e-3)


def test_args_follow_an_array():
    result = psokit.minimize(lambda x, c: sphere(x - c), BOX, args=np.arange(3), target=1e-8)
    assert result.x == pytest.approx([0, 1, 2], abs=1e-3)


def test_options_merge_into_the_presets_strategy_unless_another_is_named():
    def rule(velocity):
        options = {"preset": "decreasing-inertia", "velocity": velocity, "iterations": 0}
        return psokit.minimize(sphere, BOX, **options).config.velocity

    for merged in (rule({"social": 1}), rule({"name": "Inertia", "social": 1})):
        assert (merged.social, merged.cognitive, merged.speed_limit) == (1, 2, 0.2)
    assert rule("constriction").speed_limit is None


@pytest.mark.parametrize(("shape", "middle"), [("linear", 2.5), ("exponential", 2.0)])
def test_a_schedule_follows_the_budget(shape, middle):
    seen = []

    class Listening(psokit.VelocityRule):
        value: psokit.Coefficient

        def velocity(self, swarm, neighbours, state, rng):
            seen.append(swarm.now(self.value))
            return swarm.velocity

    rule = Listening(value={"start": 4, "end": 1, "shape": shape})
    psokit.minimize(sphere, BOX, velocity=rule, iterations=4)
    assert seen[::2] == [4, middle]


def test_a_subclass_that_writes_velocity_is_used():
    from psokit_default import Inertia

    class Same(Inertia):
        def velocity(self, *arguments):
            return super().velocity(*arguments)

    class Mixin:
        def velocity(self, swarm, *rest):
            return 0 * swarm.velocity

    class Still(Mixin, Inertia):
        pass

    def run(velocity):
        return psokit.minimize(sphere, BOX, velocity=velocity, seed=1, iterations=20)

    assert outcome(run(Same(speed_limit=0.1))) == outcome(run({"speed_limit": 0.1}))
    assert len(set(run(Still()).history.fun)) == 1


def test_a_swarm_that_stays_outside_ends_and_says_so():
    options = {"boundary": "invisible", "initializer": {"velocity": "uniform"}, "seed": 1}
    result = psokit.minimize(sphere, BOX, velocity={"inertia": 3}, max_evaluations=10**6, **options)
    assert not result.success
    assert "outside the bounds" in result.message


def test_a_result_is_short_and_can_be_pickled():
    result = psokit.minimize(sphere, [(-1, 1)] * 500, iterations=2, record_positions=True)
    assert len(repr(result)) < 600
    assert [frame.shape for frame in result.history.positions] == [(100, 500)] * 3
    assert outcome(pickle.loads(pickle.dumps(result))) == outcome(result)


def test_progress_goes_to_standard_error(capsys):
    psokit.minimize(sphere, BOX, iterations=3, progress=True)
    captured = capsys.readouterr()
    assert not captured.out
    assert "400 evaluations" in captured.err


def test_ask_and_tell_keep_their_order_and_survive_a_bad_tell():
    optimizer = psokit.Optimizer(BOX, iterations=2, seed=1)
    with pytest.raises(psokit.PsokitError, match="call ask first"):
        optimizer.tell([1.0])
    points = optimizer.ask()
    with pytest.raises(psokit.ConfigError, match="each of 100 points"):
        optimizer.tell([1.0])
    assert np.array_equal(optimizer.ask(), points)
    optimizer.tell(map(sphere, points))
    expected = psokit.minimize(sphere, BOX, iterations=2, seed=1)
    assert outcome(drive(optimizer, sphere)) == outcome(expected)
    with pytest.raises(psokit.PsokitError, match="done"):
        optimizer.ask()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"a": (2, 1)}}, r"^space.a: low \(2.0\) is greater than high"),
        ({"space": [(0, 1), (-1e308, 1e308)]}, "^space.1: .*overflows"),
        ({"space": [(0, math.inf)]}, "^space.0: its range is open.*start=.*x0"),
        ({"space": (-5, 5)}, "^space.0: each variable is a range"),
        ({"space": (np.array([0, 2]), np.array([5, 10]))}, r"^space: .*zip\(lows, highs\)"),
        ({"space": [-np.ones(2), np.ones(2)]}, r"^space: .*zip\(lows, highs\)"),
        ({"space": ([-1] * 3, [1] * 3)}, r"^space: .*zip\(lows, highs\)"),
        ({"objective": "sphere", "paths": {"data": "x.csv"}}, "^paths: .*takes options"),
        ({"space": []}, "^space: there are no variables"),
        ({"space": None}, "^space: this option is required"),
        ({"space": {"y": (0, 1)}}, "takes no argument 'y'"),
        ({"objective": lambda a, b: 0}, "missing a required argument: 'b'"),
        ({"velocity": {"inertia": math.nan}}, "^velocity.inertia: should be a finite number"),
        ({"velocity": {"inertia": "nan"}}, "^velocity.inertia: should be a finite number"),
        ({"velocity": {"inertia": True}}, "^velocity.inertia: expected a number"),
        ({"velocity": {"inertia": {"start": 1}}}, "^velocity.inertia.end: .*required"),
        ({"velocity": {"inertai": 1}}, "^velocity.inertai: .*Did you mean 'inertia'"),
        ({"velocity": {"speed_limit": -1}}, "^velocity.speed_limit: .*greater than 0"),
        ({"partciles": 5}, "^partciles: .*Did you mean 'particles'"),
        ({"particles": True}, "^particles: expected a number"),
        ({"particles": 2.5}, "^particles: should be a valid integer"),
        ({"particles": 10**8}, "^particles: .*over the limit"),
        ({"topology": "rign"}, "^topology: .*Did you mean 'ring'"),
        ({"topology": psokit.Topology}, "^topology: expected a name"),
        ({"preset": "adaptiv"}, "^preset: .*Did you mean 'adaptive'"),
        ({"backend": "numbah"}, "^backend: .*Did you mean 'numba'"),
        ({"polish": {"shar": 0.1}}, "^polish.shar: .*Did you mean 'share'"),
        ({"x0": [0, 0, 6]}, "^x0.2: 6 is outside the bounds"),
        ({"x0": [0, 0]}, "^x0: expected 3 values"),
        ({"x0": np.zeros((3, 3)), "particles": 2}, "^x0: 3 points are too many"),
        ({"preset": "tvac", "max_seconds": 1}, "^velocity: .*needs iterations or max_evaluations"),
        ({"resume": True}, "^resume: there is no checkpoint"),
        ({"workers": 0}, "^workers: should be -1, or 1 or more"),
    ],
)
def test_bad_input_names_the_key_and_the_cause(options, message):
    with pytest.raises(psokit.ConfigError, match=message):
        psokit.minimize(**{"objective": lambda x: 0.0, "space": BOX} | options)


@pytest.mark.parametrize(
    ("function", "vectorized", "message"),
    [
        (lambda x: None, False, "got None: is a `return` missing"),
        (lambda x: 1j, False, "expected real numbers"),
        (lambda x: "1.5", False, "expected real numbers"),
        (lambda x: x, False, "expected one number"),
        (lambda x: x.sum(), True, "got one number"),
        (lambda x: x.sum(axis=0), True, r"got shape \(3,\)"),
        (lambda x: sphere(x) + 0j, True, "expected real numbers"),
        (lambda x: [None] * len(x), True, "expected real numbers"),
    ],
)
def test_a_bad_cost_is_refused(function, vectorized, message):
    with pytest.raises(psokit.ObjectiveError, match=message):
        psokit.minimize(function, BOX, vectorized=vectorized)


@pytest.mark.parametrize("options", [{"on_error": "skip"}, {"retries": 1}])
def test_a_wrong_shape_is_never_halved_until_it_fits(options):
    with pytest.raises(psokit.ObjectiveError, match="got shape"):
        psokit.minimize(lambda x: x.sum(axis=0), BOX, vectorized=True, **options)


def test_a_failing_callback_keeps_the_result():
    with pytest.raises(psokit.ObjectiveError, match="callback failed") as error:
        psokit.minimize(sphere, BOX, callback=lambda result: 0 / (result.nit - 2))
    assert error.value.result.nfev == 300


def test_numbers_as_people_have_them():
    result = psokit.minimize(sphere, np.array(BOX), particles=np.int64(5), max_evaluations=1e2)
    assert result.nfev == 100
    masked = psokit.minimize(lambda x: np.ma.sqrt(x[:, 0] - 1) + 5, BOX, vectorized=True, seed=1)
    assert masked.x[0] == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"on_error": "skip"}, {"workers": 2, "particles": 20}])
def test_a_function_of_one_point_is_not_taken_for_a_batch_when_that_is_square(options):
    options = {"particles": 10, "vectorized": True, "iterations": 3} | options
    with pytest.raises(psokit.ObjectiveError, match="a cost for each of"):
        psokit.minimize(lambda x: (x[0] - 1) ** 2, [(-5, 5)] * 10, **options)


def test_a_true_batch_function_is_unaffected_by_a_square_batch():
    options = {"particles": 3, "iterations": 9, "seed": 1}
    batched = psokit.minimize(sphere, BOX, vectorized=True, **options)
    assert outcome(batched) == outcome(psokit.minimize(sphere, BOX, **options))
    first = psokit.Constraint(lambda x: x[0], upper=0)
    optimizer = psokit.Optimizer(BOX, constraints=first, vectorized=True, **options)
    with pytest.raises(psokit.ObjectiveError, match="constraint 0"):
        optimizer.tell(sphere(optimizer.ask()))


def test_tell_follows_the_index_of_a_sorted_series():
    optimizer = psokit.Optimizer(BOX, particles=9)
    costs = pandas.Series(sphere(optimizer.ask()))
    with pytest.raises(psokit.ConfigError, match="index is out of order"):
        optimizer.tell(costs.set_axis(list("abcdefghi"))[::-1])
    optimizer.tell(costs.sort_values(ascending=False))
    assert sphere(optimizer.result().x) == optimizer.result().fun == costs.min()


class Tensor:
    """As one that needs gradients, is bfloat16 or is on a device."""

    def __init__(self, values):
        self.values = np.array(values)

    def __array__(self, *_, **__):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad")

    def tolist(self):
        return self.values.tolist()


class Quantity:
    def __init__(self, value):
        self.value = value

    def __float__(self):
        return float(self.value)


@pytest.mark.parametrize(
    ("wrap", "vectorized"),
    [(Tensor, False), (Quantity, False), (Tensor, True), (lambda v: list(map(Tensor, v)), True)],
)
def test_costs_and_constraints_may_be_tensors(wrap, vectorized):
    def run(wrap):
        return psokit.minimize(
            lambda x: psokit.Outcome(wrap(sphere(x)), [wrap(x[..., 0])]),
            BOX,
            constraints=psokit.Constraint(lambda x: wrap(x[..., 1]), lower=1),
            vectorized=vectorized,
            iterations=3,
            seed=1,
        )

    assert outcome(run(wrap)) == outcome(run(np.array))
    assert psokit.minimize(
        lambda x: wrap(sphere(x)), BOX, vectorized=vectorized, iterations=0
    ).success


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ({"inertia": 0.5}, "inertia: this belongs inside `velocity`, as in velocity={'name': 'in"),
        ({"c1": 1.5}, "velocity={'name': 'inertia', 'cognitive': 1.5}"),
        ({"restitution": 0.0}, "inside `boundary`"),
        ({"n_trials": 50}, "Did you mean 'max_evaluations'?"),
        ({"zebra": 1}, "unknown option. `help(psokit.minimize)` lists the options."),
    ],
)
def test_a_misplaced_option_is_told_where_it_belongs(option, advice):
    with pytest.raises(psokit.ConfigError) as error:
        psokit.minimize(sphere, BOX, **option)
    assert advice in str(error.value) and len(str(error.value)) < 200


def test_a_notebook_shows_results_tables_and_animations_with_text_as_text():
    def objective(**x):
        return psokit.Outcome(x["<a>"] ** 2, info={"note": "<script>"})

    options = {"iterations": 3, "particles": 5, "record_positions": True, "seed": 1}
    result = psokit.minimize(objective, {"<a>": (-1, 1), "b": (0, 1)}, **options)
    shown = [result, result.trials, psokit.plot.animate(result, frames=2, grid=0)]
    summary, table, animation = (each._repr_html_() for each in shown)
    assert repr(result.fun) in summary and "&lt;a&gt;" in summary
    assert table.count("<tr>") == 12 and "20 rows" in table and "<script>" not in table
    assert "data:image/gif;base64,R0lGOD" in animation


@pytest.mark.parametrize("wrap", ["functools.cache", "numba.njit", "numpy.vectorize"])
def test_named_variables_and_args_reach_a_function_that_is_wrapped_in_c(wrap):
    def cost(a, centre, b):
        return (a - centre) ** 2 + (b + centre) ** 2

    space = {"b": (-5, 5), "a": (-5, 5)}
    result = psokit.minimize(
        pkgutil.resolve_name(wrap)(cost), space, args=(2.0,), max_evaluations=500, seed=1
    )
    assert result.x == pytest.approx({"a": 2, "b": -2}, abs=1e-3)


def test_a_table_prints_its_first_and_last_rows():
    table = psokit.Table({"a": np.arange(12) / 3, "name": np.array(["x\ny"] * 12, dtype=object)})
    lines = [line.split() for line in str(table).splitlines()]
    assert lines[:3] == [["a", "name"], ["0", "x", "y"], ["0.333333", "x", "y"]]
    assert len(lines) == 13 and lines[-2][0] == "3.66667"
    assert lines[-1] == ["12", "rows,", "2", "columns"]
