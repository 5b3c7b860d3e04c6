"""Keeping a program's folders, in a place that other runs may share.

A worker cannot know whether its point is the best. So it keeps every folder as a candidate, and the
run's own process then leaves only the best. A candidate's name holds the mark of its run, and a
best folder holds a claim, so that no run touches what another has kept.
"""

import json
import logging
import os
import secrets
import shutil
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from psokit_problems.folders import remove

KEY = "_folder"
"""The entry of an `Outcome`'s `info` that names a candidate. Tables leave out such names."""
_CANDIDATE = ".candidate-"
_CLAIM = ".psokit-claim"
_MOST_RIVALS = 1000  # runs that may take a free name just before this one does

_log = logging.getLogger(__name__)
_thread = threading.local()


@dataclass(frozen=True)
class Shelf:
    """Where the evaluations of one run put their folders, in any process."""

    keep: Path
    mark: str

    def store(
        self, folder: Path, point: Mapping[str, str], outputs: Sequence[IO[bytes]], failed: bool
    ) -> str | None:
        """Move a program's files into a new folder, and return its name, if one could be made."""
        prefix, target = "failed-" if failed else f"{_CANDIDATE}{self.mark}-", None
        try:
            self.keep.mkdir(parents=True, exist_ok=True)
            target = Path(tempfile.mkdtemp(prefix=prefix, dir=self.keep))
            for entry in list(folder.iterdir()):
                _move(entry, target / entry.name)
            (target / "psokit-point.json").write_text(json.dumps(point), encoding="utf-8")
            for name, printed in zip(("stdout", "stderr"), outputs, strict=True):
                printed.seek(0)
                with (target / f"psokit-{name}.txt").open("wb") as file:
                    shutil.copyfileobj(printed, file)
        except OSError as error:  # the evaluation is worth more than its files
            _log.warning("A program's folder could not be kept whole: %s", error)
        return None if target is None else target.name


class Keeper:
    """Leaves one best folder for a run. It lives in the run's own process."""

    def __init__(self, keep: Path) -> None:
        self.shelf = Shelf(keep, secrets.token_hex(6))
        self._marks = {self.shelf.mark}  # and those that the run had before it was resumed
        self._place: Path | None = None
        self._placed: str | None = None  # the candidate that was last seen to
        # No `tidy` follows a check of stored results, or an evaluation that outlasts its run.
        self._sweep = weakref.finalize(self, _sweep, self.shelf, os.getpid())
        _thread.keepers = [*(each for each in _keepers() if each()), weakref.ref(self)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, (self.shelf.keep, self.shelf.mark)  # all that a worker needs

    def store(
        self, folder: Path, point: Mapping[str, str], outputs: Sequence[IO[bytes]], failed: bool
    ) -> str | None:
        return self.shelf.store(folder, point, outputs, failed)

    def tidy(self, best: dict[str, Any] | None, others: Sequence[dict[str, Any]] | None) -> None:
        winner, is_final = str((best or {}).get(KEY, "")), others is None
        # Names may come from a checkpoint, so only those that are really there are used.
        candidates = {path.name: path for path in self.shelf.keep.glob(f"{_CANDIDATE}*")}
        try:
            if winner and _mark_of(winner) not in self._marks:
                self._inherit(winner)
            if winner in candidates:
                self._promote(candidates[winner], is_final)
            if is_final and self._place is not None and self._placed is not None:
                # From now on only a checkpoint that has this very best may replace it.
                _write_claim(self._place, [self._placed])
        except OSError as error:
            if is_final:  # until then, the next call tries again
                _log.warning("The best folder could not be put in its place: %s", error)
        unwanted = candidates.keys() if others is None else {info.get(KEY) for info in others}
        for name in (candidates.keys() & unwanted) - {winner}:
            if _mark_of(name) in self._marks:
                remove(candidates[name])
        if is_final:
            if self._placed != winner:  # it is still a candidate, and must outlast the run
                self._sweep.detach()
            _thread.keepers = [each for each in _keepers() if each() is not self]

    def _inherit(self, winner: str) -> None:
        """Take over from the run that this one resumes, whose best was `winner`."""
        self._marks.add(_mark_of(winner))
        for place in self.shelf.keep.glob("best*"):
            claim = _read_claim(place)
            # After a kill, the folder may be a step ahead of the checkpoint, or behind it.
            if self._place is None and {winner, _mark_of(winner)} & {*claim}:
                self._place, self._placed = place, claim[0]
                self._marks.update(claim[1:])
                _write_claim(place, [claim[0], *self._marks])

    def _promote(self, candidate: Path, is_final: bool) -> None:
        _write_claim(candidate, [candidate.name, *self._marks])
        place = self._place
        if place is not None and place.exists() and _read_claim(place)[:1] != [self._placed]:
            self._place = None  # it has changed hands
        try:
            if self._place is not None:
                _replace(self._place, candidate)
        except OSError:  # Windows moves no folder in which a file is open
            if not is_final:
                raise
            self._place = None
        if self._place is None:
            self._place = _take_free_place(candidate)
        self._placed = candidate.name


def keeper_of(keep: Path) -> Keeper | None:
    """That of the run in this thread. Several runs may share one objective, so it holds none."""
    living = (each() for each in reversed(_keepers()))
    return next((keeper for keeper in living if keeper and keeper.shelf.keep == keep), None)


def _keepers() -> list[weakref.ref[Keeper]]:
    return getattr(_thread, "keepers", [])


def _mark_of(candidate: str) -> str:
    return candidate.removeprefix(_CANDIDATE).partition("-")[0]


def _read_claim(place: Path) -> list[str]:
    """The candidate that it was, and then the marks of its run if that has not ended."""
    try:
        return (place / _CLAIM).read_text(encoding="utf-8", errors="replace").split()
    except OSError:
        return []


def _write_claim(place: Path, words: list[str]) -> None:
    (place / _CLAIM).write_text(" ".join(words), encoding="utf-8")


def _aside(place: Path) -> Path:
    return place.with_name(f".{place.name}.old")


def _replace(place: Path, candidate: Path) -> None:
    if place.exists():
        remove(_aside(place))
        place.rename(_aside(place))
    try:
        candidate.rename(place)
    except OSError:
        with suppress(OSError):
            _aside(place).rename(place)
        raise
    remove(_aside(place))


def _take_free_place(candidate: Path) -> Path:
    """Rename it `best`, or else `best-2` and so on. No renaming replaces a folder with files."""
    keep = candidate.parent
    for number in range(1, len(list(keep.iterdir())) + _MOST_RIVALS):
        place = keep / ("best" if number == 1 else f"best-{number}")
        if os.path.lexists(place) or _aside(place).exists():  # its owner may be replacing it
            continue
        try:
            return candidate.rename(place)
        except OSError:
            if not (place.exists() or _aside(place).exists()):
                raise
    raise FileExistsError(f"{keep} has no free name")


def _move(entry: Path, target: Path) -> None:
    try:
        shutil.move(entry, target)
    except OSError as error:
        if entry.is_dir() or not target.exists():  # else it was copied, and is only still open
            _log.warning("A program's %s could not be moved whole: %s", entry.name, error)


def _sweep(shelf: Shelf, owner: int) -> None:
    if os.getpid() == owner:  # a forked child has a copy of the keeper
        for path in shelf.keep.glob(f"{_CANDIDATE}{shelf.mark}-*"):
            remove(path)
