"""What has changed since work was stored, as far as can be told without evaluating anything.

Other options or other strategies make another run. The objective is never judged here, since no
digest can show that it still gives the same values: that is checked by evidence.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from psokit.config.model import Config, Role, options_for
from psokit.config.plan import Plan
from psokit.storage.digests import code_digest, data_digest, file_digest


class Fingerprint(NamedTuple):
    """Digests of what a config's JSON does not show. They are None where a file had none."""

    strategies: dict[str, str] | None = None
    """The code that the user wrote, for each option that chooses a strategy."""
    code: str | None = None
    """The objective and the constraints. If it differs, more stored points are checked."""
    data: str | None = None
    """Their arguments and files. If it differs, a noisy objective counts as changed."""

    def changed_strategies(self, now: Fingerprint) -> list[str]:
        old, new = self.strategies or {}, now.strategies or {}
        return [key for key in old if new.get(key) != old[key]]


def fingerprint(plan: Plan, with_data: bool = False) -> Fingerprint:
    """With `with_data`, a strategy has also changed when a value that it refers to has."""
    config = plan.config
    chosen = {key: getattr(config, key) for key in options_for(Role.PRESET)}
    strategies = {
        key: code_digest(part, with_data)
        for key, part in chosen.items()
        if part and not isinstance(part, str | int)
    }
    args = config.args.values() if isinstance(config.args, dict) else config.args
    files = [Path(arg) for arg in args if isinstance(arg, str) and os.path.isfile(arg)]  # noqa: PTH113
    files += [*config.paths.values(), *(plan.objective.inputs() if plan.objective else ())]
    return Fingerprint(
        strategies,
        code_digest([config.objective, *config.constraints], with_data=True)
        + data_digest(_as_json(config, ["objective"])),
        data_digest([*map(data_digest, args), *map(file_digest, files)]),
    )


def changed_options(stored: Mapping[str, Any], config: Config, keys: Iterable[str]) -> list[str]:
    """Those of `keys` in which a resolved config differs from a stored one."""
    now = _as_json(config, keys)
    return [
        key for key in now if not _same(_essence(key, stored.get(key)), _essence(key, now[key]))
    ]


def _as_json(config: Config, keys: Iterable[str]) -> dict[str, Any]:
    table = config.model_dump(mode="json", include=set(keys))
    return json.loads(json.dumps(table, default=str))  # type: ignore[no-any-return]


def _essence(key: str, value: Any) -> Any:
    if key in ("space", "objectives") and isinstance(value, dict):
        return [[name, variable] for name, variable in value.items()]  # their order matters
    if key == "constraints":  # a function is known by what it gives, and not by its name
        return [table | {"function": None, "name": None} for table in value]
    return value


def _same(stored: Any, now: Any) -> bool:
    if isinstance(stored, dict) and isinstance(now, dict):
        return all(_same(stored.get(key), now.get(key)) for key in {*stored, *now})
    if isinstance(stored, list) and isinstance(now, list):
        return len(stored) == len(now) and all(map(_same, stored, now))
    if isinstance(stored, str) and isinstance(now, str):
        return _without_places(stored) == _without_places(now)
    # An option that a later release adds is absent from the stored config, and empty by default.
    return bool(stored == now) or (stored is None and now in ([], {}, False))


def _without_places(text: str) -> str:
    """Without an object's address or a file's folder, which change while the run does not."""
    return re.sub(r" at 0x[0-9a-fA-F]+|^(?:[A-Z]:)?[/\\].*[/\\]", "", text)
