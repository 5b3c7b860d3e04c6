"""The outcome of a study, as its tables and its plots read it."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import Field

from psokit.arrays import Floats, Indices
from psokit.errors import counted, listed
from psokit.markup import html_table
from psokit.options.base import Model

TOO_FEW = "too few seeds"
UNFAIR = "not comparable"
NO_DIFFERENCE = "no clear difference"

_BIAS = 10  # times the error that a shift must cost, to be called more than a slight bias
_LABEL = re.compile(r"(.+?) \((\w[\w.]*=.*)\)(?:, (shifted|IGD\+|shifted, IGD\+))?")
_ABBREVIATIONS = {r"\bfunction=(?=\d)": "F", r"\byear=": "", r"\bdimensions=(\d+)": r"\1-D"}


class Goal(Model):
    """What a problem's results are measured against."""

    label: str
    direction: str = "minimize"
    optimum: float | None = None
    precision: float = Field(gt=0)
    signs: list[float] | None = None
    """Of its objectives, if it has several."""
    front: list[list[float]] | None = None
    """Values on its true front, if that is known."""
    measure: str = "value"

    def measures(self) -> list[Goal]:
        """Itself, or for several objectives a goal for each number that judges a front."""
        if self.signs is None:
            return [self]
        goals = [self.model_copy(update={"measure": "hypervolume", "direction": "maximize"})]
        distance = {"measure": "IGD+", "direction": "minimize", "label": f"{self.label}, IGD+"}
        return goals + [self.model_copy(update=distance)] * (self.front is not None)

    @property
    def sign(self) -> float:
        return 1.0 if self.direction == "minimize" else -1.0


@dataclass
class Summary:
    """One algorithm on one problem. Values are in the user's sign; infinite means no answer."""

    problem: str
    algorithm: str
    config: dict[str, Any] = field(repr=False)
    measure: str = "value"
    """With several objectives, "hypervolume" or "IGD+"."""
    runs: int = 0
    failed: int = 0
    infeasible: int = 0
    beat_optimum: int = 0
    averaged: int = 0
    """Runs that found noise, and so gave a mean."""
    first_failure: str | None = None
    median: float = math.nan
    quartiles: tuple[float, float] = (math.nan, math.nan)
    success_rate: float | None = None
    expected_evaluations: float | None = None
    p_value: float | None = None
    """Against the baseline, after Holm's correction over the whole study."""
    effect: float | None = None
    """The chance that one of its runs beats one of the baseline's."""
    verdict: str = ""
    shift_ratio: float | None = None
    """On a shifted twin: its median error, over that on the unshifted problem."""
    is_worse_shifted: bool = False
    """Whether those two differ significantly, and the shifted one is worse."""
    versions: list[dict[str, str]] = field(default_factory=list, repr=False)
    # For tests and plots. Costs are minimised, and measured from the optimum where it is known.
    costs: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    outcomes: list[tuple[int, float]] = field(default_factory=list, repr=False)
    evaluations: Indices = field(default_factory=lambda: np.empty(0, np.intp), repr=False)
    """At which `band` has the quartiles of the cost, and `reached` the share of targets."""
    band: Floats | None = field(default=None, repr=False)
    reached: Floats | None = field(default=None, repr=False)

    @property
    def budget(self) -> int:
        return int(self.config["max_evaluations"])


