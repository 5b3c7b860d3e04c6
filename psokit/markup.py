"""Tables as a notebook shows them."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

# Notebooks would otherwise typeset whatever lies between two dollar signs.
_AS_TEXT = "tex2jax_ignore mathjax_ignore"


def html_table(headings: Iterable[str], rows: Iterable[Iterable[str]], caption: str = "") -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        own = "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{own}</tr>" if own else ""

    title = f"<caption>{escape(caption)}</caption>" * bool(caption)
    body = "".join(line("td", row) for row in rows)
    return f'<table class="{_AS_TEXT}">{title}{line("th", headings)}{body}</table>'
