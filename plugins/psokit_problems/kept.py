"""Keeping a program's folders.

A worker cannot know whether its point is the best. So it keeps every folder as a candidate, and the
run's own process then leaves only the best.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

KEY = "_folder"
"""The entry of an `Outcome`'s `info` that names a candidate. Tables leave out such names."""
CANDIDATE = ".candidate-"


def store(folder: Path, keep: Path, prefix: str, stdout: IO[bytes], stderr: IO[bytes]) -> Path:
    """Move a program's files into a new folder in `keep`, with what it printed."""
    keep.mkdir(parents=True, exist_ok=True)
    target = Path(tempfile.mkdtemp(prefix=prefix, dir=keep))
    for entry in folder.iterdir():
        shutil.move(entry, target / entry.name)
    for name, printed in (("psokit-stdout.txt", stdout), ("psokit-stderr.txt", stderr)):
        printed.seek(0)
        with (target / name).open("wb") as file:
            shutil.copyfileobj(printed, file)
    return target


def is_ours(folder: Path) -> bool:
    return (folder / "psokit-stdout.txt").exists()


def only_best(
    keep: Path, best: dict[str, Any] | None, others: Sequence[dict[str, Any]] | None
) -> None:
    # Names may come from a checkpoint, so only those that are really there are used.
    candidates = {path.name: path for path in keep.glob(f"{CANDIDATE}*")}
    if (winner := candidates.pop((best or {}).get(KEY, ""), None)) is not None:
        place = keep / "best"
        shutil.rmtree(place, ignore_errors=True)
        winner.rename(place)
    names = candidates if others is None else {info.get(KEY) for info in others}
    for name in candidates.keys() & names:
        shutil.rmtree(candidates[name], ignore_errors=True)
