"""Which settings to run next, and when to drop one."""

import math

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_racing.strengths import Strengths, evidence, first_parameters

_USUAL_BUDGET = 2000
_FINAL = 0.15  # of the budget, in which no setting joins
_CLEARLY = 3.0  # standard errors
_CANDIDATES = 400  # from which a round's newcomers are chosen


class Racing(psokit.Searcher):
    """Race settings against each other by rank. It is the search behind `psokit tune`.

    Each batch lists the same settings several times over, and only results within one such heat
    are compared. So each heat may be another problem, with a scale of its own. After a batch the
    poor settings are dropped, and a model of all the ranks so far proposes others in their place.
    The last batches only narrow the field down to one.
    """

    name = "racing"

    outsider: bool = Field(
        default=False,
        description="The first point of `x0` only stands for a rival from outside the space.",
    )

    def open(self, task: psokit.Task, rng: Generator) -> psokit.Search:
        return Race(task, rng, int(self.outsider and task.x0 is not None))


class Race(psokit.BatchSearch):
    keeps = (
        *("settings", "precision", "scores", "has_worked", "parameters"),
        *("entrants", "spent", "is_final", "leading"),
    )
    confines = True

    def __init__(self, task: psokit.Task, rng: Generator, outsiders: int) -> None:
        super().__init__(task, rng)
        self.outsiders, self.budget = outsiders, task.budget or _USUAL_BUDGET
        # The model's cost grows with the cube of the settings, so a large budget buys more heats.
        self.size = min(max(round(math.sqrt(self.budget / 8)), 6), 20)
        self.heats = max(round(self.budget / self.size / 32), 2)
        self.settings = np.empty((0, task.dimensions))
        self.precision, self.scores = np.empty((0, 0)), np.empty(0)
        self.has_worked = np.empty(0, dtype=bool)
        self.parameters = first_parameters(task.space)
        self.entrants = np.empty(0, dtype=np.intp)
        self.spent = 0
        self.is_final = False
        self.leading: psokit.Trials | None = None

    def propose(self) -> psokit.Floats | None:
        left = self.budget - self.spent
        if not self.spent:
            self._begin()
        count, heats = len(self.entrants), self.heats
        if self.is_final:  # equal shares for the halvings that remain
            heats = max(left // (count * max(math.ceil(math.log2(count)), 1)), 1)
        if self.spent and (count < 2 or count > left):
            return None
        return np.tile(self.settings[self.entrants], (max(min(heats, left // count), 1), 1))

    def _begin(self) -> None:
        task = self.task
        if task.x0 is not None:
            self._enter(task.confine(task.x0, self.rng))
        count = min(2 * self.size, self.budget // (3 * self.heats))
        self._enter(self._untried(self._random(_CANDIDATES))[: max(count - len(self.entrants), 2)])

    def learn(self, trials: psokit.Trials) -> None:
        self.spent += len(trials)
        entrants, shape = self.entrants, (-1, len(self.entrants))
        results = np.column_stack((trials.violation, trials.cost))
        results[np.isinf(trials.cost)] = np.inf
        places = np.unique(results, axis=0, return_inverse=True)[1]
        precision, scores = evidence(places.reshape(shape).astype(np.float64))
        self.precision[np.ix_(entrants, entrants)] += precision
        self.scores[entrants] += scores
        self.has_worked[entrants] |= np.isfinite(trials.cost).reshape(shape).any(axis=0)

        model = Strengths(
            self.task.space, self.settings, self.precision, self.scores, self.outsiders
        )
        model.fit(self.parameters, 0 if self.is_final else 10, self.rng)
        order = np.lexsort((model.mean, ~self.has_worked))
        is_entrant = np.isin(order, entrants)
        leader = int(order[is_entrant][0])
        self.leading = trials[np.flatnonzero(entrants == leader)].copy()
        is_hopeful = (self.has_worked & ~model.is_behind(leader, _CLEARLY))[order]
        is_hopeful |= order == leader
        if self.is_final:
            self.entrants = order[is_hopeful & is_entrant][: (len(entrants) + 1) // 2]
        elif self.budget - self.spent < _FINAL * self.budget + self.size * self.heats / 2:
            # Early ranks, among poor settings, say little about how good an outsider is.
            outsiders = np.flatnonzero(self.has_worked[: self.outsiders])
            self.entrants = np.union1d(order[is_hopeful][: self.size // 2 - 1], outsiders)
            self.is_final = True
        else:
            self.entrants = order[is_hopeful][: max(self.size // 4, 2)]
            self._enter(self._newcomers(model, order[order >= self.outsiders][: self.size // 2]))

    @property
    def answer(self) -> psokit.Trials | None:
        """A trial of the setting that leads."""
        return self.leading

    def _newcomers(self, model: Strengths, parents: psokit.Indices) -> psokit.Floats:
        """Thompson sampling, among variations of the best settings and random ones."""
        task, rng, count = self.task, self.rng, _CANDIDATES * 3 // 4
        near = self.settings[rng.choice(parents, count)]
        steps = 0.3 * 0.1 ** rng.random((count, 1)) * task.span * rng.standard_normal(near.shape)
        variables = len(task.space)
        is_redrawn = (rng.random((count, variables)) < 0.7 / variables)[:, task.space.owners]
        near = np.where(is_redrawn, self._random(count), near + steps * task.space.numeric)
        pool = self._untried(np.vstack((task.confine(near, rng), self._random(count // 3))))
        wanted = min(self.size - len(self.entrants), len(pool))
        chosen: list[int] = []
        for values in model.draws(pool, wanted, rng) if wanted else ():
            values[chosen] = np.inf
            chosen.append(int(values.argmin()))
        return pool[chosen]

    def _random(self, count: int) -> psokit.Floats:
        task = self.task
        shares = self.rng.random((count, task.dimensions))
        return task.confine(task.range_low + task.span * shares, self.rng)

    def _untried(self, settings: psokit.Floats) -> psokit.Floats:
        tried = self.settings[self.outsiders :]
        rows = self.task.space.first_rows(np.vstack((tried, settings))) - len(tried)
        return settings[rows[rows >= 0]]

    def _enter(self, settings: psokit.Floats) -> None:
        room = 0, len(settings)
        self.entrants = np.append(self.entrants, len(self.settings) + np.arange(len(settings)))
        self.settings = np.vstack((self.settings, settings))
        self.precision, self.scores = np.pad(self.precision, room), np.pad(self.scores, room)
        self.has_worked = np.pad(self.has_worked, room)
