"""Hyperparameter search for scikit-learn."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from psokit.api.optimizer import Optimizer
from psokit.errors import ConfigError, import_extra
from psokit.options.base import explained
from psokit.problem.variables import Choice, Real, Variable

import_extra("sklearn", "sklearn")

from sklearn.base import is_classifier  # noqa: E402
from sklearn.exceptions import FitFailedWarning  # noqa: E402
from sklearn.model_selection import check_cv  # noqa: E402
from sklearn.model_selection._search import BaseSearchCV  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402

_PATIENCE = 20  # points that the swarm may propose for each one that is new
_DRAWS = 4096  # that stand in for a distribution with no quantile function


class SwarmSearchCV(BaseSearchCV):  # type: ignore[misc]
    """Like `RandomizedSearchCV`, with a swarm choosing the `n_iter` distinct candidates.

    In `param_distributions` a value is a psokit variable, a list of choices, or a
    distribution from `scipy.stats`. Given a list of such dicts, it searches which to use as well.
    `options` go to `psokit.Optimizer`.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        n_iter: int = 60,
        options: Mapping[str, Any] | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.options = options
        self.random_state = random_state
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, and refit the best candidate."""
        if not isinstance(self.n_iter, numbers.Integral) or self.n_iter < 1:
            raise ConfigError(f"should be 1 or more (got {self.n_iter!r})", "n_iter")
        self._folds: _SameFolds = _SameFolds(self.cv, y, is_classifier(self.estimator))
        try:
            super().fit(X, y, **params)
        finally:
            del self._folds
        return self

    def _run_search(self, evaluate_candidates: Callable[..., Any]) -> None:
        random = check_random_state(self.random_state)
        seed = random.randint(2**31 - 1)
        space, parameters = _read_all(self.param_distributions, random)
        options: dict[str, Any] = {
            "preset": "adaptive",
            "seed": seed,
            # The run of `n_iter` evaluations, continued for as many as were repeats.
            "horizon": {
                "max_evaluations": self.n_iter,
                "earlier": [{"until": self.n_iter, "max_evaluations": self.n_iter}],
            },
            "max_evaluations": _PATIENCE * self.n_iter,
        }
        optimizer = Optimizer(
            space,
            direction="maximize",
            **options | dict(self.options or {}),
        )
        scores: dict[tuple[Any, ...], float] = {}
        failure, fitted = None, False
        while not optimizer.done and len(scores) < self.n_iter:
            asked = [
                dict(parameters[key](value) for key, value in point.items() if key in parameters)
                for point in optimizer.ask()
            ]
            new = {key: params for params in asked if (key := _key(params)) not in scores}
            keys = list(new)[: self.n_iter - len(scores)]
            try:
                if keys:
                    results = evaluate_candidates([new[key] for key in keys], cv=self._folds)
                    scores.update(zip(keys, self._steering(results)[-len(keys) :], strict=True))
                    fitted = True
            except ValueError as error:
                # scikit-learn gives up when all of one call's fits fail, however few they are.
                if "fits failed" not in str(error):
                    raise
                failure = error
                warnings.warn(str(error), FitFailedWarning, stacklevel=2)
                scores.update(dict.fromkeys(keys, np.nan))
            optimizer.tell([scores.get(_key(params), np.nan) for params in asked])
        if failure is not None and not fitted:
            raise failure

    def _steering(self, results: Mapping[str, Any]) -> Any:
        means = [key for key in results if key.startswith("mean_test_")]
        if len(means) == 1 or f"mean_test_{self.refit}" in means:
            return results[means[0] if len(means) == 1 else f"mean_test_{self.refit}"]
        raise ConfigError("with several scores, name the one that steers the search", "refit")


class _SameFolds:
    """Splits once: a shuffling splitter would judge each batch of candidates on other folds."""

    def __init__(self, cv: Any, y: Any, classifier: bool) -> None:
        # An iterator of splits can be read only once, and the base class does that.
        self._splitter = None if hasattr(cv, "__next__") else check_cv(cv, y, classifier=classifier)
        self._folds: list[Any] | None = None

    def __bool__(self) -> bool:
        """False makes the base class use its own splitter."""
        return self._splitter is not None

    def split(self, *data: Any, **params: Any) -> list[Any]:
        if self._folds is None and self._splitter is not None:
            self._folds = list(self._splitter.split(*data, **params))
        return self._folds or []


def _read_all(given: Any, random: Any) -> tuple[dict[str, Variable], dict[str, Callable[..., Any]]]:
    """The space, and for its variables the functions that give a parameter's name and value."""
    tables = [given] if isinstance(given, Mapping) else given
    if not (
        isinstance(tables, Sequence) and tables and all(isinstance(t, Mapping) for t in tables)
    ):
        raise ConfigError("expected a dict of parameters, or a list of them", "param_distributions")
    several = len(tables) > 1
    space: dict[str, Variable] = {"dict": Choice(range(len(tables)))} if several else {}
    parameters: dict[str, Callable[..., Any]] = {}
    for index, table in enumerate(tables):
        prefix = f"{index}." * several
        for name, distribution in table.items():
            variable, convert = _read(distribution, random)
            with explained(key=f"param_distributions.{name}"):
                own = variable.checked().when or {}
                for parent in own.keys() - table.keys():
                    raise ConfigError(f"`when` names no parameter: {parent!r}")
            when = {prefix + parent: values for parent, values in own.items()}
            when |= {"dict": [index]} if several else {}
            space[prefix + name] = replace(variable, when=when or None)
            parameters[prefix + name] = lambda value, name=name, f=convert: (name, f(value))
    return space, parameters


def _read(given: Any, random: Any) -> tuple[Any, Callable[[Any], Any]]:
    """A variable for the swarm, and the function from its value to the parameter's."""
    if hasattr(given, "ppf"):
        kind = int if _gives_integers(given) else float
        return Real(1e-9, 1 - 1e-9), lambda share: kind(given.ppf(share))
    if hasattr(given, "rvs"):
        draws = [given.rvs(random_state=random) for _ in range(_DRAWS)]
        with suppress(TypeError, ValueError):  # in order, near shares give near values
            draws = sorted(draws)
        return Real(0, 1 - 1e-9), lambda share: draws[int(share * _DRAWS)]
    if (
        isinstance(given, tuple)
        and len(given) == 2
        and {type(end) for end in given} <= {int, float}
    ):
        raise ConfigError(
            f"{given} is a range to psokit but two choices to scikit-learn: write Real{given}, "
            f"Integer{given} or {list(given)}",
            "param_distributions",
        )
    return given if isinstance(given, Variable) else Choice(given), lambda value: value


def _gives_integers(distribution: Any) -> bool:
    if not hasattr(distribution, "pmf"):
        return False
    listed = getattr(getattr(distribution, "dist", distribution), "xk", [])
    return all(float(value).is_integer() for value in (*listed, distribution.ppf(0.5)))


def _key(params: Mapping[str, Any]) -> tuple[Any, ...]:
    def identity(value: Any) -> Any:
        if isinstance(value, list | np.ndarray):
            return tuple(map(identity, value))
        # With the type, since 1 and 1.0 are different parameters to scikit-learn.
        return (type(value), value) if isinstance(value, numbers.Number | str) else id(value)

    return tuple((name, identity(params[name])) for name in sorted(params))
