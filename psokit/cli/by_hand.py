"""`psokit suggest` and `psokit observe`: a run whose points are evaluated by hand."""

from __future__ import annotations

import io
import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from psokit.api.optimizer import Optimizer, Suggestion
from psokit.api.session import holding
from psokit.cli.console import output_to_stderr, say
from psokit.cli.folder import made, refuse_strangers, write_each, write_result
from psokit.config.algorithm import Role
from psokit.config.formats import read_file
from psokit.config.model import Config, options_for
from psokit.engine.result import show_point
from psokit.errors import ConfigError, counted
from psokit.files import write_text
from psokit.options.references import relative_to
from psokit.problem.columns import objective_columns, variable_columns
from psokit.problem.given import encode, encode_columns, values_of
from psokit.problem.notation import read_variables
from psokit.problem.space import Space
from psokit.problem.table import as_cell, as_values, save_csv, write_csv
from psokit.storage.checkpoint import read_checkpoint
from psokit.storage.points import read_points
from psokit.storage.sheets import Sheet, is_blank, read_sheet
from psokit.storage.stored_run import CHECKPOINT

_PATIENCE = 300.0  # seconds to wait for other commands on the same folder
_ROUNDING = 0.01  # of a range: a point in a sheet may be this far from the one suggested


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
    write_csv(sys.stdout, *_as_rows(suggestions, optimizer), line_ending="\n")
    if len(suggestions) < n:
        waiting = f"The rest of the budget is pending: see {out / 'pending.csv'}."
        say(optimizer.result().message if optimizer.done else waiting)


def observe(
    folder: Annotated[Path, typer.Argument(help="The folder that `suggest` wrote.")],
    file: Annotated[Path, typer.Argument(help="A CSV file with the columns id and fun.")],
) -> None:
    """Record results. Rows with no `fun` are left for later, and rows with no `id` are added."""
    if not (folder / CHECKPOINT).is_file():
        raise ConfigError(f"there is no run in {folder}: start one with `psokit suggest`")
    with holding(folder.resolve() / CHECKPOINT, _PATIENCE), output_to_stderr():
        _refuse_run_with_objective(folder)
        table = read_file(folder / "config.json") | {"known": None}  # the run has those rows
        with relative_to(folder):
            optimizer = _open(table, folder)
        sheet = read_sheet(
            file, ("id", *variable_columns(_space_of(optimizer)), *_value_columns(optimizer))
        )
        with optimizer.together():
            recorded, repeated = _record(sheet, optimizer)
        _write_files(optimizer, folder)  # also if nothing is new: a kill may have left them behind
    if repeated and not recorded:
        raise ConfigError(f"{sheet.source} holds no new result: {repeated[0]}")
    result = optimizer.result()
    typer.echo(f"Recorded {counted(recorded, 'result')}; {len(optimizer.pending):,} pending.")
    if result.config.objectives:
        typer.echo(
            f"The front has {counted(len(result.front), 'point')}: see {folder / 'front.csv'}."
        )
    elif math.isfinite(result.fun):
        typer.echo(f"The best is {result.fun!r}, at {show_point(result.x)}.")
    if optimizer.done:
        typer.echo(result.message)


def _refuse_run_with_objective(folder: Path) -> None:
    if (path := folder / CHECKPOINT).exists() and read_checkpoint(path).config["objective"]:
        raise ConfigError(f"{folder} holds a run that evaluates its own objective")


def _open(table: dict[str, Any], folder: Path) -> Optimizer:
    saved = {"checkpoint": folder.absolute() / CHECKPOINT, "resume": True}
    return Optimizer(**{"space": None} | table | saved)


def _space_of(optimizer: Optimizer) -> Space:
    return Space(read_variables(optimizer.result().config.space))


def _value_columns(optimizer: Optimizer) -> list[str]:
    return objective_columns(_space_of(optimizer), list(optimizer.result().config.signs))


def _as_rows(suggestions: list[Suggestion], optimizer: Optimizer) -> tuple[list[str], list[Any]]:
    space, blank = _space_of(optimizer), dict.fromkeys(_value_columns(optimizer), "")
    cells = [map(as_cell, values_of(space, each.x, inactive="")) for each in suggestions]
    rows = [[each.id, *own, *blank.values()] for each, own in zip(suggestions, cells, strict=True)]
    return ["id", *variable_columns(space), *blank], rows


def _write_files(optimizer: Optimizer, folder: Path) -> None:
    path = folder / "pending.csv"
    if _has_unrecorded_text(path, optimizer):
        say(
            f"{path} is left as it is, since it holds text that is not recorded. Give it to "
            "`psokit observe`, or move it away to have it written anew."
        )
    else:
        write_each([lambda: save_csv(path, *_as_rows(optimizer.pending, optimizer))])
    write_result(optimizer.result(), folder)


def _has_unrecorded_text(path: Path, optimizer: Optimizer) -> bool:
    """Whether the list of pending points may hold anything that the run does not."""
    if not path.is_file() or not path.stat().st_size:
        return False
    try:
        return not _is_all_recorded(path, optimizer)
    except ConfigError:  # we wrote it readable, so someone has typed in it
        return True


