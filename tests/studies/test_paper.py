"""From a study to what a paper prints."""

import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas
import pytest
from matplotlib.figure import Figure
from support import BOX, sphere, write

import psokit

SUITE = {"name": "cec", "year": 2022, "dimensions": 10}
ALGORITHMS = {"canonical": {"particles": 10}, "lone": {"particles": 1}, "constriction": {}}


class TowardsZero(psokit.VelocityRule):
    def velocity(self, swarm, neighbours, state, rng):
        best = swarm.best_position[neighbours.best(swarm)]
        return best * rng.uniform(0, 1.1, swarm.position.shape) - swarm.position


def rows_of(path):
    lines = [line for line in Path(path).read_text("utf-8").splitlines() if line.startswith("|")]
    return {cells[0]: cells[1:] for cells in (line[2:-2].split(" | ") for line in lines)}


def compare(problems, algorithms=ALGORITHMS, report=False, **options):
    study = {"seeds": 8, "max_evaluations": 400, "problems": problems, "algorithms": algorithms}
    return psokit.compare(study | options, "out", report=report)


def test_a_suite_is_one_entry_and_its_table_gives_errors():
    options = {"max_evaluations": None, "evaluations_per_variable": 30}
    comparison = compare([{"objective": SUITE}], **options)
    runs = pandas.DataFrame(psokit.load_results("out"))
    assert set(runs.nfev) == {300} and runs.problem.nunique() == 12
    optima = [300, 400, 600, 800, 900, 1800, 2000, 2200, 2300, 2400, 2600, 2700]
    table, marks = rows_of("out/table.md"), {"better": "+", "worse": "−", "baseline": ""}
    for number, (goal, cells) in enumerate(comparison.by_problem(), 1):
        errors = (runs[runs.problem == goal.label].fun - optima[number - 1]).groupby(runs.algorithm)
        for cell, text in zip(cells, table[f"F{number}"], strict=True):
            numbers = f"{errors.mean()[cell.algorithm]:.2e} ± {errors.std()[cell.algorithm]:.1e}"
            numbers = f"**{numbers}**" if cell.algorithm == errors.mean().idxmin() else numbers
            assert text == f"{numbers} {marks.get(cell.verdict, '≈')}".strip()
    losses = sum(cells[1].endswith("−") for cells in table.values())
    assert losses > 6 and table["wins/draws/losses"][1] == f"0/{12 - losses}/{losses}"
    ranks = runs.groupby(["problem", "algorithm"]).fun.median().unstack().rank(axis=1).mean()
    assert [text.strip("*") for text in table["mean rank"]] == [
        f"{ranks[name]:.2f}" for name in ALGORITHMS
    ]
    # Nemenyi's critical value for three algorithms is 2.344.
    assert comparison.critical_difference == pytest.approx(2.344 * (3 * 4 / 72) ** 0.5, rel=1e-3)
    title = psokit.plot.convergence(comparison, Figure().subplots(), problem="F3").get_title()
    assert "function=3" in title.replace("\n", "")
    method = Path("out/method.md").read_text("utf-8")
    for fact in (
        *("seeds 1 to 8", "300 evaluations", f"minionpy {version('minionpy')}", "CEC 2022"),
        *("velocity.inertia = 0.9", "velocity.cognitive = 2.05", "Clerc and Kennedy (2002)"),
    ):
        assert fact in method


def test_whole_suites_and_budgets_of_their_own():
    problems = [
        {"objective": {"name": "cec", "year": 2017}, "max_evaluations": 3},
        {"objective": {"name": "bbob", "function": "all", "dimensions": 2}, "label": "b"},
        {"objective": lambda x: x.sum(), "space": psokit.Real(0, 1, shape=(2, 3))},
    ]
    options = {"seeds": 1, "max_evaluations": None, "evaluations_per_variable": 2}
    compare(problems, {"canonical": {}}, **options)
    runs = psokit.load_results("out")
    assert [run["nfev"] for run in runs] == [3] * 29 + [4] * 24 + [12]
    assert [round(run["fun"] - run["error"], -2) for run in runs[:2]] == [100, 300]
    assert runs[-2]["problem"] == "b (function=24)"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"max_evaluations": None}, "max_evaluations: give the study or this problem a budget"),
        ({"evaluations_per_variable": 5}, "^max_evaluations: give either"),
        ({"shifted_twins": True}, "^shifted_twins: none of these"),
        ({"seeds": 50_000}, "1,800,000 runs"),
    ],
)
def test_a_bad_budget_or_twin_is_refused(changes, message):
    with pytest.raises(psokit.ConfigError, match=message):
        compare([{"objective": SUITE}], **changes)


def test_a_table_never_flatters_runs_that_have_no_answer_and_keeps_close_values_apart():
    near = psokit.Constraint(lambda x: x[0], lower=0)
    problems = [
        {"objective": sphere, "space": BOX, "constraints": [near], "label": "half", "optimum": 0},
        {"objective": lambda x: 300 - 1e-5 * sphere(x), "space": BOX, "direction": "maximize"},
        {"objective": lambda x: 1e-9, "space": BOX, "optimum": 0, "label": "solved"},
    ]
    compare(problems, {"canonical": {"particles": 10}, "lone": {"particles": 1}})
    table, runs = rows_of("out/table.md"), pandas.DataFrame(psokit.load_results("out"))
    lost = (~runs.feasible).sum()
    assert 0 < lost < 8 and f"({lost})" in table["half"][1] and "**" not in table["half"][1]
    best, other = table[r"\<lambda\> [value, maximised]"]
    assert best.startswith("**300.000") and other.startswith("299.999")
    assert table["solved"] == ["**0.00e+00 ± 0.0e+00**", "**0.00e+00 ± 0.0e+00** ≈"]


