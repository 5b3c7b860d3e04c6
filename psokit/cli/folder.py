"""The `--out` folder of a single run."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from psokit.cli.console import say
from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.files import SaveError, write_text
from psokit.storage.stored_run import CHECKPOINT

SAMPLE = "sensitivity"
"""The folder within it that `psokit sensitivity` writes, so that a run's files are left alone."""


@contextmanager
def made(folder: Path) -> Iterator[None]:
    """A folder that is removed again if it is new and a refusal leaves it empty."""
    new = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for each in new:
                each.rmdir()


def refuse_strangers(folder: Path) -> None:
    """Refuse to overwrite files that no run of ours has written."""
    if not (folder / CHECKPOINT).exists():
        names = ("config.json", "result.json", "trials.csv", "front.csv", "pending.csv")
        for path in filter(Path.exists, (folder / name for name in names)):
            raise ConfigError(f"{path} would be overwritten: name another folder", "--out")


def write_each(writers: Iterable[Callable[[], object]]) -> bool:
    """Write files that are made from the checkpoint. One that is open in Excel stops no other."""
    are_written = True
    for write in writers:
        try:
            write()
        except SaveError as error:
            are_written = False
            say(f"Warning: {error}. It is out of date, but the checkpoint has everything.")
    return are_written


def write_result(result: Result, folder: Path, config: str | None = None) -> bool:
    def write() -> None:
        write_text(folder / "result.json", result.to_json())
        if config is not None:  # only now, so that it never stands beside an earlier result
            write_text(folder / "config.json", config)

    return write_each([write]) & write_trials(result, folder)


def write_run(result: Result, folder: Path) -> bool:
    """With the config that repeats it."""
    return write_result(result, folder, json.dumps(result.config.to_dict(), indent=2, default=str))


def write_trials(result: Result, folder: Path) -> bool:
    def trials() -> None:
        try:
            result.trials.to_csv(folder / "trials.csv")
        except ConfigError as error:
            (folder / "trials.csv").unlink(missing_ok=True)  # an earlier one would be only a part
            say(f"There is no trials.csv, since {error.cause}.")

    def front() -> None:
        result.front.to_csv(folder / "front.csv")

    return write_each([front, trials] if result.config.objectives else [trials])
