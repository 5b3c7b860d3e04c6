"""`psokit tune`."""

from pathlib import Path
from typing import Annotated

import typer

from psokit.cli.console import FAILED, output_to_stderr, say
from psokit.cli.studies import Dask, DryRun, Out, RetryFailed, Workers
from psokit.errors import ConfigError
from psokit.markup import one_line


def tune(
    file: Annotated[Path, typer.Argument(help="A study that has `tune`. It may run code.")],
    out: Out = None,
    workers: Workers = None,
    dask: Dask = None,
    dry_run: DryRun = False,
    retry_failed: RetryFailed = False,
) -> None:
    """Search an algorithm's options on a study's problems, and test the winner."""
    from psokit.studies.tables import print_table
    from psokit.tuning.report import BEST
    from psokit.tuning.runner import TEST, load_tuning, run_tuning

    executor = None if dask is None else {"name": "dask", "address": dask}
    with output_to_stderr():
        plan = load_tuning(file, workers, executor)
    if dry_run:
        typer.echo("\n".join(plan.describe()))
        return
    if out is None:
        raise ConfigError("name a folder for the results", "--out")
    say("\n".join(plan.describe()))
    try:
        with output_to_stderr():
            tuning = run_tuning(plan, out, retry_failed, None)
    except KeyboardInterrupt:
        say("The finished runs are saved, and the same command goes on from them.")
        raise
    if tuning.comparison is not None:
        print_table(tuning.comparison)
        say(f"The test's tables and report are in {out / TEST}")
    typer.echo("\n".join(map(one_line, tuning.verdict())))
    say(f"The winner's options are in {out / BEST}")
    if tuning.has_failed:
        raise typer.Exit(FAILED)
