"""The swarm moving over a two-dimensional objective."""

from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from psokit.config.resolve import make_plan
from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.evaluation.scoring import Scorer
from psokit.files import replacing
from psokit.plot.curves import first_objective, recorded_positions, space_of
from psokit.plot.style import COLOURS, axes_or_new
from psokit.problem.space import Space
from psokit.problem.variables import Real


def check_two_dimensional(space: Space) -> None:
    if not space.dimensions == len(space) == 2 or space.has_ties:
        raise ConfigError("an animation needs exactly two numeric variables, neither fixed")


class Animation(bytes):
    """A GIF, which plays in a notebook."""

    def _repr_html_(self) -> str:
        return f'<img src="data:image/gif;base64,{b64encode(self).decode()}" alt="The swarm">'

    def __repr__(self) -> str:
        return f"<Animation: a GIF of {len(self):,} bytes>"


def animate(
    result: Result,
    path: str | Path | None = None,
    ax: Axes | None = None,
    *,
    frames: int = 50,
    grid: int = 50,
) -> Axes | Animation:
    """Write a GIF and return the axes, or with no `path` return the GIF, for a notebook to play.

    The contour costs `grid`² more evaluations; `grid=0` leaves it out.
    """
    if path is None:
        with TemporaryDirectory() as folder:
            path, ax = Path(folder, "swarm.gif"), ax or Figure(layout="constrained").subplots()
            animate(result, path, ax, frames=frames, grid=grid)
            return Animation(path.read_bytes())
    positions, space = recorded_positions(result), space_of(result)
    check_two_dimensional(space)
    ax = axes_or_new(ax)
    if grid and result.config.objective is not None:
        _draw_contour(ax, result, space, grid)
    _label(ax, space)
    (dots,) = ax.plot([], [], "o", color=COLOURS[1], markersize=4, markeredgecolor="white")
    figure, writer = ax.get_figure(root=True), PillowWriter(fps=8)
    assert isinstance(figure, Figure)
    measure = "hypervolume" if result.config.objectives else "best"
    # Most of the motion is early, so later frames are further apart.
    chosen = np.unique(np.geomspace(1, len(positions), frames).round().astype(int)) - 1
    with replacing(Path(path)) as draft, writer.saving(figure, str(draft), dpi=80):
        for iteration in chosen:
            dots.set_data(*positions[iteration].T)
            best = result.history.fun[result.history.position_rows[iteration]]
            ax.set_title(f"iteration {iteration}, {measure} {best:.6g}")
            writer.grab_frame()
    return ax


def _draw_contour(ax: Axes, result: Result, space: Space, grid: int) -> None:
    kept = tuple(each for each in result.config.constraints if each.keep_feasible)
    plan = make_plan(result.config.model_copy(update={"constraints": kept, "backend": "numpy"}))
    scorer = Scorer(plan)
    x, y = np.meshgrid(*np.linspace(space.range_low, space.range_high, grid).T)
    points, values = np.column_stack((x.ravel(), y.ravel())), np.full(x.size, np.nan)
    is_allowed = np.full(x.size, plan.repair is None or plan.repair.guard.allows(points))
    for index in np.flatnonzero(is_allowed).tolist():
        results, failure, _ = scorer(points[index : index + 1])
        if failure is not None and isinstance(failure.error, KeyboardInterrupt):
            raise failure.error
        if results is not None:
            values[index] = results.values.item(0)
    finite = values[np.isfinite(values)]
    if finite.size and np.ptp(finite) > 0:
        # Shaded by rank, which shows the valleys whatever the scale.
        ranks = np.where(np.isfinite(values), np.searchsorted(np.sort(finite), values), np.nan)
        ax.contourf(
            x, y, first_objective(result)[1] * ranks.reshape(x.shape), levels=14, cmap="Blues_r"
        )


def _label(ax: Axes, space: Space) -> None:
    names = space.names or ("x[0]", "x[1]")
    for axis, name, variable in zip((ax.xaxis, ax.yaxis), names, space.variables, strict=True):
        stepped = isinstance(variable, Real) and variable.step
        form = "ln {}" if getattr(variable, "log", False) else "{}, in steps" if stepped else "{}"
        axis.set_label_text(form.format(name), parse_math=False)
    ax.set_xlim(space.range_low[0], space.range_high[0])
    ax.set_ylim(space.range_low[1], space.range_high[1])
