"""`chain`, `islands`, a stranger's wrapper, and the default's hand-over."""

import json
import math
from collections import Counter
from itertools import groupby

import numpy as np
import pytest
from support import drive, write

import psokit

BOX = [(-5, 5)] * 4
SWARM = {"particles": 10}
CHAIN = {"name": "chain", "members": [SWARM, "adaptive", "differential-evolution"]}
ISLANDS = {
    "name": "islands",
    "members": [SWARM, {"searcher": CHAIN}, "random-search"],
    "interval": 2,
}


def valley(x):
    return float((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


def mixed(x):
    return valley(np.array(x[:2], dtype=float)) + abs(x[2] - 3) + (x[3] != "b")


def run(searcher, objective=valley, space=BOX, **options):
    options = {"max_evaluations": 600, "seed": 1, "searcher": searcher} | options
    return psokit.minimize(objective, space, **options)


def story(result):
    return [result.trials[key].tolist() for key in ("id", "member", "fun")], result.nit


def turns(result):
    return [(name, len([*rows])) for name, rows in groupby(result.trials["member"])]


def test_a_chain_gives_each_its_share_and_the_first_flies_as_it_would_alone():
    members = [SWARM, "random-search", SWARM]
    result = run({"name": "chain", "members": members, "shares": [1, 2, 3]})
    assert turns(result) == [("swarm", 100), ("random-search", 200), ("swarm 2", 300)]
    alone = run(None, preset="canonical", **SWARM)
    assert result.trials["fun"][:100].tolist() == alone.trials["fun"][:100].tolist()


def test_a_later_member_starts_from_the_best_and_gets_what_the_earlier_left():
    members = [{"particles": 5, "stall": 2}, {"searcher": "local-search"}]
    result = run({"name": "chain", "members": members}, max_evaluations=4000)
    (_, first), _ = turns(result)
    table = result.trials
    best = table["fun"][:first].argmin()
    assert first < 500 and table["x0"][first] == pytest.approx(table["x0"][best], abs=1e-3)


def test_a_chain_shares_iterations_where_those_are_the_limit():
    result = run({"name": "chain", "members": [SWARM, SWARM]}, max_evaluations=None, iterations=19)
    assert result.nit == 19 and [name for name, _ in turns(result)] == ["swarm", "swarm 2"]
    assert turns(result)[0] == ("swarm", 100)


def test_islands_get_equal_evaluations_whatever_their_sizes():
    result = run({"name": "islands", "members": [{"particles": 5}, {"particles": 30}]})
    assert Counter(result.trials["member"]) == {"swarm": 300, "swarm 2": 300}


def test_migration_brings_a_weak_island_to_the_best():
    def weak_best(interval):
        members = ["differential-evolution", {"particles": 2, "velocity": "constriction"}]
        islands = {"name": "islands", "members": members, "interval": interval}
        table = run(islands, lambda x: float(x @ x), max_evaluations=6000).trials
        return table["fun"][table["member"] == "swarm"].min()

    assert weak_best(2) < 1e-3 * weak_best(10**6)


@pytest.mark.parametrize("searcher", [CHAIN, ISLANDS], ids=["chain", "islands"])
class TestWithOtherFeatures:
    def test_its_config_loads_back_and_workers_change_nothing(self, searcher):
        result = run(searcher)
        config = json.loads(json.dumps(result.config.to_dict() | {"objective": None}))
        config["objective"] = result.config.objective
        assert story(psokit.run(config)) == story(psokit.run(config | {"workers": 2}))
        assert story(psokit.run(config)) == story(result)

    def test_constraints_and_mixed_variables(self, searcher):
        space = [(-2, 2), (-2, 2), psokit.Integer(0, 6), psokit.Choice(["a", "b"])]
        limit = psokit.Constraint(lambda x: x[0], upper=0.5)
        result = run(searcher, mixed, space, constraints=limit, max_evaluations=6000)
        assert result.feasible and result.fun == pytest.approx(0.25, abs=0.02)

    def test_noise_is_found_and_averaged(self, searcher):
        rng = np.random.default_rng(0)
        result = run(searcher, lambda x: x @ x + rng.normal())
        assert abs(result.fun - result.x @ result.x) < 4 * result.fun_error

    def test_results_out_of_order_and_a_resume_at_every_step(self, searcher):
        def by_hand(reloads):
            optimizer = psokit.Optimizer(BOX, searcher=searcher, max_evaluations=150, seed=2)
            while optimizer.suggest(7) or optimizer.pending:
                if reloads:
                    optimizer.save("run.npz")
                    optimizer = psokit.Optimizer.load("run.npz")
                for each in optimizer.pending[::-2]:
                    optimizer.observe(each.id, valley(each.x))
            return optimizer.result()

        whole = by_hand(False)
        assert whole.nfev == 150 and story(by_hand(True)) == story(whole)

    def test_ask_and_tell_make_the_same_run(self, searcher):
        optimizer = psokit.Optimizer(BOX, searcher=searcher, max_evaluations=600, seed=1)
        assert story(drive(optimizer, valley)) == story(run(searcher))

    def test_a_study_takes_it(self, searcher):
        problems = [{"objective": {"name": "sphere", "dimensions": 2}}]
        study = {"seeds": 1, "max_evaluations": 200, "problems": problems}
        psokit.compare(
            study | {"algorithms": {"both": {"searcher": searcher}}}, "out", report=False
        )
        assert [row["nfev"] for row in psokit.load_results("out")] == [200]


@pytest.mark.parametrize(
    ("searcher", "message"),
    [
        ({"name": "chain", "members": [SWARM, "adaptve"]}, r"members\.1.*adaptive"),
        ({"name": "chain", "members": [SWARM], "shares": [1, 2]}, "2 numbers for 1 member"),
        ({"name": "islands", "members": [{"seed": 3}]}, "seed"),
    ],
)
def test_a_mistake_in_a_member_is_named(searcher, message):
    with pytest.raises(psokit.ConfigError, match=message):
        run(searcher)


def test_a_config_file_names_members(cli):
    members = '["canonical", { particles = 5, topology = "ring" }]'
    write("run.toml", f'objective = "sphere"\nsearcher = {{ name = "chain", members = {members} }}')
    assert "nfev: 400" in cli("run", "run.toml", "--set", "max_evaluations=400").stdout


class Cheat(psokit.Searcher):
    algorithm: psokit.Algorithm = psokit.Algorithm(particles=5)

    def open(self, task, rng):
        task.now.evaluations = 0


class Outside(psokit.Searcher):
    algorithm: psokit.Algorithm = psokit.Algorithm(particles=5)

    def open(self, task, rng):
        class Shifting(psokit.Search):
            def ask(self, room):
                return task.as_trials(self.inner.ask(math.inf).position + 100)

        return Shifting(task, rng, self.algorithm.open(task, rng))


@pytest.mark.parametrize(("wrapper", "why"), [(Cheat, "only be read"), (Outside, "the bounds")])
def test_a_wrapper_can_break_neither_the_counts_nor_the_bounds(wrapper, why):
    with pytest.raises(psokit.PluginError, match=why):
        run(wrapper())


def test_the_default_is_the_textbook_swarm_step_for_step_and_then_adaptive():
    result, textbook = (
        run(None, max_evaluations=4000),
        run(None, preset="canonical", iterations=9, max_evaluations=None),
    )
    table = result.trials
    own = table["fun"][table["member"] == "canonical/swarm"]
    assert own.tolist() == textbook.trials["fun"].tolist()
    assert (result.preset, textbook.preset) == ("canonical-plus", "canonical")
    assert "adaptive/swarm" in table["member"] and result.fun < 1e-9
    assert run(None, topology="ring").preset is None


def test_the_hand_over_pays_on_a_narrow_valley_with_steps():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 8))).Q * np.logspace(0, 2, 8)

    def cost(x):
        return np.abs((x - 1) @ turn).max(axis=1)

    options = {"vectorized": True, "max_evaluations": 8000, "preset": "canonical-plus"}

    def score(**more):
        runs = (
            run(None, lambda x: cost(x).round(4), BOX * 2, seed=k, **options | more)
            for k in range(3)
        )
        return sum(each.fun for each in runs)

    assert score() < 0.1 * score(opening=False)


