"""`psokit run`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from psokit.api.loop import Loop
from psokit.api.session import holding
from psokit.cli.console import FAILED, output_to_stderr
from psokit.cli.folder import made, refuse_strangers, write_each, write_result
from psokit.config.formats import parse_toml, parse_yaml, read_file, with_option
from psokit.config.model import Config
from psokit.engine.result import Result
from psokit.errors import ConfigError, Interrupted, ObjectiveError
from psokit.files import write_text
from psokit.options.references import relative_to
from psokit.storage.stored_run import CHECKPOINT


def run(
    file: Annotated[Path, typer.Argument(help="A TOML, YAML or JSON config. It may run code.")],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change an option: velocity.inertia=0.7"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the checkpoint, result, trials and config.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue from the checkpoint.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw convergence and diversity here.")] = None,
    animate: Annotated[Path | None, typer.Option(help="Write a GIF of a 2-D swarm here.")] = None,
) -> None:
    """Run one config."""
    table: dict[str, Any] = read_file(file)
    for setting in settings or ():
        table = with_option(table, *_parse_setting(setting))
    if out is not None:
        refuse_strangers(out)
        table["checkpoint"] = out.absolute() / CHECKPOINT
    if resume:
        table["resume"] = True
    if plot or animate:
        table["record_positions"] = True
    with ExitStack() as stack:
        with output_to_stderr(), relative_to(file.parent):
            config = Config(**table)
            if out is not None:
                stack.enter_context(made(out))
            stack.enter_context(holding(config.checkpoint))
            loop = Loop(config, is_watched="progress" not in table)
        _run(loop, as_json, out, plot, animate)


def _run(
    loop: Loop, as_json: bool, out: Path | None, plot: Path | None, animate: Path | None
) -> None:
    if plot or animate:
        from psokit.plot import files as pictures

        pictures.check(loop.plan.space, plot, animate)

    try:
        with output_to_stderr():
            result = loop.run()
    except (Interrupted, ObjectiveError) as error:
        if error.result is not None and error.result.nfev:
            _report(error.result, as_json, out)
        raise
    is_written = _report(result, as_json, out)
    if plot or animate:
        with output_to_stderr():
            pictures.write(result, plot, animate)
    if not (result.success and is_written):
        raise typer.Exit(FAILED)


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
    if out is None:
        return True
    config = json.dumps(result.config.to_dict(), indent=2, default=str)
    # The config goes last, so that it never stands beside the result of an earlier run.
    return write_result(result, out) and write_each(
        [lambda: write_text(out / "config.json", config)]
    )
