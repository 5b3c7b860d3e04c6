"""`SwarmSampler` beside Optuna's TPE, on mixed problems of 100 trials.

    python tests/benchmarks/optuna_sampler.py tuning|kept-back|time

A made-up problem draws its optimum and its tables anew for each instance, so that no optimum
lies in the middle. Every sampler gets the same instances and seeds.
"""

import math
import sys
import time
import warnings
from functools import cache, partial
from itertools import pairwise

import numpy as np
import optuna
from optuna.samplers import TPESampler
from sklearn import datasets, ensemble, linear_model, metrics, neighbors, svm, tree
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from psokit.integrations.optuna import SwarmSampler

TRIALS, INSTANCES, SEEDS = 100, range(3), range(4)
SAMPLERS = {
    "swarm": SwarmSampler,
    "TPE": TPESampler,
    "TPE, grouped": partial(TPESampler, multivariate=True, group=True),
}


def numbers(trial, rng, kinds, prefix="x"):
    """Offsets from the optimum, as shares of each range: real, log, integer or stepped."""
    shares = []
    for index, kind in enumerate(kinds):
        name = f"{prefix}{index}"
        if kind == "r":
            shares.append(trial.suggest_float(name, -5, 5) / 10 + 0.5)
        elif kind == "l":
            shares.append(math.log10(trial.suggest_float(name, 1e-5, 1, log=True)) / 5 + 1)
        elif kind == "i":
            shares.append(trial.suggest_int(name, 0, 12) / 12)
        else:
            shares.append(trial.suggest_float(name, 0, 0.5, step=0.1) * 2)
    return np.array(shares) - rng.uniform(0.05, 0.95, len(kinds))


def labels(trial, sizes, prefix="c"):
    letters = "abcdefghijklmnop"
    return [
        letters.index(trial.suggest_categorical(f"{prefix}{index}", list(letters[:size])))
        for index, size in enumerate(sizes)
    ]


def effects(rng, chosen):
    return sum(rng.random(16)[label] for label in chosen)


def turned(rng, z):
    return np.linalg.qr(rng.standard_normal((len(z), len(z))))[0] @ z


def bowl(trial, rng, kinds, sizes):
    z = turned(rng, numbers(trial, rng, kinds))
    return np.geomspace(1, 20, len(z)) @ z**2 + effects(rng, labels(trial, sizes))


def rugged(trial, rng, kinds, sizes):
    z = 6 * numbers(trial, rng, kinds)
    return (z**2 + 2 - 2 * np.cos(2 * np.pi * z)).sum() + 5 * effects(rng, labels(trial, sizes))


def shifted(trial, rng, kinds, sizes):
    """Each category moves the optimum of the numbers."""
    z, chosen = numbers(trial, rng, kinds), labels(trial, sizes)
    z += sum(rng.normal(0, 0.12, (16, len(z)))[label] for label in chosen)
    return 4 * np.abs(z).sum() / len(z) + 0.5 * effects(rng, chosen)


def categories(trial, rng, kinds, sizes):
    """Neighbouring categories interact."""
    z, chosen = numbers(trial, rng, kinds), labels(trial, sizes)
    pairs = sum(rng.random((16, 16))[pair] for pair in pairwise(chosen))
    return effects(rng, chosen) + 0.4 * pairs + 2 * z @ z


def branches(trial, rng, kinds, sizes):
    """The first category chooses a model, which has variables of its own."""
    shared, (model, *others) = numbers(trial, rng, "l", "shared"), labels(trial, sizes)
    base = 0.4 * rng.random(16)[model] + 0.3 * effects(rng, others)
    own = rng.spawn(16)[model]
    z = numbers(trial, own, kinds[: 2 + model % 3], f"m{model}_")
    extra = 0.3 * effects(own, labels(trial, [3], f"m{model}_c")) if model % 2 else 0.1
    return base + extra + 2 * z @ z + shared @ shared