def test_a_member_that_has_converged_on_a_grid_still_hands_over():
    result = run(
        None, lambda x: abs(x - 7).sum(), [psokit.Integer(0, 30)] * 3, max_evaluations=8000
    )
    assert "adaptive/swarm" in result.trials["member"]


@pytest.mark.parametrize("searcher", [None, CHAIN, ISLANDS], ids=["default", "chain", "islands"])
def test_every_starting_point_is_evaluated(searcher):
    x0 = np.linspace([-4] * 4, [1] * 4, 30)
    assert run(searcher, x0=x0, max_evaluations=100).fun == 0


@pytest.mark.parametrize(
    "options",
    [
        {"searcher": None},
        {"searcher": None, "opening": "random-search"},
        {"searcher": {"name": "islands", "members": ["adaptive", {"stall": 2}]}},
    ],
)
def test_iterations_stay_a_limit(options):
    assert run(max_evaluations=20_000, iterations=7, **options).nit == 7


@pytest.mark.parametrize("place", ["opening", "polish"])
def test_as_an_opening_or_a_polish_a_chain_divides_its_reserve(place):
    chain = {"name": "chain", "members": ["random-search", "differential-evolution"]}
    members = run(None, **SWARM, **{place: chain}, max_evaluations=2000).trials["member"]
    counts = Counter(name.removeprefix("polish/") for name in members)
    assert counts["random-search"] == counts["differential-evolution"] == 100


class Gloomy(psokit.Searcher):
    algorithm: psokit.Algorithm = psokit.Algorithm(particles=10)

    def open(self, task, rng):
        class Worst(psokit.Search):
            answer = None

            def tell(self, trials):
                self.answer = self.answer or trials[trials.order[-1:]]
                super().tell(trials)

        return Worst(task, rng, self.algorithm.open(task, rng))


def test_a_wrappers_answer_must_itself_meet_the_target_and_be_saved():
    result = run(Gloomy(), target=1e3)
    assert result.fun > 1e3 > result.trials["fun"].min() and result.nfev == 600
    with pytest.raises(psokit.PluginError, match="keeps"):
        psokit.testing.check_strategy(Gloomy)


def test_polish_false_holds_for_the_default_too():
    members = run(None, preset="canonical-plus", polish=False).trials["member"]
    assert not [name for name in members if "polish" in name]
