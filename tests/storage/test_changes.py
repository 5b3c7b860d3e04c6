"""A change that the checked points do not show must not leave an old optimum standing."""

import json
import logging
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from support import BOX, lines_in, outcome, sphere, write

import psokit

ALLOYS = "abcdef"
SPACE = {"n": psokit.Integer(1, 5), "alloy": psokit.Choice(list(ALLOYS))}
SAVED = {"checkpoint": "run.npz", "resume": True}
SOURCE = "PRICE = dict(zip('abcdef', ({})))\ndef f(n, alloy): return (n - 2) ** 2 + PRICE[alloy]"


def prices(last):
    """The alloy "e" is neither the best nor the worst, until it is free."""
    return dict(zip(ALLOYS, (1, 2, 3, 4, last, 20), strict=True))


def cost(n, alloy, price):
    return (n - 2) ** 2 + price[alloy]


def from_file(n, alloy, place):
    place = Path(place["files"][0] if isinstance(place, dict) else place)
    last = (place / "price.txt" if place.is_dir() else place).read_text()
    return cost(n, alloy, prices(int(last)))


def in_args(last):
    return {"objective": cost, "args": {"price": prices(last)}}


def in_a_file(form):
    def problem(last):
        write("data/price.txt", str(last))
        return {"objective": from_file} | form

    return problem


def in_a_closure(last):
    price = prices(last)
    return {"objective": lambda n, alloy: cost(n, alloy, price)}


def in_source(last):
    write("model.py", SOURCE.format(", ".join(map(str, prices(last).values()))))
    return {"objective": {"name": "python", "function": "model.py:f"}}


def in_a_file_that_the_code_names(last):
    write("price.txt", str(last))
    return {"objective": lambda n, alloy: from_file(n, alloy, "price.txt")}


class Shop:
    def __init__(self, last):
        self.calls, self.price = 0, prices(last)

    def __call__(self, n, alloy):
        self.calls += 1
        return cost(n, alloy, self.price)


class Guarded:
    def __init__(self, last):
        self._calls, self._lock, self._price = 0, threading.Lock(), prices(last)

    def cost(self, n, alloy):
        self._calls += 1
        return cost(n, alloy, self._price)


def in_an_object_with_a_lock_and_a_counter(last):
    return {"objective": lambda n, alloy, all: all[0].cost(n, alloy), "args": ([Guarded(last)],)}


def in_a_function_in_a_dict(last):
    models = {"all": [in_a_closure(last)["objective"]]}
    return {"objective": lambda n, alloy, models: models["all"][0](n, alloy), "args": (models,)}


def beside_a_log(last):
    def objective(n, alloy, place):
        with Path(place, "log.txt").open("a") as log:
            print(n, file=log)
        return from_file(n, alloy, place)

    write("case/price.txt", str(last))
    return {"objective": objective, "args": ("case",)}


def in_a_subfolder(last):
    write("data/all/cost.txt", str(last))
    return {"objective": lambda n, alloy: from_file(n, alloy, Path("data") / "all" / "cost.txt")}


def in_the_working_folder(last):
    write("cost.txt", str(last))
    objective = lambda n, alloy, *at: from_file(n, alloy, "{}/{}.txt".format(*at))  # noqa: E731
    return {"objective": objective, "args": (".", "cost")}


DATA = [
    in_args,
    in_a_file({"args": ("data/price.txt",)}),
    in_a_file({"args": ({"files": ["data/price.txt"]},)}),
    in_a_file({"args": ("data",)}),
    in_a_file({"paths": {"place": "data"}}),
    in_an_object_with_a_lock_and_a_counter,
    beside_a_log,
]
CODE = [in_a_closure, in_source, in_a_file_that_the_code_names, lambda k: {"objective": Shop(k)}]
CODE += [in_a_function_in_a_dict, in_a_subfolder]


def run(problem, **options):
    return psokit.minimize(space=SPACE, **{"seed": 1, "max_evaluations": 100} | options, **problem)


def run_with_blind_checks(problem):
    """A finished run in which no checked point has the alloy "e"."""
    for seed in range(20):
        Path("run.npz").unlink(missing_ok=True)
        first = run(problem(5), seed=seed, max_evaluations=50, **SAVED)
        Path("copy.npz").write_bytes(Path("run.npz").read_bytes())
        try:
            run(problem(0), seed=seed, max_evaluations=50, checkpoint="copy.npz", resume=True)
        except psokit.ConfigError as error:
            if "now gives" in str(error):
                continue
        assert first.fun == 1
        return seed
    raise AssertionError("every seed checks that alloy")


