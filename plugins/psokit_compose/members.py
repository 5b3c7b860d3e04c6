"""What searchers that are made of others have in common."""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit


class Combination(psokit.Searcher):
    objectives_taken = "any"

    members: tuple[psokit.Algorithm, ...] = Field(
        min_length=1, description="Each is a preset's name, or a table of an algorithm's options."
    )

    def open_as_main(self, task: psokit.Task, rng: Generator) -> psokit.Search:
        return self.open_checked(task, rng)  # every point is a member's, so it adds no name

    def named(self) -> dict[str, psokit.Algorithm]:
        """Under the names that the table of trials gives them."""
        counts, named = Counter[str](), {}
        for member in self.members:
            count = counts[member.label] = counts[member.label] + 1
            named[member.label + f" {count}" * (count > 1)] = member
        return named


def naming(report: psokit.Report, members: list[str]) -> psokit.Report:
    """The members' own remarks are left out, since each would pass for one on the whole run."""
    return replace(report, remark=f"The algorithms that ran: {', '.join(members)}.")


def starts_after(search: psokit.Search) -> psokit.Floats | None:
    """The points from which to go on where this search ends, if it has found any."""
    best = search.task.now.best
    if best.position is None or best.key[1] == np.inf:
        return None
    starts = search.report().starts
    return np.array([best.position]) if starts is None else starts
