"""The pictures that `psokit run` writes."""

from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.files import replacing
from psokit.plot.animation import animate, check_two_dimensional
from psokit.plot.curves import convergence, diversity
from psokit.problem.space import Space


def check(space: Space, plot: Path | None, animation: Path | None) -> None:
    """Refuse before the run what would fail after it."""
    still = FigureCanvasBase.get_supported_filetypes().keys()
    for option, path, formats in (("--plot", plot, still), ("--animate", animation, ["gif"])):
        if path is not None and path.suffix[1:].lower() not in formats:
            raise ConfigError(f"the name must end in one of: {', '.join(formats)}", option)
        if path is not None and not path.parent.is_dir():
            raise ConfigError(f"there is no folder {path.parent}", option)
    if animation is not None:
        check_two_dimensional(space)


def write(result: Result, plot: Path | None, animation: Path | None) -> None:
    if plot is not None:
        figure = Figure(figsize=(10, 4), layout="constrained")
        if len(result.history.positions) < max(result.nit, 1):  # resumed from an unrecorded run
            convergence(result, figure.subplots())
        else:
            left, right = figure.subplots(1, 2)
            convergence(result, left)
            diversity(result, right)
        with replacing(plot) as draft:
            figure.savefig(draft)
    if animation is not None:
        animate(result, animation, Figure(figsize=(6, 5)).subplots())