@pytest.mark.parametrize("problem", DATA)
def test_a_resume_refuses_other_data_and_its_way_forward_finds_the_new_optimum(problem):
    seed = run_with_blind_checks(problem)
    with pytest.raises(psokit.ConfigError, match=r"(args|file).* has changed.*known=.*verify"):
        run(problem(0), seed=seed, **SAVED)
    fresh = run(problem(0), known="run.npz")
    assert fresh.fun == 0 and "Only the known positions" in fresh.message


@pytest.mark.parametrize("problem", [*CODE, in_the_working_folder])
def test_after_an_edit_a_resume_says_so_and_finds_the_new_optimum(problem):
    seed = run_with_blind_checks(problem)
    for _ in range(2):
        result = run(problem(0), seed=seed, **SAVED)
        assert result.fun == 0 and "The code was edited after" in result.message


@pytest.mark.parametrize("problem", [*DATA[:3], *CODE])
@pytest.mark.parametrize("source", ["table", "checkpoint"])
def test_known_values_from_before_a_change_hide_no_new_optimum(problem, source):
    first = run(problem(5), **SAVED if source == "checkpoint" else {})
    assert run(problem(0), known=first.trials if source == "table" else "run.npz").fun == 0


def test_a_change_in_place_to_args_shows_in_a_table():
    problem = in_args(5)
    first = run(problem)
    problem["args"]["price"]["e"] = 0
    assert run(problem, known=first.trials).fun == 0


@pytest.mark.parametrize("problem", [*DATA, *CODE])
def test_a_study_repeats_its_runs_after_a_change(problem):
    for last, best in ((5, 1), (0, 0)):
        study = {"seeds": 2, "max_evaluations": 60, "algorithms": {"canonical-plus": {}}}
        psokit.compare(
            study | {"problems": [problem(last) | {"space": SPACE}]}, "out", report=False
        )
        assert [each["fun"] for each in psokit.load_results("out")] == [best] * 2


def test_what_the_objective_itself_changes_is_no_change():
    calls, shop = [], Shop(5)

    def noting(n, alloy, seen, log, scratch):
        seen.append(n)
        calls.append(n)
        with Path(log).open("a") as file:
            print(n, file=file)
        scratch.write_text("always the same")
        return shop(n, alloy)

    write("log.txt", "")
    problem = {"objective": noting, "args": ([], "log.txt"), "paths": {"scratch": write("s", "")}}
    run(problem, max_evaluations=12, **SAVED)
    time.sleep(0.02)  # files' times are coarse
    result = run(problem, **SAVED)
    assert "edited" not in result.message and "Every one of the 30" in result.message
    assert "checked the objective with 3 further calls" in result.message
    assert len(lines_in("log.txt")) == result.nfev + 3


def test_after_an_edit_every_point_of_a_front_is_checked():
    def problem(last):
        price = prices(last)
        both = lambda n, alloy: (cost(n, alloy, price), -ALLOYS.index(alloy))  # noqa: E731
        return {"objective": both, "objectives": 2}

    assert "e" in run(problem(5), **SAVED).front["alloy"]
    with pytest.raises(psokit.ConfigError, match=r"'e'.* and now gives"):
        run(problem(6), **SAVED)


def test_other_options_of_an_objective_are_refused_although_the_checks_agree():
    class Priced(psokit.Objective):
        vectorized = False
        last: int

        def cost(self, x):
            return cost(**x, price=prices(self.last))

    seed = run_with_blind_checks(lambda last: {"objective": Priced(last=last)})
    with pytest.raises(psokit.ConfigError, match="its options have changed"):
        run({"objective": Priced(last=0)}, seed=seed, **SAVED)


@pytest.mark.parametrize("form", ["table", "csv", "frame"])
def test_known_values_that_depend_on_a_dropped_variable_are_not_used(form):
    table = run(in_args(5), preset="canonical", particles=25, max_evaluations=25).trials
    table.to_csv("first.csv")
    known = {"table": table, "csv": "first.csv", "frame": table.to_pandas()}[form]
    options = {"space": {"n": SPACE["n"]}, "known": known, "max_evaluations": 20}
    result = psokit.minimize(lambda n: cost(n, "a", prices(5)), **options)
    assert "depend on 'alloy'" in result.message
    assert result.trials["fun"].tolist() == [(n - 2) ** 2 + 1 for n in result.trials["n"]]
    assert len(psokit.Optimizer(**options).result().trials) == 0


def test_a_sheet_of_unknown_origin_is_checked_at_more_than_its_best():
    rows = "".join(f"{x},{x * x}\n" for x in range(30))
    options = {"known": write("old.csv", f"x,fun\n{rows}"), "max_evaluations": 40}
    result = psokit.minimize(lambda x: 2 * x * x, {"x": (0, 30)}, **options)  # 0 at the best
    assert "Only the known positions" in result.message


