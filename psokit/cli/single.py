"""`psokit run`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from psokit.api.loop import Loop
from psokit.api.session import holding
from psokit.cli.console import FAILED, output_to_stderr
from psokit.cli.folder import made, refuse_strangers, write_run
from psokit.config.formats import parse_toml, parse_yaml, read_file, with_option
from psokit.config.model import Config
from psokit.engine.result import Result
from psokit.errors import ConfigError, Interrupted, ObjectiveError
from psokit.options.references import relative_to
from psokit.storage.stored_run import CHECKPOINT

ConfigFile = Annotated[Path, typer.Argument(help="A TOML, YAML or JSON config. It may run code.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change an option: velocity.inertia=0.7"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Resume = Annotated[bool, typer.Option("--resume", help="Continue from the checkpoint.")]


def run(
    file: ConfigFile,
    settings: Settings = None,
    as_json: AsJson = False,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the checkpoint, result, trials and config.")
    ] = None,
    resume: Resume = False,
    plot: Annotated[Path | None, typer.Option(help="Draw convergence and diversity here.")] = None,
    animate: Annotated[Path | None, typer.Option(help="Write a GIF of a 2-D swarm here.")] = None,
) -> None:
    """Run one config."""
    table = with_settings(read_file(file), settings)
    if plot or animate:
        table["record_positions"] = True
    with opened(table, file, out, resume) as loop:
        if plot or animate:
            from psokit.plot import files as pictures

            pictures.check(loop.plan.space, plot, animate)
        result, is_written = finished(loop, partial(_report, as_json=as_json, out=out))
    if plot or animate:
        with output_to_stderr():
            pictures.write(result, plot, animate)
    if not (result.success and is_written):
        raise typer.Exit(FAILED)


def with_settings(table: dict[str, Any], settings: list[str] | None) -> dict[str, Any]:
    for setting in settings or ():
        table = with_option(table, *_parse_setting(setting))
    return table


@contextmanager
def opened(table: dict[str, Any], file: Path, out: Path | None, resume: bool) -> Iterator[Loop]:
    """The loop for the options of a file. Meanwhile, no other run can have its checkpoint."""
    if out is not None:
        refuse_strangers(out)
        table["checkpoint"] = out.absolute() / CHECKPOINT
    if resume:
        table["resume"] = True
    with ExitStack() as stack:
        with output_to_stderr(), relative_to(file.parent):
            config = Config(**table)
            if out is not None:
                stack.enter_context(made(out))
            stack.enter_context(holding(config.checkpoint))
            loop = Loop(config, is_watched="progress" not in table)
        yield loop


def finished(loop: Loop, report: Callable[[Result], bool]) -> tuple[Result, bool]:
    """Its result, and what `report` returns for that. One that is broken off is reported too."""
    try:
        with output_to_stderr():
            result = loop.run()
    except (Interrupted, ObjectiveError) as error:
        if error.result is not None and error.result.nfev:
            report(error.result)
        raise
    return result, report(result)


def _parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise ConfigError(f"expected KEY=VALUE (got {setting!r})", "--set")
    try:
        return key.strip(), parse_toml(f"value = {text}")["value"]
    except ValueError:
        pass  # a bare word, perhaps
    try:
        return key.strip(), parse_yaml(text)
    except ValueError as error:
        raise ConfigError(f"cannot read {text!r}: {error}", key) from None


def _report(result: Result, as_json: bool, out: Path | None) -> bool:
    """Returns whether every file was written."""
    typer.echo(result.to_json() if as_json else result.summary(variables=1000))
    return out is None or write_run(result, out)
