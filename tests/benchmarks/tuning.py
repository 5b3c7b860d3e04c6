"""Tuning three of scikit-learn's models in 60 fits, beside Optuna's TPE.

    python tests/benchmarks/tuning.py

Each seed splits a data set in three: to fit on, to tune by, and to judge the tuned model on.
"""

import warnings
from functools import partial

import numpy as np
from sklearn import datasets, metrics
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import psokit
from psokit import Choice, Integer, Real

FITS, SEEDS = 60, range(12)


def error_rate(model, x, y):
    return 1 - model.score(x, y)


def root_mean_square(model, x, y):
    return metrics.root_mean_squared_error(y, model.predict(x))


def log_loss(model, x, y):
    return metrics.log_loss(y, model.predict_proba(x))


PROBLEMS = {
    "SVM on digits, error rate": (
        partial(SVC, max_iter=5000),
        datasets.load_digits,
        error_rate,
        {
            "kernel": Choice(["rbf", "poly", "sigmoid"]),
            "C": Real(1e-3, 1e4, log=True),
            "gamma": Real(1e-6, 10, log=True),
            "coef0": Real(0, 2),
        },
    ),
    "boosting on diabetes, root mean square": (
        partial(GradientBoostingRegressor, random_state=0),
        datasets.load_diabetes,
        root_mean_square,
        {
            "learning_rate": Real(1e-3, 1, log=True),
            "n_estimators": Integer(10, 150),
            "max_depth": Integer(1, 8),
            "min_samples_leaf": Integer(1, 40),
            "subsample": Real(0.3, 1),
        },
    ),
    "MLP on breast cancer, log loss": (
        partial(MLPClassifier, max_iter=60, random_state=0),
        datasets.load_breast_cancer,
        log_loss,
        {
            "activation": Choice(["relu", "tanh", "logistic"]),
            "hidden_layer_sizes": Integer(2, 100),
            "alpha": Real(1e-6, 100, log=True),
            "learning_rate_init": Real(1e-5, 1, log=True),
        },
    ),
}


def by_psokit(objective, space, seed):
    return psokit.minimize(objective, space, preset="adaptive", max_evaluations=FITS, seed=seed).x


def by_tpe(objective, space, seed):
    import optuna

    def drawn(trial, name, variable):
        if isinstance(variable, Choice):
            return trial.suggest_categorical(name, variable.choices)
        suggest = trial.suggest_int if isinstance(variable, Integer) else trial.suggest_float
        return suggest(name, variable.low, variable.high, log=variable.log)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True))
    study.optimize(lambda t: objective(**{k: drawn(t, k, v) for k, v in space.items()}), FITS)
    return study.best_params


def held_out(tune, problem, seed):
    make, load, loss, space = problem
    x, y = load(return_X_y=True)
    x = scale(x)
    taught, tuned, judged = np.array_split(np.random.default_rng(seed).permutation(len(x)), 3)

    def loss_on(rows, **parameters):
        return loss(make(**parameters).fit(x[taught], y[taught]), x[rows], y[rows])

    best = tune(partial(loss_on, tuned), space, seed)
    return loss_on(tuned, **best), loss_on(judged, **best)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, problem in PROBLEMS.items():
        own, tpe = (np.array([held_out(t, problem, s) for s in SEEDS]) for t in (by_psokit, by_tpe))
        error = (own - tpe)[:, 1].std(ddof=1) / np.sqrt(len(SEEDS))
        print(
            f"{name}: held out {own[:, 1].mean():.4g} against TPE's {tpe[:, 1].mean():.4g} "
            f"(± {error:.2g}); where tuned {own[:, 0].mean():.4g} against {tpe[:, 0].mean():.4g}",
            flush=True,
        )