@pytest.mark.parametrize("budget", [1, 2, 10, 40])
@pytest.mark.parametrize(("shift", "noise"), [(0, 0), (3, 0), (0, 1), (30, 1)])
def test_the_checks_of_known_values_count_in_the_budget(budget, shift, noise):
    rng, calls = np.random.default_rng(0), []
    first = psokit.minimize(lambda x: sphere(x) + noise * rng.normal(), BOX, iterations=0, seed=1)

    def objective(x):
        calls.append(x)
        return sphere(x) + shift + noise * rng.normal()

    known = first.trials.to_pandas()
    result = psokit.minimize(objective, BOX, known=known, max_evaluations=budget, seed=1)
    assert len(calls) == result.nfev == budget == (result.trials["id"] >= 0).sum()
    if shift or not noise or budget == 40:  # noise takes more checks than a small budget has
        assert ("Only the known positions" in result.message) == bool(shift)


def test_a_large_argument_is_not_read_by_a_run_with_no_checkpoint():
    vast = np.broadcast_to(1.0, (10**6, 10**6))
    options = {"max_evaluations": 20, "seed": 1}
    result = psokit.minimize(lambda x, data: data[0, 0] * sphere(x), BOX, args=(vast,), **options)
    assert outcome(result) == outcome(psokit.minimize(sphere, BOX, **options))


def test_a_resume_takes_arguments_as_its_run_left_them():
    def cached(x, cache, matrix):
        return cache.setdefault(x.tobytes(), matrix.sum() + sphere(x))

    options = {"args": ({}, sparse.csr_matrix(np.eye(2))), "seed": 1} | SAVED
    psokit.minimize(cached, BOX, max_evaluations=100, **options)
    assert "edited" not in psokit.minimize(cached, BOX, max_evaluations=200, **options).message
    options["args"][0]["other"] = 1
    with pytest.raises(psokit.ConfigError, match=r"args\.0 has changed"):
        psokit.minimize(cached, BOX, max_evaluations=300, **options)


def test_a_moved_project_and_a_loggers_file_are_no_change():
    def problem(folder):
        place = {"files": [str(Path(folder, "price.txt").absolute())], "log": "run.log"}
        return {"objective": from_file, "args": (place,)}

    write("here/price.txt", "5")
    with closing(logging.FileHandler("run.log")) as handler:
        (logger := logging.getLogger("model")).addHandler(handler)
        run(problem("here"), max_evaluations=12, **SAVED)
        Path("here").rename("there")
        logger.error("resuming")
        result = run(problem("there"), **SAVED)
        logger.removeHandler(handler)
    assert result.fun == 1 and "edited" not in result.message


def test_an_unchanged_folder_that_holds_a_log_or_the_run_is_no_change():
    for name, problem in (("log", beside_a_log), ("run", in_the_working_folder)):
        saved = {"checkpoint": f"{name}.npz", "resume": True}
        run(problem(5), max_evaluations=12, **saved)
        time.sleep(0.02)  # files' times are coarse
        assert "edited" not in run(problem(5), **saved).message


def test_a_file_that_a_programs_arguments_name_is_watched():
    data = write("price.txt", "5")
    arguments = [
        "{python}",
        "-S",
        "-c",
        "print(1)",
        f"--data={Path(data).absolute()}",
        "{n}{alloy}",
    ]
    problem = {"objective": {"name": "command", "arguments": arguments}}
    run(problem, max_evaluations=2, **SAVED)
    assert "edited" not in run(problem, max_evaluations=3, **SAVED).message
    write("price.txt", "0")
    assert "edited" in run(problem, max_evaluations=4, **SAVED).message


def test_a_comment_in_an_imported_module_repeats_no_run_of_a_study(cli):
    write("model.py", "import helper\ndef f(x): return helper.g(x)")
    problem = {"objective": {"name": "python", "function": "model.py:f"}, "space": {"x": [0, 1]}}
    study = {"seeds": 1, "max_evaluations": 5, "algorithms": {"canonical": {}}}
    write("study.json", json.dumps(study | {"problems": [problem]}))
    for text in ("def g(x): return x", "# a note\ndef g(x): return x"):
        write("helper.py", text)
        done = cli("compare", "study.json", "--out", "out")
    assert "; 0 to do" in done.stdout + done.stderr


def test_a_column_that_may_be_a_dropped_variable_spares_no_evaluation():
    rows = "".join(f"{n},{'a' if n == 1 else 'f'},{2 if n == 1 else 30}\n" for n in range(1, 6))
    options = {"known": write("old.csv", f"n,alloy,fun\n{rows}"), "max_evaluations": 19, "seed": 1}
    result = psokit.minimize(lambda n: cost(n, "a", prices(5)), {"n": SPACE["n"]}, **options)
    assert result.fun == 1 and "'alloy' may be a variable" in result.message
