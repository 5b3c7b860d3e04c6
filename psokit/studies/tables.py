"""A comparison's tables: for the terminal, Markdown and LaTeX."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass

from psokit.comparison import Comparison, Summary
from psokit.markup import latex_text, markdown_table, markdown_text, one_line


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]


def ranking_table(comparison: Comparison) -> Table:
    rows = []
    for name, rank in sorted(comparison.mean_ranks.items(), key=lambda pair: pair[1]):
        counts = comparison.wins_draws_losses(name)
        shown = ["baseline", "", ""] if name == comparison.baseline else map(str, counts)
        rows.append([name, f"{rank:.2f}", *shown])
    title = f"Problems on which each differs from {comparison.baseline}"
    return Table(title, ["algorithm", "mean rank", "better", "unclear", "worse"], rows)


def problem_table(title: str, cells: list[Summary]) -> Table:
    """Without the columns that have nothing to say."""
    digits = digits_to_tell_apart([cell.median for cell in cells])
    rows = [_columns(cell, digits) for cell in cells]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    return Table(title, headings, [[row[heading] for heading in headings] for row in rows])


def all_tables(comparison: Comparison) -> list[Table]:
    problems = [problem_table(goal.label, cells) for goal, cells in comparison.by_problem()]
    return [*problems, ranking_table(comparison)]


def _columns(cell: Summary, digits: int) -> dict[str, str]:
    counts = {"failed": cell.failed, "infeasible": cell.infeasible}
    return {
        "algorithm": cell.algorithm,
        "median" if cell.measure == "value" else f"median {cell.measure}": _number(
            cell.median, f".{digits}g"
        ),
        "IQR": _number(cell.quartiles[1] - cell.quartiles[0], ".2g"),
        "solved": _number(cell.success_rate, ".0%"),
        "ERT": _number(cell.expected_evaluations, ",.0f"),
        "p": _number(cell.p_value, ".2g"),
        "A": _number(cell.effect, ".2f"),
        "verdict": cell.verdict,
        "runs lost": ", ".join(f"{count} {word}" for word, count in counts.items() if count),
    }


def _number(value: float | None, form: str) -> str:
    if value is None:
        return ""
    return format(value, form) if math.isfinite(value) else "-"


def digits_to_tell_apart(values: list[float]) -> int:
    distinct = len({f"{value:.9g}" for value in values})
    return next(n for n in range(4, 10) if len({f"{value:.{n}g}" for value in values}) >= distinct)


def print_table(comparison: Comparison) -> None:
    from rich import box, console, table, text

    terminal = console.Console(width=None if sys.stdout.isatty() else 200)
    for source in all_tables(comparison):
        shown = table.Table(box=box.SIMPLE_HEAD, collapse_padding=True)
        for heading in source.headings:
            shown.add_column(heading, overflow="fold")
        for row in source.rows:
            shown.add_row(*(text.Text(one_line(entry)) for entry in row))
        terminal.print(text.Text(one_line(source.title), style="bold"), shown)
    for line in comparison.verdict():
        terminal.print(text.Text(one_line(line)))


def as_markdown(comparison: Comparison) -> str:
    blocks = [*map(markdown_text, comparison.verdict())]
    for table in all_tables(comparison):
        headings, *rows = ([*map(markdown_text, row)] for row in (table.headings, *table.rows))
        blocks += [f"## {markdown_text(table.title)}", markdown_table(headings, rows)]
    return "\n\n".join(blocks) + "\n"


def as_latex(comparison: Comparison) -> str:
    """A `tabular` for each table. They need no package."""

    def line(row: list[str]) -> str:
        return " & ".join(map(latex_text, row)) + r" \\"

    lines = []
    for table in all_tables(comparison):
        width, title = len(table.headings), latex_text(table.title)
        lines += [rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}"]
        lines += [rf"\multicolumn{{{width}}}{{l}}{{{title}}} \\", r"\hline", line(table.headings)]
        lines += [r"\hline", *map(line, table.rows), r"\hline", r"\end{tabular}", ""]
    return "\n".join(lines)
