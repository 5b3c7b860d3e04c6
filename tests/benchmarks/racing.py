"""`psokit.tune` beside Optuna's TPE, which gets twice the runs. See docs/benchmarks/racing.md."""

import argparse
import tempfile
import warnings

import numpy as np
import optuna

import psokit

RULE = {
    "particles": psokit.Integer(5, 100, log=True),
    "velocity.inertia": psokit.Real(0.1, 1),
    "velocity.cognitive": psokit.Real(0, 2.5),
    "velocity.social": psokit.Real(0, 2.5),
}
PARTS = {
    "topology": psokit.Choice(["gbest", "ring", "von-neumann", "random"]),
    "topology.radius": psokit.Integer(1, 5, when={"topology": "ring"}),
    "boundary": psokit.Choice(["bounce", "absorb", "reflect", "random"]),
    "velocity.draws": psokit.Choice(["particle", "coordinate"]),
    "velocity.speed_limit": psokit.Real(0.02, 1, log=True),
}
SPACES = {"numbers": RULE, "mixed": RULE | PARTS}


def bbob(functions, dimensions, instance):
    shared = {"name": "bbob", "dimensions": dimensions, "instance": instance}
    return [shared | {"function": function} for function in functions]


# The problems to tune on, those to test on, and a run's evaluations.
SPLITS = {
    "development": (bbob(range(1, 25, 2), 5, 1), bbob(range(2, 25, 2), 5, 1), 1000),
    "confirmation": (bbob(range(2, 25, 2), 10, 2), bbob(range(1, 25, 2), 10, 3), 2000),
}
TEST_SEEDS = range(1, 16)


def final_value(objective, budget, setting, seed):
    options = {"particles": setting.get("particles"), "boundary": setting.get("boundary")}
    options["topology"] = {"name": setting.get("topology", "gbest")}
    options["velocity"] = {}
    for path, value in setting.items():
        if "." in path:
            options[path.split(".")[0]][path.split(".")[1]] = value
    result = psokit.minimize(
        objective, preset="canonical", max_evaluations=budget, seed=seed, **options
    )
    return max(result.fun - result.config.objective.optimum(), 1e-8)


def by_racing(problems, budget, space, runs, seed):
    study = {"max_evaluations": budget, "seeds": 1, "algorithms": {"canonical": {}}}
    study["problems"] = [{"objective": objective} for objective in problems]
    study["test_problems"] = study["problems"][:1]  # this script has its own test
    with tempfile.TemporaryDirectory() as folder:
        tuning = psokit.tune(study | {"tune": {"runs": runs, "space": space, "seed": seed}}, folder)
    assert tuning.runs <= runs
    return tuning.setting


def by_tpe(problems, budget, space, runs, seed, repeats):
    """A trial runs each problem `repeats` times, and scores the mean logarithm of the errors.

    Each problem's logarithms are divided by their deviation over the first, random trials.
    """
    rng = np.random.default_rng(seed)
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True)
    study = optuna.create_study(sampler=sampler)

    def suggest(trial):
        setting = {}
        for path, variable in space.items():
            if any(setting[parent] != value for parent, value in (variable.when or {}).items()):
                continue
            if isinstance(variable, psokit.Choice):
                setting[path] = trial.suggest_categorical(path, variable.choices)
            else:
                is_whole = isinstance(variable, psokit.Integer)
                draw = trial.suggest_int if is_whole else trial.suggest_float
                setting[path] = draw(path, variable.low, variable.high, log=variable.log)
        return setting

    def log_errors(trial):
        setting, seeds = suggest(trial), rng.integers(100, 2**30, (len(problems), repeats)).tolist()
        errors = [
            [final_value(objective, budget, setting, each) for each in own]
            for objective, own in zip(problems, seeds, strict=True)
        ]
        return np.log(errors).mean(axis=1)

    first = [study.ask() for _ in range(10)]
    logs = np.array([*map(log_errors, first)])
    spread = logs.std(axis=0) + 0.1
    for trial, own in zip(first, logs, strict=True):
        study.tell(trial, (own / spread).mean())
    trials = runs // (len(problems) * repeats) - len(first)
    study.optimize(lambda trial: (log_errors(trial) / spread).mean(), n_trials=trials)
    return study.best_params


def share_won(ours, theirs):
    """Ties count half."""
    return np.mean((ours < theirs) + (ours == theirs) / 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="confirmation")
    parser.add_argument("--spaces", choices=SPACES, nargs="+", default=[*SPACES])
    parser.add_argument("--seeds", type=int, default=5, help="Tunings with each method.")
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--repeats", type=int, nargs="*", default=[3, 6], help="In a TPE trial.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    problems, unseen, budget = SPLITS[arguments.split]

    def tested(setting):
        return np.array([[final_value(o, budget, setting, s) for s in TEST_SEEDS] for o in unseen])

    untuned, seeds = tested({}), range(1, arguments.seeds + 1)
    print("| space | tuner | beats the untuned | its range | racing beats it |")
    print("| --- | --- | --- | --- | --- |")
    for name in arguments.spaces:
        task, runs = (problems, budget, SPACES[name]), arguments.runs
        found = {f"racing, {runs:,} runs": [by_racing(*task, runs, seed) for seed in seeds]}
        for repeats in arguments.repeats:
            label = f"TPE, {2 * runs:,} runs, {repeats * len(problems)} a trial"
            found[label] = [by_tpe(*task, 2 * runs, seed, repeats) for seed in seeds]
        errors = {label: [*map(tested, settings)] for label, settings in found.items()}
        ours = next(iter(errors.values()))
        for label, own in errors.items():
            shares = [np.mean(each < untuned) for each in own]
            duel = np.mean([share_won(one, other) for one in ours for other in own])
            print(
                f"| {name} | {label} | {np.mean(shares):.0%} | {min(shares):.0%} to "
                f"{max(shares):.0%} | {f'{duel:.0%}' * (own is not ours)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
