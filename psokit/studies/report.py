"""`report.html`: one page with everything in it."""

from __future__ import annotations

import json

from psokit.redaction import shareable_config
from psokit.report.page import render
from psokit.studies import figures, tables
from psokit.studies.analysis import Comparison

_MOST_DRAWN = 60  # problems; beyond that, nobody reads a figure for each


def as_html(comparison: Comparison) -> str:
    seed = {"seed": comparison.seeds[0]}
    problems = [
        {
            "goal": goal,
            "cells": cells,
            "table": tables.problem_table(goal.label, cells),
            "figure": figures.problem(goal, cells, comparison.max_evaluations)
            if index < _MOST_DRAWN
            else None,
            "configs": [
                (c.algorithm, json.dumps(shareable_config(c.config) | seed, ensure_ascii=False))
                for c in cells
            ],
        }
        for index, (goal, cells) in enumerate(comparison.by_problem())
    ]
    return render(
        "psokit.studies",
        "report.html.j2",
        comparison=comparison,
        ranking=tables.ranking_table(comparison),
        problems=problems,
        targets=figures.targets(comparison),
        most_drawn=_MOST_DRAWN,
    )
