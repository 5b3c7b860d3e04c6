"""What all pages share: the templates, and figures as addresses that need no file."""

from __future__ import annotations

import base64
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

_DRAWING = threading.RLock()


def render(package: str, template: str, **values: Any) -> str:
    loaders = [jinja2.PackageLoader(name, ".") for name in (package, "psokit.report")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template(template).render(**values)


@contextmanager
def drawing(settings: Any = None) -> Iterator[None]:
    """Matplotlib's settings and the warning filters are the process's, so threads take turns."""
    with _DRAWING, matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        yield


def address(figure: Figure) -> str:
    buffer = io.BytesIO()
    with drawing():
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
