"""What must stay the same for stored work to be continued."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from psokit.config.model import Config, Role, options_for
from psokit.config.resolve import Plan
from psokit.storage.describing import Describer, hash_bytes


def fingerprint(plan: Plan, thorough: bool = False) -> dict[str, str]:
    """A digest of the code and data behind each option, which its JSON form does not show."""
    keys = ("objective", "args", *options_for(Role.SHAPE))
    return {key: digest(getattr(plan.config, key), thorough) for key in keys if key != "x0"}


def digest(value: Any, thorough: bool = False) -> str:
    return hash_bytes(json.dumps(Describer(thorough)(value), sort_keys=True).encode())


def changed_options(stored: Mapping[str, Any], config: Config) -> list[str]:
    """The options that shape a search, and differ from those of a stored, resolved config."""
    keys = options_for(Role.SHAPE)
    now = json.loads(json.dumps(config.model_dump(mode="json", include=set(keys)), default=str))
    if isinstance(now["space"], dict) and list(now["space"]) != list(stored["space"]):
        return ["space"]
    return [key for key in keys if not _same(stored.get(key), now[key])]


def _same(stored: Any, now: Any) -> bool:
    if isinstance(stored, dict) and isinstance(now, dict):
        # A function is known by what it does, and not by its name or its folder.
        return all(_same(stored.get(key), now.get(key)) for key in {*stored, *now} - {"function"})
    if isinstance(stored, list) and isinstance(now, list):
        return len(stored) == len(now) and all(map(_same, stored, now))
    if isinstance(stored, str) and isinstance(now, str):
        return _without_address(stored) == _without_address(now)
    # An option that a later release adds is absent from the stored config, and off by default.
    return bool(stored == now) or (stored is None and now in ([], False))


def _without_address(text: str) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)
