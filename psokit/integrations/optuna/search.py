"""An `Optimizer` that follows one study. The study's trials are all that it needs to begin anew."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from psokit.api.optimizer import Optimizer, Suggestion
from psokit.integrations.optuna.outcomes import may_be_accident, outcome_of
from psokit.integrations.optuna.space import Point, SpaceInference, StudySpace

# A sampler is not told the number of trials, so each optimizer plans for twice as many as before.
_FIRST_BUDGET = 200


class Plan(NamedTuple):
    """The point for a trial. It outlasts a change of the space."""

    started: Any
    space: StudySpace
    point: Point


class StudySearch:
    def __init__(self, signs: Sequence[int], seed: int | None, options: Mapping[str, Any]) -> None:
        self._signs, self._seed, self._options = signs, seed, options
        self._inference = SpaceInference()
        self._finished: list[FrozenTrial] = []
        self._unfinished: list[int] = []  # trials' numbers
        self._seen = 0
        self._space: StudySpace = self._inference.space({})
        self._optimizer: Optimizer | None = None
        self._began = 0  # how many trials had finished when the optimizer was made
        self._pending: dict[int, Suggestion] = {}  # by the trial's number
        self._plans: dict[int, Plan] = {}  # likewise
        self._started: Any = None  # the time of the first trial

    def follows(self, trials: Sequence[FrozenTrial]) -> bool:
        """False if its study has been deleted, and another has taken the name."""
        return len(trials) >= self._seen and trials[0].datetime_start == self._started

    def plan_for(self, trial: FrozenTrial) -> Plan | None:
        plan = self._plans.get(trial.number)
        return plan if plan and plan.started == trial.datetime_start else None

    def plan(
        self, trial: FrozenTrial, trials: Sequence[FrozenTrial], fixed: Mapping[str, Any]
    ) -> Plan:
        """Catch up with the study's trials, and choose a point for one of them."""
        had_only_failed = self._has_only_failed()
        number, news = trial.number, self._newly_finished(trials)
        is_mended = had_only_failed and not self._has_only_failed()
        space = self._inference.space(fixed)
        if space != self._space or self._optimizer is None or is_mended:
            self._begin(space, number)
        else:
            for each in news:
                self._report(each)
        point = self._suggest(number, trials)
        # An optimizer that has no more points gets a successor, but not for every trial.
        if not point and len(self._finished) > 1.1 * self._began:
            self._begin(space, number)
            point = self._suggest(number, trials)
        plan = self._plans[number] = Plan(trial.datetime_start, space, point)
        return plan

    def _has_only_failed(self) -> bool:
        return bool(self._finished) and all(t.state == TrialState.FAIL for t in self._finished)

    def _newly_finished(self, trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
        watched = [*(trials[number] for number in self._unfinished), *trials[self._seen :]]
        news = [trial for trial in watched if trial.state.is_finished()]
        self._unfinished = [trial.number for trial in watched if not trial.state.is_finished()]
        self._seen, self._started = len(trials), trials[0].datetime_start
        self._finished += news
        for trial in news:
            self._inference.learn(trial)
            self._plans.pop(trial.number, None)
        return news

    def _begin(self, space: StudySpace, number: int) -> None:
        self._space, self._optimizer, self._pending = space, None, {}
        self._began = len(self._finished)
        if not space.parameters:
            return
        # With the trial's number, no two processes or sessions draw the same points.
        entropy = None if self._seed is None else [self._seed, number]
        options: dict[str, Any] = {
            "noisy": False,  # Optuna picks the best trial itself, so a repeat would settle nothing
            "max_evaluations": _FIRST_BUDGET + 2 * self._seen,
            "objectives": len(self._signs) if len(self._signs) > 1 else None,
            "seed": int(np.random.default_rng(entropy).integers(2**63)),
        }
        if not self._options.keys() & {"preset", "searcher"}:
            options |= {"preset": "pareto"} if options["objectives"] else {"searcher": "two-models"}
        optimizer = self._optimizer = Optimizer(space.variables(), **options | {**self._options})
        held = optimizer.suggest()  # while a point is out, `add` plans no further ones
        for trial in self._finished:
            self._report(trial)
        for each in {each.id for each in held} & {each.id for each in optimizer.pending}:
            optimizer.abandon(each)

    def _report(self, trial: FrozenTrial) -> None:
        assert self._optimizer is not None
        outcome = outcome_of(trial, self._signs, self._space.constraints, self._finished)
        suggestion = self._pending.pop(trial.number, None)
        is_telling = not may_be_accident(trial, self._finished)
        if is_telling and suggestion and self._is_followed(suggestion.x, trial):
            self._optimizer.observe(suggestion.id, outcome)
            return
        if suggestion:
            self._optimizer.abandon(suggestion.id)
        if is_telling and trial.params and (point := self._space.point(trial)) is not None:
            self._optimizer.add(point, outcome)

    def _is_followed(self, point: Point, trial: FrozenTrial) -> bool:
        """Whether all that the trial took of these variables is as suggested."""
        parameters = self._space.parameters
        return all(
            parameters[name].suits(asked)
            and asked.to_internal_repr(trial.params[name])
            == asked.to_internal_repr(parameters[name].decode(point[name], asked))
            for name, asked in trial.distributions.items()
            if name in point
        )

    def _suggest(self, number: int, trials: Sequence[FrozenTrial]) -> Point:
        """A point that no running trial has, or an empty one."""
        space = self._space
        running = {
            other: self._plans[other].point if other in self._plans else space.point(trials[other])
            for other in self._unfinished
            if other not in self._pending and (other in self._plans or trials[other].params)
        }
        while self._optimizer is not None and (suggestions := self._optimizer.suggest()):
            (suggestion,) = suggestions
            owner = next((other for other, x in running.items() if x == suggestion.x), number)
            self._pending[owner] = suggestion
            if owner == number:
                return dict(suggestion.x)
            del running[owner]
        return {}
