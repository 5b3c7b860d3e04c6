"""`psokit sensitivity`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from psokit.api.sensitivity import TABLE, for_sampling
from psokit.cli.console import FAILED
from psokit.cli.folder import SAMPLE, write_each, write_run
from psokit.cli.single import AsJson, ConfigFile, Resume, Settings, finished, opened, with_settings
from psokit.config.formats import read_file
from psokit.engine.result import Result
from psokit.report.cells import index_rows

_OF_THE_RUN = ("checkpoint", "resume", "callback")


def sensitivity(
    file: ConfigFile,
    settings: Settings = None,
    as_json: AsJson = False,
    out: Annotated[
        Path | None, typer.Option(help=f"A folder, which may be a run's. It gets {SAMPLE}/.")
    ] = None,
    resume: Resume = False,
) -> None:
    """Find which variables of a config matter, by Sobol' indices."""
    table = {key: value for key, value in read_file(file).items() if key not in _OF_THE_RUN}
    folder = out and out / SAMPLE
    with opened(for_sampling(with_settings(table, settings)), file, folder, resume) as loop:
        result, is_written = finished(loop, partial(_report, as_json=as_json, folder=folder))
    if not (TABLE in result.tables and is_written):
        raise typer.Exit(FAILED)


def summary(result: Result) -> str:
    if TABLE not in result.tables:
        return result.message
    rows = index_rows(result.tables[TABLE])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    counts = f"The sample has {result.nfev:,} evaluations and the seed {result.seed}."
    return "\n".join([*lines, "", counts, *result.tables["notes"]["text"]])


def _report(result: Result, as_json: bool, folder: Path | None) -> bool:
    """Returns whether every file was written."""
    typer.echo(result.to_json() if as_json else summary(result))
    if folder is None:
        return True
    path, table = folder / "sensitivity.csv", result.tables.get(TABLE)
    write = partial(path.unlink, missing_ok=True) if table is None else partial(table.to_csv, path)
    return write_run(result, folder) & write_each([write])
