"""`psokit new-plugin`."""

import keyword
import re
import sys
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from psokit.config.registry import KINDS, load_registry
from psokit.errors import ConfigError
from psokit.options.base import normal_name

Kind = StrEnum("Kind", [*KINDS, "solver", "wrapper"])  # type: ignore[misc]
"""A solver is a searcher with a loop of its own, and a wrapper one with another inside it."""


def new_plugin(
    folder: Annotated[Path, typer.Argument(help="A new folder. Its name names the strategy.")],
    kind: Annotated[Kind, typer.Option(help="What the plugin is.")] = Kind["velocity"],
) -> None:
    """Write an installable plugin package, with a working strategy, a test and a config."""
    name = normal_name(folder.resolve().name).removeprefix("psokit-")
    module, class_name = f"psokit_{name}".replace("-", "_"), name.title().replace("-", "")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or keyword.iskeyword(class_name):
        raise ConfigError(f"name the folder with ASCII letters, digits and hyphens (got {name!r})")
    key = "searcher" if kind in ("solver", "wrapper") else kind
    if name in {entry.name for entry in load_registry().of_kind(key)} or module in sys.modules:
        raise ConfigError(f"the name {name!r} is taken by an installed plugin")
    if folder.exists() and any(folder.iterdir()):
        raise ConfigError(f"{folder} is not empty")

    choice = f'mutations = ["{name}"]' if kind == "mutation" else f'{key} = "{name}"'
    if kind != "objective":
        choice += '\nobjective = { name = "sphere", dimensions = 5 }'
    values = {"name": name, "module": module, "Class": class_name, "kind": kind, "choice": choice}
    for target, template in {
        "pyproject.toml": "pyproject",
        f"src/{module}/__init__.py": str(kind),
        f"tests/test_{module}.py": "test",
        "example.toml": "example",
    }.items():
        text = (files("psokit.cli") / "templates" / f"{template}.txt").read_text(encoding="utf-8")
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        (folder / target).write_text(Template(text).substitute(values), encoding="utf-8")
    typer.echo(
        f"Wrote the {kind} plugin {name!r}; its code is in src/{module}. In {folder}, run:\n"
        '  pip install -e ".[test]"\n  psokit run example.toml\n  pytest'
    )
