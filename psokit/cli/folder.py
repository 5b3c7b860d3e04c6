"""The `--out` folder of a single run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from psokit.cli.console import say
from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.files import SaveError, write_text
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


def write_result(result: Result, folder: Path) -> bool:
    is_written = write_each([lambda: write_text(folder / "result.json", result.to_json())])
    return write_trials(result, folder) and is_written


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
