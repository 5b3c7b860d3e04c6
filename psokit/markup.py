"""Tables and text in HTML, Markdown and LaTeX, where the user's words must stay text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from html import escape

# Notebooks would otherwise typeset whatever lies between two dollar signs.
_AS_TEXT = "tex2jax_ignore mathjax_ignore"
_MARKDOWN = re.compile(r"[\\`*<>|&$~#!]|\](?=[(\[:])|\b_+|_+\b")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\, these would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def html_table(headings: Iterable[str], rows: Iterable[Iterable[str]], caption: str = "") -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        own = "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{own}</tr>" if own else ""

    title = f"<caption>{escape(caption)}</caption>" * bool(caption)
    body = "".join(line("td", row) for row in rows)
    return f'<table class="{_AS_TEXT}">{title}{line("th", headings)}{body}</table>'


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX)


def wrapped(label: str, width: int) -> list[str]:
    """Its lines. A word is broken only after a hyphen or an equals sign, unless it is very long."""
    words = re.findall(rf"[^-= ]{{1,{2 * width}}}[-= ]?|[-= ]", one_line(label))
    lines = [""]
    for word in words:
        if lines[-1] and len((lines[-1] + word).rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines]


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(lambda signs: "\\" + "\\".join(signs[0]), one_line(text))


def markdown_table(headings: list[str], rows: Iterable[list[str]]) -> str:
    """Its cells are Markdown already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))