def network(trial, rng, kinds, sizes, noise=0.0):
    """Like a network's error: layers that come and go, plateaus, and a rate that diverges."""
    depth, z = trial.suggest_int("layers", 1, 4), numbers(trial, rng, kinds)
    widths = np.log2([trial.suggest_int(f"units{i}", 4, 256, log=True) for i in range(depth)])
    batch = math.log2(trial.suggest_categorical("batch", [16, 32, 64, 128, 256]))
    chosen = labels(trial, sizes)
    rate = z[0] + rng.normal(0, 0.1, 16)[chosen[0]] - 0.03 * (batch - 6)
    misfit = 8 * rate**2 + z[1:] ** 2 @ 0.5 ** np.arange(len(z) - 1) + 0.2 * effects(rng, chosen)
    misfit += 0.05 * (depth - rng.integers(1, 5)) ** 2 + 0.01 * (batch - rng.uniform(4, 8)) ** 2
    misfit += 0.03 * ((widths - rng.uniform(3, 8, 4)[:depth]) ** 2).mean()
    error = 0.9 if rate > 0.3 else 0.05 + 0.85 * math.tanh(0.5 * misfit)
    trial.set_user_attr("truth", error)
    return error + noise * np.random.default_rng([trial.number, int(1e9 * error)]).normal()


def valley(trial, rng, kinds, sizes):
    z = 4 * numbers(trial, rng, kinds) + 1
    height = (100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2).sum()
    return (1 + height) * (1 + effects(rng, labels(trial, sizes)))


def funnel(trial, rng, kinds, sizes):
    z = 20 * turned(rng, numbers(trial, rng, kinds))
    ackley = -20 * np.exp(-0.2 * np.sqrt((z**2).mean())) - np.exp(np.cos(2 * np.pi * z).mean())
    return ackley + 3 * effects(rng, labels(trial, sizes))


@cache
def split(name, instance):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return train_test_split(scale(x)[:600], y[:600], test_size=0.5, random_state=instance)


def loss(model, name, instance):
    x, x_test, y, y_test = split(name, instance)
    model.fit(x, y)
    if name == "diabetes":
        return metrics.root_mean_squared_error(y_test, model.predict(x_test))
    return metrics.log_loss(y_test, model.predict_proba(x_test))


def svr(trial, instance):
    kernel = trial.suggest_categorical("kernel", ["linear", "rbf", "poly", "sigmoid"])
    own = {"C": trial.suggest_float("C", 1e-2, 1e3, log=True)}
    own["epsilon"] = trial.suggest_float("epsilon", 0.1, 50, log=True)
    if kernel != "linear":
        own["gamma"] = trial.suggest_float("gamma", 1e-4, 1, log=True)
    if kernel == "poly":
        own["degree"] = trial.suggest_int("degree", 2, 4)
    if kernel in ("poly", "sigmoid"):
        own["coef0"] = trial.suggest_float("coef0", 0, 2)
    return loss(svm.SVR(kernel=kernel, max_iter=2000, **own), "diabetes", instance)


def one_tree(trial, instance):
    model = tree.DecisionTreeRegressor(
        splitter=trial.suggest_categorical("splitter", ["best", "random"]),
        criterion=trial.suggest_categorical("criterion", ["squared_error", "poisson"]),
        max_depth=trial.suggest_int("depth", 1, 12),
        min_samples_leaf=trial.suggest_int("leaf", 1, 50, log=True),
        max_features=trial.suggest_float("features", 0.1, 1),
        random_state=0,
    )
    return loss(model, "diabetes", instance)


def regressors(trial, instance):
    kind = trial.suggest_categorical("model", ["net", "neighbours", "kernel"])
    if kind == "net":
        alpha = trial.suggest_float("alpha", 1e-3, 100, log=True)
        model = linear_model.ElasticNet(alpha, l1_ratio=trial.suggest_float("l1", 0.01, 1))
    elif kind == "neighbours":
        model = neighbors.KNeighborsRegressor(
            trial.suggest_int("k", 1, 60, log=True),
            weights=trial.suggest_categorical("weights", ["uniform", "distance"]),
            p=trial.suggest_int("p", 1, 2),
        )
    else:
        model = KernelRidge(
            trial.suggest_float("ridge", 1e-4, 100, log=True),
            kernel=trial.suggest_categorical("kernel", ["rbf", "laplacian", "poly"]),
            gamma=trial.suggest_float("gamma", 1e-4, 1, log=True),
        )
    return loss(model, "diabetes", instance)