@dataclass(repr=False)
class Comparison:
    """The outcome of a study."""

    problems: list[Goal]
    algorithms: list[str]
    baseline: str
    seeds: list[int]
    max_evaluations: int
    """The largest budget of a run."""
    alpha: float
    cells: list[Summary]
    mean_ranks: dict[str, float] = field(default_factory=dict)
    friedman_p: float | None = None
    critical_difference: float | None = None
    """By which two mean ranks must differ to be significant, in Nemenyi's test."""
    twins: dict[str, str] = field(default_factory=dict)
    """The label of each shifted twin, and that of its problem."""
    references: list[str] = field(default_factory=list)

    @property
    def counted_cells(self) -> list[Summary]:
        """Each algorithm on each problem once."""
        return [cell for cell in self.cells if cell.measure != "IGD+"]

    @property
    def failed(self) -> int:
        return sum(cell.failed for cell in self.counted_cells)

    def by_problem(self) -> list[tuple[Goal, list[Summary]]]:
        size = len(self.algorithms)
        return [(goal, self.cells[k * size :][:size]) for k, goal in enumerate(self.problems)]

    def short_labels(self) -> tuple[str, list[str]]:
        """What all the problems' labels say, and the rest of each, such as "F3"."""
        labels, parts = [goal.label for goal in self.problems], []
        for label in labels:
            match = _LABEL.fullmatch(label)
            own = [match[1], *re.split(r", (?=[\w.]+=)", match[2]), match[3]] if match else [label]
            parts.append([part for part in own if part])
        shared = [part for part in parts[0] if all(part in own for own in parts)]
        rests = [", ".join(part for part in own if part not in shared) for own in parts]
        if not all(rests):
            return "", labels
        for long, short in _ABBREVIATIONS.items():
            rests = [re.sub(long, short, rest) for rest in rests]
        return ", ".join(shared), rests

    def tally(self, algorithm: str) -> Counter[str]:
        return Counter(cell.verdict for cell in self.counted_cells if cell.algorithm == algorithm)

    def wins_draws_losses(self, algorithm: str) -> tuple[int, int, int]:
        """Against the baseline. Whatever is not significant is a draw."""
        tally = self.tally(algorithm)
        return tally["better"], tally.total() - tally["better"] - tally["worse"], tally["worse"]

    @property
    def budgets(self) -> str:
        """The evaluations of a run, in words."""
        return evaluations_in_words([cell.budget for cell in self.cells])

    def unfinished(self) -> list[str]:
        """A sentence that says so, if runs are missing."""
        total = len(self.counted_cells) * len(self.seeds)
        missing = total - sum(cell.runs for cell in self.counted_cells)
        return [f"The study is unfinished: {missing:,} of {total:,} runs are missing."] * bool(
            missing
        )

    def verdict(self) -> list[str]:
        """The findings in a few sentences, warnings first."""
        lines, total = self.unfinished(), len(self.counted_cells) * len(self.seeds)
        if self.failed:
            example = next(cell.first_failure for cell in self.cells if cell.failed)
            lines.append(f"{self.failed:,} of {total:,} runs failed, and rank last. One: {example}")
        for problem in dict.fromkeys(cell.problem for cell in self.cells if cell.beat_optimum):
            lines.append(f"Runs on {problem} beat its stated optimum, so that is wrong or rounded.")
        for problem in dict.fromkeys(cell.problem for cell in self.cells if cell.verdict == UNFAIR):
            lines.append(
                f"{problem} is noisy, and some algorithms gave a mean, but others their luckiest "
                "draw. To compare them, give that problem `noisy = true`."
            )
        if any(cell.verdict == TOO_FEW for cell in self.cells):
            lines.append("There are too few seeds for any difference to be significant: add more.")
        lines += self._on_centre_bias()
        if len(self.mean_ranks) > 1:
            least = min(self.mean_ranks.values())
            leaders = [name for name, rank in self.mean_ranks.items() if rank == least]
            line = (
                f"Best mean rank: {', '.join(leaders)} ({least:.2f} among {len(self.algorithms)})."
            )
            if self.friedman_p is None:
                line += " Friedman's test needs three algorithms and two problems."
            else:
                finding = "differ" if self.friedman_p < self.alpha else "do not clearly differ"
                rough = ", rough with so few problems" * (len(self.problems) < 10)
                line += f" The ranks {finding} (Friedman's p = {self.friedman_p:.2g}{rough})."
            lines.append(line)
        return lines

    def _on_centre_bias(self) -> list[str]:
        if not self.twins:
            unshifted = {
                c.problem for c in self.counted_cells if c.config["objective"].get("shift") is False
            }
            advice = (
                f"The study has {counted(len(unshifted), 'test function')} with no shift, and an "
                "optimum at the centre flatters some algorithms: check with `shifted_twins = true`."
            )
            return [advice] * (bool(unshifted) and len(self.algorithms) > 1)
        lines, is_judged = [], not any(cell.verdict == TOO_FEW for cell in self.cells)
        for name in self.algorithms:
            twins = [
                c for c in self.counted_cells if c.algorithm == name and c.problem in self.twins
            ]
            if harmed := [cell for cell in twins if cell.is_worse_shifted]:
                ratios = [cell.shift_ratio for cell in harmed if cell.shift_ratio]
                is_far_worse = max(ratios, default=_BIAS) >= _BIAS
                lines.append(
                    f"{name} depends{' somewhat' * (not is_far_worse)} on where the optimum is: "
                    f"it is clearly worse on {len(harmed)} "
                    f"of {counted(len(twins), 'shifted twin')} "
                    f"({listed([self.twins[cell.problem] for cell in harmed])})"
                    + (f", with up to {max(ratios):.3g} times the error." if ratios else ".")
                )
        return lines or ["No algorithm is clearly worse on a shifted twin."] * is_judged

    def _repr_html_(self) -> str:
        rows = ([c.problem, c.algorithm, f"{c.median:.6g}", c.verdict] for c in self.cells)
        verdict = html_table((), ([line] for line in self.verdict()))
        return verdict + html_table(["problem", "algorithm", "median", "verdict"], rows)

    def __repr__(self) -> str:
        return "\n".join(self.verdict()) or f"<Comparison of {len(self.cells)} cells>"


def evaluations_in_words(budgets: list[int]) -> str:
    least, most = min(budgets), max(budgets)
    return f"{least:,} to " * (least < most) + counted(most, "evaluation")