def test_shifted_twins_show_a_bias_to_the_centre():
    problems = [
        {"objective": sphere, "space": BOX, "optimum": 0, "vectorized": True},
        {"objective": {"name": "ackley", "dimensions": 3}},
    ]
    algorithms = {"constriction": {}, "biased": {"velocity": TowardsZero(), "particles": 20}}
    plain = compare(problems, algorithms)
    assert plain.mean_ranks["biased"] == 1 and "shifted_twins" in repr(plain)
    twins = compare(problems, algorithms, shifted_twins=True)
    assert [cell.verdict for cell in twins.cells[1::2]] == ["better", "worse"] * 2
    assert re.findall(r"(\w+) depends on where .* on (\d of \d)", repr(twins)) == [
        ("biased", "2 of 2")
    ]


def test_a_mild_bias_to_the_centre_is_named_too():
    class Shrink(psokit.Mutation):
        def mutate(self, swarm, state, rng):
            swarm.position[rng.random(swarm.particles) < 0.02] *= 0.6

    problems = [{"objective": {"name": "rastrigin", "dimensions": 30}}]
    algorithms = {"plain": {"particles": 10}, "biased": {"particles": 10, "mutations": [Shrink()]}}
    twins = compare(problems, algorithms, shifted_twins=True, seeds=15)
    assert 1 < twins.cells[-1].shift_ratio < 10 and "biased depends somewhat" in repr(twins)


def test_every_part_of_a_long_table_names_its_algorithms():
    algorithms = {name: {"particles": 2} for name in ("one", "two", "three", "four")}
    compare([{"objective": {"name": "cec", "year": 2017}}], algorithms, seeds=1, max_evaluations=2)
    parts = Path("out/table.tex").read_text().split(r"\end{tabular}")[:-1]
    assert len(parts) == 2 and all(f"{{{name}}}" in part for part in parts for name in algorithms)


def test_a_functions_twin_has_the_same_optimum_elsewhere():
    def cost(x, free, teeth):
        return x * x + free * free + abs(teeth - 3)

    space = {"x": (-1, 1), "free": psokit.Real(-1, 1, bounded=False), "teeth": psokit.Integer(1, 5)}
    twin = {"name": "shifted-python", "function": cost}
    result = psokit.minimize(twin, space, max_evaluations=1500, preset="constriction", seed=1)
    assert result.fun < 1e-4 and result.x["teeth"] == 3
    assert all(0.19 < abs(result.x[name]) < 0.61 for name in ("x", "free"))


def test_figures_fit_a_column_and_none_is_left_stale():
    problems = [{"objective": "himmelblau"}, {"objective": "levy", "max_evaluations": 200}]
    comparison = compare(problems, report=True)
    kinds = [
        f"{kind}-{name}"
        for kind in ("convergence", "distribution")
        for name in ("himmelblau", "levy")
    ]
    paths = sorted(Path("out/figures").glob("[a-z]*"))
    assert [path.stem for path in paths] == sorted([*kinds, "targets", "critical-difference"])
    for content in map(Path.read_bytes, paths):
        assert re.search(rb"MediaBox \[ 0 0 237.6 ", content)
        assert b"/Type3" not in content and b"/Subtype /Image" not in content
    compare(problems)  # with nothing new, and no report asked for
    assert all(path.exists() for path in [*paths, Path("out/report.html")])
    write("out/figures/convergence-mine.pdf", "")
    compare(problems[:1])
    assert [path.name for path in Path("out/figures").glob("[a-z]*")] == ["convergence-mine.pdf"]

    lines = psokit.plot.convergence(comparison, Figure().subplots(), problem="levy").lines
    assert [line.get_xydata()[-1].tolist() for line in lines] == [
        [200, pytest.approx(cell.median)] for cell in comparison.cells[3:]
    ]
    assert len({line.get_marker() for line in lines}) == 3
    reached = psokit.plot.targets(comparison, Figure().subplots()).lines[0].get_ydata()[-1]
    errors = [run["error"] for run in psokit.load_results("out") if run["algorithm"] == "canonical"]
    first = np.mean(np.array(errors)[:, None] <= np.logspace(2, -8, 51))
    assert reached == pytest.approx((first + comparison.cells[3].reached[-1]) / 2)
    for plot in (psokit.plot.diversity, psokit.plot.front, psokit.plot.parameters):
        with pytest.raises(psokit.ConfigError, match="one run"):
            plot(comparison)


def test_a_bar_joins_the_ranks_that_do_not_differ():
    comparison = compare([{"objective": "himmelblau"}], seeds=1)
    comparison.mean_ranks, comparison.critical_difference = {"a": 1.2, "b": 2.0, "c": 2.8}, 1.0

    def bars(friedman_p):
        comparison.friedman_p = friedman_p
        lines = psokit.plot.critical_difference(comparison, Figure().subplots()).lines
        return [np.round(line.get_xdata(), 1).tolist() for line in lines[:-3]]

    assert bars(0.01) == [[1.2, 2.0], [2.0, 2.8]]
    assert bars(0.2) == [[1.2, 2.8]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
@pytest.mark.parametrize("count", [3, 7])
def test_the_table_compiles_and_fits_a_page(count):
    names = [
        r"a_b & $\oops$ 100%",
        "[x] #1 ~^",
        *(f"swarm (particles={n})" for n in range(count - 2)),
    ]
    suite = {"objective": {"name": "cec", "year": 2014}, "label": "a suite with a very long name"}
    problems = [suite | {"grid": {"objective.dimensions": [10, 30]}}, {"objective": "quartic"}]
    compare(problems, {name: {"particles": 2} for name in names}, seeds=2, max_evaluations=2)
    write("paper.tex", r"\documentclass{article}\begin{document}\input{out/table}\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, capture_output=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
