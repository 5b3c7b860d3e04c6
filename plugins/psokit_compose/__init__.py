"""Ways to combine searches: in turn, side by side, as an opening and as a polish."""

import psokit
from psokit_compose.chain import Chain
from psokit_compose.islands import Islands
from psokit_compose.opening import with_opening
from psokit_compose.polish import with_polish

__all__ = ["Chain", "Islands"]


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [Chain, Islands]


@psokit.hookimpl
def psokit_layers() -> list[psokit.Layer]:
    return [psokit.Layer(with_opening, 10), psokit.Layer(with_polish, 20)]