def _is_all_recorded(path: Path, optimizer: Optimizer) -> bool:
    space, names = _space_of(optimizer), _value_columns(optimizer)
    sheet = read_sheet(path, own := ("id", *variable_columns(space), *names))
    read = [sheet.find(name, own) for name in own]
    if any(any(cells) for _, cells in sheet.columns if not any(cells is each for each in read)):
        return False
    ids, columns = sheet.require("id", own), {name: sheet.require(name, own) for name in names}
    (observed, costs_at), has_table = _results_of(optimizer), optimizer.result().has_trials
    pending = {each.id: each.x for each in optimizer.pending}
    for row in range(len(sheet)):
        number, cells = sheet.number(ids[row], row, "id"), [each[row] for each in columns.values()]
        if number is not None and not any(cells):
            if number in pending:
                _check_point(sheet, space, row, pending[int(number)])
            continue
        if number in pending or not (all(cells) or "failed" in map(str.lower, cells)):
            return False
        if number is None:
            same = costs_at.get(space.keys(encode(space, _point_in(sheet, space, row)))[0], [])
        elif not has_table:  # so there is nothing to compare with
            continue
        else:
            same = [observed[number]] if number in observed else []
        if not any(_agree(each, _values_in(sheet, columns, row)) for each in same):
            return False
    return True


def _results_of(optimizer: Optimizer) -> tuple[dict[float, Any], dict[bytes, list[Any]]]:
    """The recorded values, by id and by point."""
    space, result = _space_of(optimizer), optimizer.result()
    observed, costs_at = {}, dict[bytes, list[Any]]()
    if result.has_trials:
        earlier = result.trials
        values = np.column_stack([earlier[name] for name in _value_columns(optimizer)])
        observed = dict(zip(earlier["id"].tolist(), values, strict=True))
        cells = [as_values(earlier[name]) for name in variable_columns(space)]
        for key, own in zip(space.keys(encode_columns(space, cells)[0]), values, strict=True):
            costs_at.setdefault(key, []).append(own)
    return observed, costs_at


def _agree(recorded: Any, typed: Any) -> bool:
    return np.allclose(recorded, typed, rtol=1e-12, atol=0, equal_nan=True)


def _record(sheet: Sheet, optimizer: Optimizer) -> tuple[int, list[str]]:
    """A sheet that is filled in bit by bit may repeat its earlier results, but not change them."""
    space = _space_of(optimizer)
    names = variable_columns(space)
    ids = sheet.require("id", names)
    columns = {name: sheet.require(name, names) for name in _value_columns(optimizer)}
    observed, costs_at = _results_of(optimizer)
    pending = {each.id: each.x for each in optimizer.pending}
    recorded, repeated, seen = 0, list[str](), set[float]()
    for row in range(len(sheet)):
        if (cost := _values_in(sheet, columns, row)) is None:
            continue
        number = sheet.number(ids[row], row, "id")
        try:
            if number is None:
                point = _point_in(sheet, space, row)
                same = costs_at.get(space.keys(encode(space, point))[0], [])
                if any(_agree(each, cost) for each in same):
                    repeated.append(f"{sheet.place(row)} has already been added")
                    continue
                optimizer.add(point, cost)
            elif number in seen:
                raise ConfigError(f"the id {ids[row]} is repeated")
            elif number in observed and _agree(observed[number], cost):
                repeated.append(f"the point {ids[row]} has already been observed")
                continue
            else:
                if number in pending:
                    _check_point(sheet, space, row, pending[int(number)])
                optimizer.observe(int(number) if number.is_integer() else ids[row], cost)
                seen.add(number)
        except ConfigError as error:
            where = "" if error.cause.startswith(sheet.source) else f"{sheet.place(row)}: "
            raise ConfigError(f"{where}{error.cause}. Nothing was recorded") from None
        recorded += 1
    sheet.check_numbers()
    return recorded, repeated


def _values_in(sheet: Sheet, columns: dict[str, Sequence[Any]], row: int) -> Any:
    """A row's results: NaN if it says "failed", and None until each objective has a value."""
    cells = {name: column[row] for name, column in columns.items()}
    if "failed" in (str(cell).lower() for cell in cells.values()):
        return math.nan
    if missing := [name for name, cell in cells.items() if is_blank(cell)]:
        if len(missing) < len(cells):
            say(f"{sheet.place(row)} is left for later, since it has no {', '.join(missing)}.")
        return None
    values = [sheet.number(cell, row, name) for name, cell in cells.items()]
    return values[0] if len(values) == 1 else values


def _point_in(sheet: Sheet, space: Space, row: int, default: list[Any] | None = None) -> Any:
    position, inside = read_points(sheet, space, [row], default)
    if not inside.all():
        raise ConfigError("its point is outside the space")
    return space.point(position[0])


def _check_point(sheet: Sheet, space: Space, row: int, suggested: Any) -> None:
    """Catch a sheet in which only some columns were sorted."""
    given = _point_in(sheet, space, row, values_of(space, suggested))
    apart = np.abs(encode(space, given) - encode(space, suggested))[0]
    if (apart > np.where(space.levels == 0, _ROUNDING * space.span, 0)).any():
        raise ConfigError(
            f"its id was suggested for {show_point(suggested)}. If you tried another point, clear "
            "the id"
        )
