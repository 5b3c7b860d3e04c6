"""The `--out` folder of a single run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from psokit.cli.console import say
from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.files import write_text
from psokit.storage.stored_run import CHECKPOINT


@contextmanager
def made(folder: Path) -> Iterator[None]:
    """A folder that is removed again if it is new and a refusal leaves it empty."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def refuse_strangers(folder: Path) -> None:
    """Refuse to overwrite files that no run of ours has written."""
    if not (folder / CHECKPOINT).exists():
        names = ("config.json", "result.json", "trials.csv", "front.csv", "pending.csv")
        for path in filter(Path.exists, (folder / name for name in names)):
            raise ConfigError(f"{path} would be overwritten: name another folder", "--out")


def write_result(result: Result, folder: Path) -> None:
    write_text(folder / "result.json", result.to_json())
    write_trials(result, folder)


def write_trials(result: Result, folder: Path) -> None:
    if result.config.objectives:
        result.front.to_csv(folder / "front.csv")
    try:
        result.trials.to_csv(folder / "trials.csv")
    except ConfigError as error:
        (folder / "trials.csv").unlink(missing_ok=True)  # an earlier one would be only a part
        say(f"There is no trials.csv, since {error.cause}.")
