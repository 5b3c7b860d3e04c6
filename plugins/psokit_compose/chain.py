"""Algorithms in turn."""

import math
from typing import Any, Self

from numpy.random import Generator
from pydantic import Field, PositiveFloat, model_validator

import psokit
from psokit_compose.members import Combination, naming, starts_after

_MOST_KNOWN = 300  # of the earlier members' trials, the best
_FRONT_STARTS = 20


class Chain(Combination):
    """Run algorithms in turn. Each starts from the best that the earlier ones found.

    What a member leaves of its share goes to the next one.
    """

    name = "chain"

    shares: tuple[PositiveFloat, ...] | None = Field(
        default=None,
        description="The members' parts of `max_evaluations`, or else of `iterations`, in "
        "proportion; equal by default.",
    )
    evaluations: int | None = Field(
        default=None, ge=0, description="As an opening, the evaluations after which it ends."
    )

    until_noise: bool = Field(
        default=False, description="As an opening, end it once there is noise."
    )
    workers: int | None = Field(
        default=None, ge=1, description="How many its members plan for; by default, the run's."
    )

    @model_validator(mode="after")
    def _has_a_share_for_each(self) -> Self:
        if self.shares is not None and len(self.shares) != len(self.members):
            raise ValueError(
                f"shares has {len(self.shares)} numbers for {len(self.members)} members"
            )
        return self

    @property
    def uses_progress(self) -> bool:
        return True

    def reserve(self, task: psokit.Task, max_evaluations: int | None) -> int:
        usual = super().reserve(task, max_evaluations)
        return usual if self.evaluations is None else self.evaluations

    def ends(self, total: int) -> list[int]:
        """0, and then how much of the total is used when each member ends."""
        shares = self.shares or (1,) * len(self.members)
        return [round(total * sum(shares[:k]) / sum(shares)) for k in range(len(shares) + 1)]

    def member_budget(self, task: psokit.Task, index: int) -> int | None:
        if (total := task.budget) is None:
            return None
        ends = self.ends(total)
        return max(ends[index + 1] - ends[index], 1)

    def open(self, task: psokit.Task, rng: Generator) -> psokit.Search:
        return _Chain(task, rng, self)


class _Chain(psokit.Turns):
    keeps = ("_index", "_begun_at", "_earlier_iterations", "_best")

    def __init__(self, task: psokit.Task, rng: Generator, chain: Chain) -> None:
        super().__init__(task, rng, chain.named())
        self._chain, self._names = chain, [*chain.named()]
        self._index = self._earlier_iterations = 0
        self._begun_at = task.now.evaluations + task.now.awaited
        self._best = [*filter(None, [task.known])]
        self._begin()

    @property
    def iterations(self) -> int:
        return self._earlier_iterations + super().iterations

    def _begin(self, **start: Any) -> None:
        chain, task, index = self._chain, self.task, self._index
        limits: dict[str, float] = {}
        if (total := task.budget) is not None:
            used = task.now.evaluations + task.now.awaited - self._begun_at
            left = max(chain.ends(total)[index + 1], 0 if task.x0 is None else len(task.x0)) - used
            start["budget"], start["iterations"], limits["evaluations"] = max(left, 1), None, left
        else:
            left = chain.ends((task.iterations or 0) + 1)[index + 1] - self._earlier_iterations - 1
            start["iterations"] = limits["iterations"] = max(left, 0)
        # The last one has no limit of its own, so that a resume can give it more.
        self.begin(
            self._names[index], limits=limits if index < len(self._names) - 1 else {}, **start
        )

    def open_member(self, name: str, **start: Any) -> psokit.Search:
        limits, algorithm = start.pop("limits"), self.algorithms[name]
        task = self.task.for_member(name, **start)
        return psokit.Share(task, self.rng, lambda own: algorithm.open(own, self.rng), **limits)

    def ask(self, room: float) -> psokit.Trials | None:
        while (trials := self.ask_member(name := self._names[self._index], room)) is None:
            if self._index == len(self._names) - 1 or self.task.now.is_ending:
                break
            start = self._start(self.members[name])
            self._index, self._earlier_iterations = self._index + 1, self.iterations + 1
            self.end(name)
            self._begin(**start)
        return trials

    def _start(self, earlier: psokit.Search) -> dict[str, Any]:
        x0, best = starts_after(earlier), self._keep_best()
        if x0 is None or best is None:
            return {}
        if self.task.judge.count > 1 and len(x0) == 1:
            x0 = best.position
        # Under noise the best values are only the luckiest.
        return {"x0": x0[:_FRONT_STARTS], "known": best if self.task.now.noise is None else None}

    def report(self) -> psokit.Report:
        return naming(super().report(), self._names[: self._index + 1])

    def learn(self, name: str, trials: psokit.Trials) -> None:
        if self._index < len(self._names) - 1 and trials.source != "abandoned":
            self._best.append(own := trials.copy())
            own.residuals = own.info = None
            if len(self._best) > 20:
                self._keep_best()

    def _keep_best(self) -> psokit.Trials | None:
        if not self._best:
            return None
        whole = psokit.Trials.join(self._best)
        whole = whole[whole.outliers_as_failures().cost < math.inf]
        self._best = [whole[whole.order[:_MOST_KNOWN]]]
        return self._best[0] or None
