"""`psokit profile`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from psokit.api.profile import profile_around
from psokit.cli.console import output_to_stderr, say
from psokit.config.formats import read_file
from psokit.config.model import Config
from psokit.errors import ConfigError
from psokit.files import replacing
from psokit.options.references import relative_to
from psokit.storage.stored_run import read_run


def profile(
    folder: Annotated[Path, typer.Argument(help="The --out folder of a fit. Its code is run.")],
    level: Annotated[float, typer.Option(help="The confidence of each interval.")] = 0.95,
    max_evaluations: Annotated[int | None, typer.Option(help="Points to evaluate at most.")] = None,
    workers: Annotated[int | None, typer.Option(help="If not as many as the fit had.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the last profile.")] = False,
) -> None:
    """Find a fit's confidence intervals, and write profile.csv and profile.png."""
    if not (path := folder / "config.json").is_file():
        raise ConfigError(f"there is no {path}: run the fit with `psokit run FILE --out {folder}`")
    fit, checkpoint = read_run(folder).result, folder.absolute() / "profile.npz"
    if not resume:
        checkpoint.unlink(missing_ok=True)
    options: dict[str, Any] = {"checkpoint": checkpoint, "resume": resume}
    options |= {"progress": sys.stderr.isatty()} | ({} if workers is None else {"workers": workers})
    with output_to_stderr(), relative_to(folder):
        table = profile_around(
            Config(**read_file(path.absolute())), fit, level, max_evaluations, options
        )
    typer.echo(repr(table))
    table.to_csv(folder / "profile.csv")
    if find_spec("matplotlib") is None:
        say("There is no profile.png, since matplotlib is not installed.")
        return
    from matplotlib.figure import Figure

    from psokit.plot import profiles

    profiles(table, figure := Figure(layout="constrained"))
    with replacing(folder / "profile.png") as draft:
        figure.savefig(draft, dpi=150)
