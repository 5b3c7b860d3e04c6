"""A failed evaluation, in a form that can come back from another process."""

from __future__ import annotations

import pickle
import traceback
from dataclasses import dataclass
from typing import Any

from psokit.errors import summarise
from psokit.problem.returns import Unreadable, WrongShape


class WorkerTraceback(Exception):
    """The traceback of an exception in a worker."""

    frames: traceback.StackSummary


@dataclass(frozen=True)
class Failure:
    cause: str
    error: BaseException | None = None
    source: str = "the objective"
    located: bool = False
    """Whether it is known to belong to the first point that has no result."""
    fatal: bool = False
    """Whether it is no use to retry it or skip it."""

    @classmethod
    def of(
        cls, error: BaseException, source: str = "the objective", located: bool = False
    ) -> Failure:
        if isinstance(error, Unreadable):
            return cls(str(error), None, source, located, isinstance(error, WrongShape))
        return cls(summarise(error), error, source, located)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        if self.error is None:
            return Failure, (self.cause, None, self.source, self.located, self.fatal)
        try:
            packed = cloudpickle.dumps(self.error)
        except Exception:
            packed = b""
        trace = "".join(traceback.format_exception(self.error))
        frames = [tuple(frame) for frame in traceback.extract_tb(self.error.__traceback__)]
        return _arrived, (self.cause, packed, trace, frames, self.source, self.located)


def _arrived(
    cause: str, packed: bytes, trace: str, frames: list[Any], source: str, located: bool
) -> Failure:
    try:
        error = pickle.loads(packed)
    except Exception:  # many exception classes do not survive pickling
        error = None
    if not isinstance(error, Exception):  # a worker's sys.exit must not end this process
        error = RuntimeError(cause)
    error.__cause__ = remote = WorkerTraceback(f"\n{trace}")
    remote.frames = traceback.StackSummary.from_list(frames)
    return Failure(cause, error, source, located)
