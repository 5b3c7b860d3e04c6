"""Optuna's side of the sampler."""

from __future__ import annotations

import numbers
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from psokit.errors import ConfigError
from psokit.integrations.optuna.parameters import at_share
from psokit.integrations.optuna.search import Plan, StudySearch

_THE_STUDYS = {"space", "direction", "objectives", "constraints", "seed", "checkpoint", "resume"}


class SwarmSampler(BaseSampler):  # type: ignore[misc]
    """A sampler for `optuna.create_study`, which takes its points from a `psokit.Optimizer`.

    `seed` repeats a study that runs one trial at a time, and is reloaded at the same trials.
    `constraints_func` is as in `TPESampler`, and `trial.set_constraint` needs no option.
    `options` go to the optimizer. It runs the searcher `two-models`, or for several objectives the
    preset `pareto`, unless they name another `preset` or `searcher`.

    - A parameter is drawn at random until a finished trial has had it.
    - A point can repeat through such draws, when processes choose at the same moment, or when all
      points have been tried. It can also repeat if a range varies or a branch cannot be inferred.
    - Failures before the first success are ignored once there is one. While under 5% of the trials
      have failed, a point may be tried again after its first failure.
    - A branch is inferred where one parameter with up to 32 values decides it.
    - Once a range has changed, earlier trials outside it are ignored, as is an enqueued trial that
      is out of range. If a range keeps changing, values are chosen as fractions of it.
    - Choices that are numbers in order, such as 16, 32 and 64, are searched as a scale, unless they
      count up by one.
    - A pruned trial gets the value that complete trials of its rank at that step ended with, but is
      always worse than their median. If none has reported that step, or the trial lacks a
      constraint, it counts as failed. So does an infinite value.
    - It stores nothing but the values of `constraints_func`. A copy, or a sampler in another
      process, learns all from the study's trials. Its draws depend on the trial's number, so it
      needs no reseeding.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if seed is not None and not (isinstance(seed, numbers.Integral) and seed >= 0):
            raise ConfigError(f"should be a whole number, 0 or more (got {seed!r})", "seed")
        self._seed, self._constraints_func = seed, constraints_func
        self._options = dict(options or {})
        for key in self._options.keys() & _THE_STUDYS:
            raise ConfigError("that is up to the study and its sampler", f"options.{key}")
        self._forget()

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._searches: WeakKeyDictionary[Any, dict[Any, StudySearch]] = WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        """The searches are left out, since a copy can learn all again from the storage."""
        return {key: own for key, own in vars(self).items() if key not in ("_lock", "_searches")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._forget()

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """None, since only `sample_independent` is shown the range that a trial asks for."""
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {
            name: self.sample_independent(study, trial, name, distribution)
            for name, distribution in search_space.items()
        }

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """One value of the trial's point, which is chosen whole when the first is asked for."""
        with self._lock:
            _, space, point = self._plan(study, trial)
        if param_name in point and space.parameters[param_name].suits(param_distribution):
            return space.parameters[param_name].decode(point[param_name], param_distribution)
        entropy = None if self._seed is None else [self._seed, trial.number, *param_name.encode()]
        return at_share(param_distribution, np.random.default_rng(entropy).random())

    def _plan(self, study: Study, trial: FrozenTrial) -> Plan:
        # `get_trials` would show only one bracket of a HyperbandPruner's study.
        storage, study_id = study._storage, study._study_id  # noqa: SLF001
        searches = self._searches.setdefault(storage, {})
        search = searches.get(key := (study_id, study.study_name))
        if search is not None and (plan := search.plan_for(trial)):
            return plan
        trials = storage.get_all_trials(study_id, deepcopy=False)
        if search is None or not search.follows(trials):
            signs = [-1 if each == StudyDirection.MAXIMIZE else 1 for each in study.directions]
            search = searches[key] = StudySearch(signs, self._seed, self._options)
        # A PartialFixedSampler around this one overrules some parameters in every trial.
        fixed = getattr(study.sampler, "_fixed_params", {})
        try:
            return search.plan(trial, trials, fixed)
        except BaseException:  # such as Ctrl+C, which may leave it half way through a result
            del searches[key]
            raise

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func is not None:
            _process_constraints_after_trial(self._constraints_func, study, trial, state)
