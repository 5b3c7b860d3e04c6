"""`method.md`: what a paper must say for its study to be repeated."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from psokit.comparison import Comparison, Summary
from psokit.config.algorithm import Role
from psokit.config.model import options_for
from psokit.errors import counted
from psokit.markup import markdown_table, markdown_text
from psokit.redaction import shareable_config

_USUAL = {"direction": "minimize", "on_error": "raise"}
_TESTS = [
    "Mann and Whitney (1947), On a test of whether one of two random variables is stochastically "
    "larger than the other",
    "Holm (1979), A simple sequentially rejective multiple test procedure",
    "Demšar (2006), Statistical comparisons of classifiers over multiple data sets",
]


def as_markdown(comparison: Comparison) -> str:
    blocks = ["# Method", *map(markdown_text, [_runs(comparison), *statistics_used(comparison)])]
    blocks += ["## Problems", _problems(comparison), "## Parameters"]
    for name in comparison.algorithms:
        cells = [cell for cell in comparison.counted_cells if cell.algorithm == name]
        blocks += [f"### {markdown_text(name)}", *_parameters(cells)]
    references = (f"- {markdown_text(paper)}" for paper in (*comparison.references, *_TESTS))
    return "\n\n".join([*blocks, "## References", "\n".join(references)]) + "\n"


def _runs(comparison: Comparison) -> str:
    seeds, problems = comparison.seeds, len(comparison.counted_cells) // len(comparison.algorithms)
    is_range = len(seeds) > 2 and seeds == [*range(seeds[0], seeds[0] + len(seeds))]
    named = f"{seeds[0]} to {seeds[-1]}" if is_range else ", ".join(map(str, seeds))
    versions: dict[str, dict[str, None]] = {}
    for used in (each for cell in comparison.cells for each in cell.versions):
        for package, version in used.items():
            versions.setdefault(package, {})[version] = None
    software = ", ".join(f"{name} {' and '.join(own)}" for name, own in versions.items())
    sentences = [
        f"Each algorithm made {counted(len(seeds), 'run')} on each of "
        f"{counted(problems, 'problem')}, with the seeds {named} and a budget of "
        f"{comparison.budgets} a run.",
        *comparison.unfinished(),
        f"The runs were made with {software}." * bool(software),
    ]
    return " ".join(sentences)


def statistics_used(comparison: Comparison) -> list[str]:
    """A paragraph for each part of the analysis that this study has."""
    paragraphs = [
        f"Each algorithm is compared with {comparison.baseline} on each problem by a two-sided "
        f"Mann-Whitney test, with Holm's correction over the whole study, at the level "
        f"{comparison.alpha:g}. The error is a run's distance from the optimal value. Runs within "
        "a problem's precision count as solved, and tie. Infeasible runs rank below feasible ones, "
        "and failed runs last. Mean ranks, Friedman's test and Nemenyi's critical difference use "
        "each problem's medians."
    ]
    if comparison.twins:
        paragraphs.append(
            "A shifted twin is a problem with its optimum moved away from the centre. An algorithm "
            "is clearly worse on it if the same test, against its runs on the original, says so."
        )
    if any(goal.signs for goal in comparison.problems):
        paragraphs.append(
            "Fronts are scaled by the true one where it is known, and otherwise by the best points "
            "of all runs. The hypervolume is the share that a front dominates of the box from 0 to "
            "1.1, so more is better. IGD+ is the mean distance by which it falls short of the true "
            "front's points, so less is better. Ranks use the hypervolume."
        )
    return paragraphs


def _problems(comparison: Comparison) -> str:
    rows = []
    for goal, (cell, *_) in comparison.by_problem():
        if goal.measure != "IGD+":
            config = shareable_config(cell.config)
            optimum = "" if goal.optimum is None else f"{goal.optimum:.12g} ± {goal.precision:g}"
            own = {key: config.get(key) for key in options_for(Role.PROBLEM) if key != "noisy"}
            space, stated = (
                own.pop("space"),
                {k: v for k, v in own.items() if v and v != _USUAL.get(k)},
            )
            settings = ", ".join(f"{key} = {value}" for key, value in _flat(stated))
            rows.append([goal.label, settings, _space(space), optimum, f"{cell.budget:,}"])
    headings = ["problem", "settings", "space", "optimum", "evaluations"]
    return markdown_table(headings, [[*map(markdown_text, row)] for row in rows])


def _space(space: Any) -> str:
    is_alike = isinstance(space, list) and all(variable == space[0] for variable in space)
    return f"{len(space)} × {_json(space[0])}" if is_alike else _json(space)


def _parameters(cells: list[Summary]) -> list[str]:
    """Those that all problems share, and then a table of any that a preset fits to each."""
    keys = [key for key in options_for(Role.ALGORITHM) if key != "backend"]
    configs = (shareable_config(cell.config) for cell in cells)
    flats = [dict(_flat({key: config.get(key) for key in keys})) for config in configs]
    shared = {k: v for k, v in flats[0].items() if all(flat.get(k) == v for flat in flats)}
    groups: dict[str, list[Summary]] = {}
    for cell, flat in zip(cells, flats, strict=True):
        own = ", ".join(f"{key} = {value}" for key, value in flat.items() if key not in shared)
        groups.setdefault(own, []).append(cell)
    lines = [", ".join(f"{key} = {value}" for key, value in shared.items())]
    lines += [f"Also, {_where(group, cells)}: {own}" for own, group in groups.items() if own]
    return [markdown_text(line) + "." for line in lines if line]


def _where(group: list[Summary], cells: list[Summary]) -> str:
    """By their sizes, if that tells these problems from the others."""
    sizes = {cell.config["objective"].get("dimensions") for cell in group}
    alike = sum(cell.config["objective"].get("dimensions") in sizes for cell in cells)
    if None not in sizes and alike == len(group):
        return f"in {' or '.join(map(str, sorted(sizes)))} variables"
    return f"on {'; '.join(cell.problem for cell in group)}"


def _flat(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each setting by its dotted key. A strategy's name stands under the strategy's own key."""
    if isinstance(value, list) and any(isinstance(member, Mapping) for member in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key in sorted(value, key=lambda key: key != "name"):
            yield from _flat(value[key], path if key == "name" else f"{path}.{key}".lstrip("."))
    elif value is not None and value != []:
        yield path, value if isinstance(value, str) else _json(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
