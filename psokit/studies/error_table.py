"""`table.md` and `table.tex`: the one table of problems by algorithms that a paper prints."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from psokit.arrays import Floats
from psokit.comparison import NO_DIFFERENCE, UNFAIR, Comparison, Goal, Summary
from psokit.errors import counted
from psokit.markup import latex_text, markdown_table, markdown_text, wrapped
from psokit.studies.tables import digits_to_tell_apart

_MARKS = {"better": "+", "worse": "−", NO_DIFFERENCE: "≈", "baseline": ""}
_SIGNS = str.maketrans({"−": "$-$", "≈": r"$\approx$", "+": "$+$", "±": r"$\pm$"})
_SIDE_BY_SIDE, _MOST_COLUMNS, _MOST_LINES = 3, 6, 42  # what a page holds, beside heads and totals


@dataclass(frozen=True)
class _Entry:
    mean: str
    deviation: str = ""
    mark: str = ""
    is_best: bool = False
    lost: int = 0
    """Runs with no answer, which the mean leaves out."""


@dataclass(frozen=True)
class _Table:
    rows: list[tuple[str, list[_Entry]]]
    totals: list[tuple[str, list[_Entry]]]
    note: str


def _table(comparison: Comparison) -> _Table:
    shared, labels = comparison.short_labels()
    rows = [
        (label + _in_place_of_error(goal), _entries(goal, cells))
        for label, (goal, cells) in zip(labels, comparison.by_problem(), strict=True)
    ]
    counts = [
        _Entry("baseline")
        if name == comparison.baseline
        else _Entry("/".join(map(str, comparison.wins_draws_losses(name))))
        for name in comparison.algorithms
    ]
    ranks = comparison.mean_ranks.values()
    places = [_Entry(f"{rank:.2f}", is_best=rank == min(ranks)) for rank in ranks]
    totals = [("wins/draws/losses", counts), *[("mean rank", places)] * bool(ranks)]
    return _Table(rows, totals, _note(comparison, shared, [e for _, own in rows for e in own]))


def _in_place_of_error(goal: Goal) -> str:
    if goal.optimum is not None or goal.measure == "IGD+":
        return ""
    return f" [{goal.measure}{', maximised' * (goal.measure == 'value' and goal.sign < 0)}]"


def _results(goal: Goal, cell: Summary) -> Floats:
    """The errors of the runs that have an answer, or their values if no optimum is known."""
    costs: Floats = np.array([cost for rank, cost in cell.outcomes if rank == 0])
    if goal.optimum is None:
        return goal.sign * costs
    return np.where(costs == goal.precision, 0.0, costs)


def _mean_and_deviation(results: Floats) -> tuple[float, float]:
    unit = float(np.abs(results).max(initial=0)) or 1.0  # the squares of penalties would overflow
    mean = float((results / unit).mean()) * unit if results.size else math.nan
    return mean, float((results / unit).std(ddof=1)) * unit if results.size > 1 else math.nan


def _entries(goal: Goal, cells: list[Summary]) -> list[_Entry]:
    results = [_results(goal, cell) for cell in cells]
    means = [_mean_and_deviation(own)[0] for own in results]
    # A value of 300.001 needs its digits, where an error does not.
    form = ".2e" if goal.optimum is not None else f"#.{digits_to_tell_apart(means)}g"
    sign = 1.0 if goal.optimum is not None else goal.sign
    shown = [format(mean, form) for mean in means]
    # A mean of the luckier runs alone is no match for that of all.
    standings = [
        (1 - own.size / cell.runs, sign * float(text)) if own.size else (math.inf, 0.0)
        for cell, own, text in zip(cells, results, shown, strict=True)
    ]
    is_fair = all(cell.verdict != UNFAIR for cell in cells)
    return [
        _Entry(
            text if own.size else "none",
            f"{_mean_and_deviation(own)[1]:.1e}" if own.size > 1 else "",
            _MARKS.get(cell.verdict, "?"),
            is_fair and bool(own.size) and standing == min(standings),
            cell.runs - own.size,
        )
        for cell, own, text, standing in zip(cells, results, shown, standings, strict=True)
    ]


def _note(comparison: Comparison, shared: str, entries: list[_Entry]) -> str:
    precisions = {goal.precision for goal in comparison.problems if goal.optimum is not None}
    quantity = "error" if precisions else "result"
    sentences = [
        f"Mean and standard deviation of the {quantity}{f' ({shared})' * bool(shared)} over "
        f"{counted(len(comparison.seeds), 'run')} of {comparison.budgets}.",
        *comparison.unfinished(),
    ]
    if precisions:
        least = f"{min(precisions):g}" if len(precisions) == 1 else "the problem's precision"
        sentences.append(f"An error up to {least} counts as 0.")
    if precisions and any(goal.optimum is None for goal in comparison.problems):
        sentences.append("Where no optimum is known, the row says what it gives instead.")
    sentences.append(
        f"The best mean is in bold. The marks +, − and ≈ say better than, worse than and not "
        f"clearly different from {comparison.baseline}, by a Mann-Whitney test with Holm's "
        f"correction at {comparison.alpha:g}. A column's wins, draws and losses count its marks. "
        "Ranks are those of the medians."
    )
    if any(entry.mark == "?" for entry in entries):
        sentences.append("A ? stands where the runs allow no test, and counts as a draw.")
    if any(entry.lost for entry in entries):
        sentences.append(
            "In brackets are the failed or infeasible runs, which the mean leaves out."
        )
    return " ".join(sentences)


def as_markdown(comparison: Comparison) -> str:
    def text(entry: _Entry) -> str:
        numbers = entry.mean + f" ± {entry.deviation}" * bool(entry.deviation)
        numbers = f"**{numbers}**" if entry.is_best else numbers
        return f"{numbers}{f' ({entry.lost})' * bool(entry.lost)} {entry.mark}".strip()

    table = _table(comparison)
    rows = [[markdown_text(label), *map(text, own)] for label, own in (*table.rows, *table.totals)]
    headings = ["problem", *map(markdown_text, comparison.algorithms)]
    return f"{markdown_table(headings, rows)}\n\n{markdown_text(table.note)}\n"


def as_latex(comparison: Comparison) -> str:
    """It needs no package. A table that is too wide or too long for a page comes in parts."""
    table, names = _table(comparison), comparison.algorithms
    is_stacked, parts = len(names) > _SIDE_BY_SIDE, []
    for columns in _even_slices(len(names), _MOST_COLUMNS):
        headings = [
            rf"\multicolumn{{2}}{{c}}{{{_latex_heading(name, 12 if is_stacked else 22)}}}"
            for name in names[columns]
        ]
        top = rf"\begin{{tabular}}{{@{{}}l{'r@{}l' * len(headings)}@{{}}}}"
        rows = [_latex_row(label, own[columns], is_stacked) for label, own in table.rows]
        totals = [_latex_row(label, own[columns], False) for label, own in table.totals]
        for part in _even_slices(len(rows), _MOST_LINES // max(map(len, rows))):
            body = [*rows[part], *[[r"\hline"], *totals] * (part.stop == len(rows))]
            lines = [top, r"\hline", _line("problem", *headings), r"\hline", *chain(*body)]
            parts.append("\n".join([*lines, r"\hline", r"\end{tabular}\par\medskip"]))
    note = re.sub("[−≈+]", lambda sign: sign[0].translate(_SIGNS), latex_text(table.note))
    start = r"\begingroup\scriptsize\tabcolsep=3pt \parindent=0pt \def\arraystretch{1.15}"
    return "\n".join([start, *parts, note, r"\par\endgroup", ""])


def _even_slices(count: int, most: int) -> list[slice]:
    parts = -(-count // most)
    return [slice(count * k // parts, count * (k + 1) // parts) for k in range(parts)]


def _latex_row(label: str, entries: list[_Entry], is_stacked: bool) -> list[str]:
    """The deviations stand beside the means, or in a line below them."""
    upper, lower = [], []
    for entry in entries:
        mean, deviation = (
            re.sub(r"^-", "−", entry.mean),
            "±" * bool(entry.deviation) + entry.deviation,
        )
        numbers = mean if is_stacked else f"{mean} {deviation}".strip()
        numbers = re.sub("[−±]", lambda sign: sign[0].translate(_SIGNS), numbers)
        lost = f" ({entry.lost})" * bool(entry.lost)
        upper += [
            rf"\textbf{{{numbers}}}" if entry.is_best else numbers,
            rf"\,{entry.mark.translate(_SIGNS)}{lost}",
        ]
        lower += [deviation.replace("±", r"$\pm$"), ""]
    words = [*map(latex_text, wrapped(label, 22))]
    cells = zip_longest(words, [upper, *[lower] * is_stacked], fillvalue="")
    *lines, last = (_line(own, *numbers) for own, numbers in cells)
    return [*lines, last + "[1.5pt]" * bool(lines)]


def _line(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _latex_heading(label: str, width: int) -> str:
    lines = [*map(latex_text, wrapped(label, width))]
    inner = r" \\ ".join(lines)
    return (
        rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{inner}\end{{tabular}}" if len(lines) > 1 else inner
    )
