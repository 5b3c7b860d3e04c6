"""`psokit list`, `describe` and `schema`."""

import json
import sys
from typing import Annotated

import typer

from psokit.cli.console import say
from psokit.config import schema as schemas
from psokit.config.registry import KINDS, Registry, load_registry
from psokit.errors import ConfigError, suggest
from psokit.options.base import normal_name

_LISTED = ("preset", *KINDS)
Plugins = Annotated[
    list[str] | None, typer.Option("--plugin", help="Include this module or .py file.")
]


def _registry(plugins: list[str] | None) -> Registry:
    registry = load_registry(plugins or ())
    for origin, why in registry.broken.items():
        say(f"The plugin {origin} failed to load: {why}")
    return registry


def list_all(plugins: Plugins = None) -> None:
    """List the presets and strategies that are installed."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    registry = _registry(plugins)
    entries = [entry for kind in _LISTED for entry in registry.of_kind(kind)]
    rows = [(entry.kind, entry.name, entry.origin, schemas.summary(entry)) for entry in entries]
    if not sys.stdout.isatty():
        for row in rows:
            typer.echo("{:12} {:19} {:16} {}".format(*row))
        return
    table = Table(box=None, pad_edge=False)
    for heading in ("kind", "name", "from", "what it does"):
        table.add_column(heading, no_wrap=heading in ("kind", "name"), overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def describe(
    name: Annotated[str | None, typer.Argument(help="A strategy or a preset.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Describe them all.")] = False,
    plugins: Plugins = None,
) -> None:
    """Show a strategy's options, defaults, meaning and reference."""
    registry = _registry(plugins)
    entries = [entry for entry in registry.entries if entry.kind in _LISTED]
    if everything:
        text = schemas.reference_page(registry)
    elif name is None:
        raise ConfigError("give a name from `psokit list`, or --all")
    elif matches := [entry for entry in entries if entry.name == normal_name(name)]:
        text = "\n".join(map(schemas.describe, matches))
    else:
        raise ConfigError(f"nothing is called {name!r}. {suggest(name, {e.name for e in entries})}")
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(text))
    else:
        typer.echo(text.encode(), nl=False)


def schema(plugins: Plugins = None) -> None:
    """Print the JSON Schema of config files, for editors."""
    typer.echo(json.dumps(schemas.config_schema(_registry(plugins)), indent=2))
