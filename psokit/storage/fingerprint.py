"""What must stay the same for stored work to be continued, as text that can be compared."""

from __future__ import annotations

import json
from typing import Any

from psokit.config.resolve import Plan
from psokit.storage.describing import Describer, hash_bytes

_SHAPING = (
    *("objective", "args", "constraints", "direction", "seed", "particles"),
    *("topology", "velocity", "boundary", "initializer", "restart", "polish"),
)


def fingerprint(plan: Plan, thorough: bool = False) -> dict[str, str]:
    """A digest of each option that shapes the search. The budget and the machinery are not in."""
    space = plan.config.space
    described = {
        "space": list(space.items()) if isinstance(space, dict) else space,
        "x0": plan.x0,
        **{key: getattr(plan.config, key) for key in _SHAPING},
    }
    return {key: digest(value, thorough) for key, value in described.items()}


def digest(value: Any, thorough: bool = False) -> str:
    return hash_bytes(json.dumps(Describer(thorough)(value), sort_keys=True).encode())
