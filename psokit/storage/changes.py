"""What has changed in an objective since it gave some stored values.

No number of fresh evaluations can show that all the other values still hold. So a change is told
from fingerprints. But an objective may itself change what it refers to, such as a counter or a log
file. That shows in a second fingerprint, taken after a call, and is no change. Nor are
arguments that are as the run itself left them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from psokit.config.model import Config
from psokit.errors import listed
from psokit.storage.fingerprint import Fingerprint, fingerprint
from psokit.storage.migrations import FORMAT_2_METHOD, format_2_fingerprint


@dataclass(frozen=True)
class Changes:
    data: list[str]
    """The arguments and files that have changed, by name."""
    is_edited: bool
    """Whether the code has, or a value that it refers to."""

    def __bool__(self) -> bool:
        return bool(self.data) or self.is_edited

    def __str__(self) -> str:
        names = self.data or ["its code"]
        return f"{listed(names)} {'has' if len(names) == 1 else 'have'} changed"


class Watch:
    """Make one before the objective is called, and ask for its `changes` after."""

    def __init__(self, stored: Fingerprint, config: Config, checkpoint: Path | None = None) -> None:
        self._stored, self._config, self._checkpoint = stored, config, checkpoint
        self._before = self._look()
        self.suspected = _between(stored, self._before, self._before)
        """The changes, with those that the objective itself may have made."""

    def _look(self) -> Fingerprint:
        method = self._stored.method
        if method == FORMAT_2_METHOD:
            return format_2_fingerprint(self._config)
        if method is None:
            return self._stored
        return fingerprint(self._config, self._checkpoint, method)

    def changes(self) -> Changes:
        if not self.suspected:
            return self.suspected
        return _between(self._stored, self._before, self._look())


def origin_of(fingerprint: Fingerprint, edits: int) -> Fingerprint:
    """That of a run's values. If its code was edited on the way, no code matches them all."""
    return replace(fingerprint, code={"text": "edited"}) if edits else fingerprint


def _between(stored: Fingerprint, before: Fingerprint, after: Fingerprint) -> Changes:
    def changed(old: dict[str, str], now: dict[str, str], later: dict[str, str]) -> list[str]:
        # A member that comes or goes shows in its container's digest. Such a file is an output or
        # a flag, since a missing input fails the check.
        return [
            name
            for name in old
            if name in now
            and old[name] != now[name] == later.get(name)
            and before.times.get(name) == after.times.get(name)
        ]

    code = changed(stored.code, before.code, after.code)
    data = changed(stored.data, before.data, after.data)
    if (left := stored.left) is not None:
        data = [n for n in data if not n.startswith("args") or left.get(n) != before.data.get(n)]
    return Changes(data, bool(code))
