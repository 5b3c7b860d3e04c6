"""Sprints: iterations that a backend makes in one call, with the objective inside its loop.

Each is short enough for Ctrl-C, the clock and checkpoints to be seen to as usual between them.
"""

from __future__ import annotations

import math
from time import perf_counter

from psokit.config.plan import Plan, SwarmPlan
from psokit.engine.engine import Engine
from psokit.problem.arguments import BareCall

_SECONDS = 0.05
_SLOWEST = 0.5  # seconds for an iteration, beyond which its results are better stored one by one


def may_sprint(plan: Plan) -> bool:
    """Whether nothing in the run needs to see each iteration."""
    config = plan.config
    is_watched = config.callback is not None or config.record_positions
    is_serial = config.workers == 1 and config.executor is None and config.timeout is None
    is_plain = not (config.constraints or config.residuals or config.objectives)
    main = plan.searcher
    is_bare = isinstance(main, SwarmPlan) and bool(main.kernels.sprints) and main.restart is None
    return is_bare and is_serial and is_plain and not is_watched


class Sprinter:
    def __init__(self, engine: Engine, call: BareCall) -> None:
        self._engine, self._call = engine, call
        self._last = perf_counter()
        self._pace = math.inf  # seconds for an iteration
        self._misses = self._wait = 0  # vain tries in a row, and iterations until the next

    def sprint(self) -> bool:
        """Make one if it can. Otherwise the next iteration is an ordinary one, and is timed."""
        self._wait -= 1
        if self._wait > 0:
            return False
        engine, now = self._engine, perf_counter()
        left = engine.rules.seconds - (now - engine.rules.started)
        pace = min(self._pace, now - self._last)
        most = max(int(min(_SECONDS, left / 2) / pace), 1)
        done = engine.sprint(self._call, most) if pace < min(_SLOWEST, left / 4) else 0
        self._last = perf_counter()
        self._pace = (self._last - now) / done if done else math.inf
        self._misses = 0 if done else self._misses + 1
        self._wait = 2**self._misses // 8
        return bool(done)