def boosting(trial, instance):
    model = ensemble.GradientBoostingClassifier(
        n_estimators=8,
        loss=trial.suggest_categorical("loss", ["log_loss", "exponential"]),
        learning_rate=trial.suggest_float("rate", 1e-2, 2, log=True),
        max_depth=trial.suggest_int("depth", 1, 5),
        min_samples_leaf=trial.suggest_int("leaf", 1, 60, log=True),
        subsample=trial.suggest_float("subsample", 0.3, 1),
        max_features=trial.suggest_categorical("features", ["sqrt", "log2", 2]),
        random_state=0,
    )
    return loss(model, "breast_cancer", instance)


def made_up(function, kinds, sizes, **options):
    def objective(trial, instance):
        rng = np.random.default_rng([instance, *kinds.encode(), *sizes])
        return float(function(trial, rng, kinds, sizes, **options))

    return objective


PROBLEMS = {
    "tuning": {
        "bowl": made_up(bowl, "rrlii", [4, 3]),
        "wide bowl": made_up(bowl, "rrrllliiss", [3, 3, 2, 2]),
        "rugged": made_up(rugged, "rrli", [4]),
        "shifted": made_up(shifted, "rrl", [5, 3]),
        "6 categories": made_up(categories, "r", [4, 4, 5, 3, 6, 4]),
        "9 categories": made_up(categories, "rl", [2, 2, 2, 2, 3, 3, 5, 8, 2]),
        "3 branches": made_up(branches, "rlir", [3, 3]),
        "5 branches": made_up(branches, "lris", [5]),
        "network": made_up(network, "lrs", [3, 3]),
        "noisy network": made_up(network, "llr", [4], noise=0.01),
        "SVR on diabetes": svr,
        "tree on diabetes": one_tree,
    },
    "kept-back": {
        "bowl": made_up(bowl, "rlliis", [5, 2]),
        "valley": made_up(valley, "rrli", [3, 4]),
        "funnel": made_up(funnel, "rrlis", [4, 2]),
        "rugged": made_up(rugged, "rlliis", [3, 3]),
        "shifted": made_up(shifted, "rlir", [4, 4, 2]),
        "7 categories": made_up(categories, "li", [3, 5, 4, 2, 6, 3, 3]),
        "only categories": made_up(categories, "", [5, 5, 4, 4, 3, 3]),
        "4 branches": made_up(branches, "rils", [4, 2, 3]),
        "network": made_up(network, "lslr", [4, 2]),
        "noisy network": made_up(network, "lri", [3, 2], noise=0.005),
        "regressors on diabetes": regressors,
        "boosting on breast cancer": boosting,
    },
}


def ends(sampler, problem):
    """The value that each run ends with, without its noise: a row for each instance."""
    table = np.empty((len(INSTANCES), len(SEEDS)))
    for instance, seed in np.ndindex(table.shape):
        study = optuna.create_study(sampler=sampler(seed=len(SEEDS) * instance + seed))
        study.optimize(partial(problem, instance=instance), n_trials=TRIALS)
        table[instance, seed] = study.best_trial.user_attrs.get("truth", study.best_value)
    return table


def wins(ours, theirs):
    """The chance that a run of ours ends lower on the same instance. A tie counts half."""
    return (np.sign(theirs[:, None] - ours[:, :, None]).mean() + 1) / 2


def quality(problems):
    rows = []
    print("| problem | TPE | TPE, grouped |")
    for name, problem in problems.items():
        ours, *peers = (ends(sampler, problem) for sampler in SAMPLERS.values())
        rows.append([wins(ours, peer) for peer in peers])
        print("| {} | {:.0%} | {:.0%} |".format(name, *rows[-1]), flush=True)
    print("| mean | {:.1%} | {:.1%} |".format(*np.mean(rows, axis=0)))
    print(f"Against the better TPE on each problem: {np.min(rows, axis=1).mean():.1%}")


def cpu_time():
    for trials in (100, 1000, 2000):
        seconds = []
        for sampler in (SwarmSampler, TPESampler):
            for count in (20, trials):  # the first run pays for the imports
                study, start = optuna.create_study(sampler=sampler(seed=1)), time.process_time()
                study.optimize(partial(PROBLEMS["tuning"]["bowl"], instance=0), n_trials=count)
            seconds.append(time.process_time() - start)
        print(f"{trials} trials: {seconds[0] / seconds[1]:.2f} of TPE's CPU time")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    cpu_time() if sys.argv[1] == "time" else quality(PROBLEMS[sys.argv[1]])
