"""Entering the results that a file of format 1 kept beside its state, by their points alone.

The engine is asked for points as usual. It proposes those that it proposed before, and each is
answered from the store, with no evaluation.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict

import numpy as np

from psokit.arrays import Floats
from psokit.engine.engine import Engine
from psokit.problem.trials import Results


def point_key(position: Floats) -> bytes:
    return hashlib.blake2b(position.tobytes(), digest_size=16).digest()


class Unentered:
    """Results by `point_key`, each with its cause if it failed."""

    def __init__(self) -> None:
        self._results: defaultdict[bytes, list[tuple[Results, str | None]]] = defaultdict(list)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, key: bytes, results: Results, cause: str | None = None) -> None:
        self._results[key].append((results, cause))
        self._count += 1

    def replay(self, engine: Engine) -> None:
        """Go on until the results run out, or the engine asks for a point that has none."""
        while self._count and not engine.pending.missing:
            if (trials := engine.ask(np.inf)) is None:
                return
            for row, position in enumerate(trials.position.copy()):
                if stored := self._results.get(point_key(position)):
                    results, cause = stored.pop(0)
                    self._count -= 1
                    trial = trials[row : row + 1]
                    engine.tell(trial.fill(results) if cause is None else trial.fail(cause))
