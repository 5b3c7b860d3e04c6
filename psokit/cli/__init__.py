"""The `psokit` command."""

import io
import sys
from collections.abc import Callable

import typer

from psokit.cli import by_hand, catalogue, profile, scaffold, sensitivity, single, studies, tune
from psokit.cli.console import reporting_errors

app = typer.Typer(
    help="Particle swarm optimisation from config files.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "run": single.run,
    "profile": profile.profile,
    "sensitivity": sensitivity.sensitivity,
    "suggest": by_hand.suggest,
    "observe": by_hand.observe,
    "compare": studies.compare,
    "tune": tune.tune,
    "report": studies.report,
    "list": catalogue.list_all,
    "describe": catalogue.describe,
    "schema": catalogue.schema,
    "new-plugin": scaffold.new_plugin,
}
for name, command in _COMMANDS.items():
    app.command(name)(reporting_errors(command))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a narrow encoding must not cost a result
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="psokit")
