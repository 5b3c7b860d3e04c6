"""`report.html`: one page with everything in it."""

from __future__ import annotations

import json
from collections.abc import Mapping

from psokit.comparison import Comparison
from psokit.redaction import shareable_config
from psokit.report.page import render
from psokit.studies import method, tables
from psokit.studies.figures import MOST_DRAWN


def as_html(comparison: Comparison, pictures: Mapping[tuple[str, str | None], str]) -> str:
    """`pictures` has the address of each figure, by its kind and its problem."""
    seed = {"seed": comparison.seeds[0]}
    problems = [
        {
            "goal": goal,
            "cells": cells,
            "table": tables.problem_table(goal.label, cells),
            "configs": [
                (c.algorithm, json.dumps(shareable_config(c.config) | seed, ensure_ascii=False))
                for c in cells
            ],
        }
        for goal, cells in comparison.by_problem()
    ]
    return render(
        "psokit.studies",
        "report.html.j2",
        comparison=comparison,
        ranking=tables.ranking_table(comparison),
        problems=problems,
        pictures=pictures,
        method=method.statistics_used(comparison),
        most_drawn=MOST_DRAWN,
    )
