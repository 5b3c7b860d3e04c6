"""Pacing compiled iterations, to see to Ctrl-C, the clock and checkpoints between calls."""

from __future__ import annotations

import math
import threading
from time import perf_counter

import numpy as np

from psokit.config.plan import Plan
from psokit.engine.engine import Engine
from psokit.problem.arguments import BareCall
from psokit.search.compiled import CompiledIterations

_SECONDS = 0.05
_SLOWEST = 0.5  # seconds for an iteration, beyond which its results are better stored one by one


def may_compile(plan: Plan) -> bool:
    """Whether nothing in the run needs to see each iteration."""
    config = plan.config
    is_bare = bool(plan.kernels.iterations) and not (config.restart or config.searcher)
    is_serial = config.workers == 1 and config.executor is None and config.timeout is None
    is_plain = not (config.constraints or config.residuals or config.objectives)
    return is_bare and is_serial and is_plain and not (config.callback or config.record_positions)


class Pacer:
    def __init__(self, engine: Engine, call: BareCall) -> None:
        self._engine, self._call = engine, call
        self._last = perf_counter()
        self._pace = math.inf  # seconds for an iteration
        self._misses = self._wait = 0  # vain tries in a row, and iterations until the next
        # An objective may slow down at any time, and a compiled loop has no clock of its own.
        self._is_due, self._closed = np.zeros(1, dtype=bool), threading.Event()
        threading.Thread(target=self._tick, name="psokit clock", daemon=True).start()

    def _tick(self) -> None:
        while not self._closed.wait(_SECONDS):
            self._is_due[0] = True

    def close(self) -> None:
        self._closed.set()

    def run(self) -> CompiledIterations | None:
        """Make some if it can. Otherwise the next iteration is an ordinary one, and is timed."""
        if self._engine.pending.taken:  # in the middle of a batch
            return None
        self._wait -= 1
        if self._wait > 0:
            return None
        engine, now, made, most = self._engine, perf_counter(), None, 1
        left = engine.rules.seconds - (now - engine.rules.started)
        if (pace := min(self._pace, now - self._last)) < min(_SLOWEST, left / 4):
            self._is_due[0] = False
            most = max(int(min(_SECONDS, left / 2) / pace), 1)
            made = engine.run_compiled(self._call, most, self._is_due)
        self._last = perf_counter()
        self._pace = (self._last - now) / made.done if made and made.done else math.inf
        self._misses = 0 if made and made.done >= min(most, 2) else self._misses + 1
        self._wait = 2**self._misses // 8
        return made
