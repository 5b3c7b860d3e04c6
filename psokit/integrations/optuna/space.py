"""A study's space. Its objective defines it as it runs, so it is inferred from the trials."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from optuna.distributions import CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from psokit.integrations.optuna.outcomes import constraints_of
from psokit.integrations.optuna.parameters import Parameter, at_share, levels
from psokit.problem.variables import Variable

_RECENT, _CHANGES = 10, 3  # a range varies once it has changed so often within so many trials
_MOST_BRANCHES = 32  # values of a parameter that others depend on

Point = dict[str, Any]
Condition = tuple[str, tuple[int, ...]]  # a parent, and the values for which its child exists


@dataclass(frozen=True)
class StudySpace:
    parameters: dict[str, Parameter]
    """A parent comes before its children."""
    conditions: dict[str, Condition]
    fixed: Mapping[str, Any]
    """The values of parameters that are not searched."""
    constraints: tuple[str, ...]

    def variables(self) -> dict[str, Variable]:
        variables = {name: each.variable() for name, each in self.parameters.items()}
        for name, (parent, values) in self.conditions.items():
            variables[name] = replace(variables[name], when={parent: values})
        return variables

    def point(self, trial: FrozenTrial) -> Point | None:
        """Where a trial lies, or None if outside. A value that it lacks is taken as the middle."""
        if any(trial.params.get(name, value) != value for name, value in self.fixed.items()):
            return None
        point: Point = {}
        for name, parameter in self.parameters.items():
            if name in self.conditions:
                parent, values = self.conditions[name]
                if point.get(parent) not in values:
                    continue
            if name in trial.params:
                point[name] = parameter.encode(trial.params[name], trial.distributions[name])
            elif (own := parameter.distribution) is not None:
                point[name] = parameter.encode(at_share(own, 0.5), own)
            else:
                point[name] = 0.5
        return None if None in point.values() else point


class SpaceInference:
    """It keeps counts, so that a trial takes the same time however many came before."""

    def __init__(self) -> None:
        self._ranges: dict[str, deque[Any]] = defaultdict(lambda: deque(maxlen=_RECENT))
        self._varying: set[str] = set()
        self._constraints: set[str] = set()
        self._complete = 0
        self._counts: Counter[str] = Counter()  # of the complete trials that have each parameter
        self._beside: dict[str, dict[Any, Counter[str]]] = defaultdict(dict)
        """The same counts for each value of each possible parent."""

    def learn(self, trial: FrozenTrial) -> None:
        for name, distribution in trial.distributions.items():
            (recent := self._ranges[name]).append(distribution)
            changes = sum(first != second for first, second in pairwise(recent))
            if changes >= _CHANGES:
                self._varying.add(name)
        self._constraints.update(constraints_of(trial))
        if trial.state != TrialState.COMPLETE:  # it may have ended before it asked for everything
            return
        self._complete += 1
        self._counts.update(trial.params.keys())
        for name, distribution in trial.distributions.items():
            if levels(distribution) <= _MOST_BRANCHES:
                value = distribution.to_internal_repr(trial.params[name])  # NaN is a choice too
                self._beside[name].setdefault(value, Counter()).update(trial.params.keys())

    def space(self, fixed: Mapping[str, Any]) -> StudySpace:
        parameters: dict[str, Parameter] = {}
        conditions: dict[str, Condition] = {}
        fixed = dict(fixed)
        for name, recent in self._ranges.items():
            is_number = not isinstance(recent[-1], CategoricalDistribution)
            varies = is_number and name in self._varying
            if name in fixed:
                continue
            if recent[-1].single() and not varies:
                fixed |= {name: recent[-1].low} if is_number else {}
                continue
            if 0 < self._counts[name] < self._complete and (
                condition := self._condition(name, parameters)
            ):
                conditions[name] = condition
            parameters[name] = Parameter(None if varies else recent[-1])
        return StudySpace(parameters, conditions, fixed, tuple(sorted(self._constraints)))

    def _condition(self, name: str, earlier: dict[str, Parameter]) -> Condition | None:
        """The earlier parameter whose value has always decided whether a trial has this one."""
        for parent in sorted(earlier, key=lambda each: len(self._beside[each])):
            beside, own = self._beside[parent], earlier[parent].distribution
            if own is None or levels(own) > _MOST_BRANCHES:
                continue
            always = [value for value, counts in beside.items() if counts[name] == counts[parent]]
            if sum(beside[value][name] for value in always) < self._counts[name]:
                continue
            # A value that no trial has had yet may need it too.
            every, never = earlier[parent].values(), beside.keys() - always
            absent = {earlier[parent].encode(own.to_external_repr(each), own) for each in never}
            if allowed := tuple(value for value in every if value not in absent):
                return parent, allowed
        return None
