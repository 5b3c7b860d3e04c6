"""`psokit suggest` and `psokit observe`: a run whose points are evaluated by hand."""

from __future__ import annotations

import io
import json
import math
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from psokit.api.optimizer import Optimizer
from psokit.api.session import holding
from psokit.cli.console import output_to_stderr, say
from psokit.cli.folder import made, refuse_strangers, write_each, write_result
from psokit.cli.results_sheet import ResultsSheet
from psokit.config.algorithm import Role
from psokit.config.formats import read_file
from psokit.config.model import Config, options_for
from psokit.engine.result import show_point
from psokit.errors import ConfigError, counted
from psokit.files import write_text
from psokit.options.references import relative_to
from psokit.problem.table import save_csv, write_csv
from psokit.storage.checkpoint import read_checkpoint
from psokit.storage.stored_run import CHECKPOINT

_PATIENCE = 300.0  # seconds to wait for other commands on the same folder


def suggest(
    file: Annotated[
        Path, typer.Argument(help="A config. It needs no objective, and may run code.")
    ],
    out: Annotated[Path, typer.Option(help="The folder that keeps the run.")],
    n: Annotated[int, typer.Option("-n", min=0, help="How many new points.")] = 1,
) -> None:
    """Print new points to evaluate, as CSV. Fill in `fun`, and give the file to `observe`."""
    table = {k: v for k, v in read_file(file).items() if k not in options_for(Role.EVALUATION)}
    if table.get("residuals"):
        raise ConfigError("a sheet has one `fun` for each point: use psokit.Optimizer", "residuals")
    with made(out), holding(out.resolve() / CHECKPOINT, _PATIENCE):
        refuse_strangers(out)
        _refuse_run_with_objective(out)
        with output_to_stderr(), relative_to(file.parent):
            given = Config(**table).model_dump(mode="json", exclude_unset=True)
            optimizer = _open(table, out)
            write_text(out / "config.json", json.dumps(given, indent=2, default=str))
            suggestions = optimizer.suggest(n)
        _write_files(optimizer, out)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # as `observe` reads it
    sheet = ResultsSheet(optimizer)
    write_csv(sys.stdout, sheet.columns, sheet.rows_for(suggestions), line_ending="\n")
    if len(suggestions) < n:
        waiting = f"The rest of the budget is pending: see {out / 'pending.csv'}."
        say(optimizer.result().message if optimizer.done else waiting)


def observe(
    folder: Annotated[Path, typer.Argument(help="The folder that `suggest` wrote.")],
    file: Annotated[Path, typer.Argument(help="A CSV file with the columns id and fun.")],
    correct: Annotated[
        bool, typer.Option("--correct", help="Let it replace results that were typed wrongly.")
    ] = False,
) -> None:
    """Record results. Rows with no `fun` are left for later, and rows with no `id` are added."""
    if not (folder / CHECKPOINT).is_file():
        raise ConfigError(f"there is no run in {folder}: start one with `psokit suggest`")
    with holding(folder.resolve() / CHECKPOINT, _PATIENCE), output_to_stderr():
        _refuse_run_with_objective(folder)
        table = read_file(folder / "config.json") | {"known": None}  # the run has those rows
        with relative_to(folder):
            optimizer = _open(table, folder)
        with optimizer.together():
            tally = ResultsSheet(optimizer).record(file, correct)
        _write_files(optimizer, folder)  # also if nothing is new: a kill may have left them behind
    if tally.repeated and not (tally.recorded or tally.corrected):
        raise ConfigError(f"{file} holds no new result: {tally.repeated[0]}")
    result = optimizer.result()
    done = f"Recorded {counted(tally.recorded, 'result')}; {len(optimizer.pending):,} pending."
    typer.echo("\n".join([*tally.corrected, done]))
    if result.config.objectives:
        typer.echo(
            f"The front has {counted(len(result.front), 'point')}: see {folder / 'front.csv'}."
        )
    elif math.isfinite(result.fun):
        error = f" ± {result.fun_error:.2g}" if (result.fun_error or 0) > 0 else ""
        best = float(f"{result.fun:.15g}")  # a mean's last digit is rounding
        typer.echo(f"The best is {best}{error}, at {show_point(result.x)}.")
    if optimizer.done:
        typer.echo(result.message)


def _refuse_run_with_objective(folder: Path) -> None:
    if (path := folder / CHECKPOINT).exists() and read_checkpoint(path).config["objective"]:
        raise ConfigError(f"{folder} holds a run that evaluates its own objective")


def _open(table: dict[str, Any], folder: Path) -> Optimizer:
    saved = {"checkpoint": folder.absolute() / CHECKPOINT, "resume": True}
    return Optimizer(**{"space": None} | table | saved)


def _write_files(optimizer: Optimizer, folder: Path) -> None:
    path, sheet = folder / "pending.csv", ResultsSheet(optimizer)
    if _has_unrecorded_text(path, sheet):
        say(
            f"{path} is left as it is, since it holds text that is not recorded. Give it to "
            "`psokit observe`, or move it away to have it written anew."
        )
    else:
        write_each([lambda: save_csv(path, sheet.columns, sheet.rows_for(optimizer.pending))])
    write_result(optimizer.result(), folder)


def _has_unrecorded_text(path: Path, sheet: ResultsSheet) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    try:
        return not sheet.holds_nothing_new(path)
    except ConfigError:  # we wrote it readable, so someone has typed in it
        return True
