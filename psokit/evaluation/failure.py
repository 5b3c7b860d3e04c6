"""A failed evaluation, in a form that can come back from another process."""

from __future__ import annotations

import pickle
import re
import traceback
from dataclasses import astuple, dataclass, replace
from typing import Any

from psokit.errors import summarise
from psokit.problem.numbers import Unreadable, WrongCount, WrongShape


class SetupError(Exception):
    """A failure that looks like a mistake in the set-up, such as output that cannot be read.

    A run that has no result yet is given up after a few of them that are alike.
    """


_MISTAKES = SetupError, WrongCount, ImportError, SyntaxError


def gist_of(cause: str) -> str:
    """The cause, up to where it quotes what may differ from point to point."""
    return re.split(r"""['"(\n]""", cause)[0]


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
    is_mistake: bool = False
    """Whether it looks like a mistake in the set-up, which every point would meet."""

    @classmethod
    def of(
        cls, error: BaseException, source: str = "the objective", located: bool = False
    ) -> Failure:
        # Not NameError's subclass, UnboundLocalError, which comes of the branch that a point takes.
        is_mistake = isinstance(error, _MISTAKES) or type(error) is NameError
        if isinstance(error, Unreadable):
            return cls(str(error), None, source, located, isinstance(error, WrongShape), is_mistake)
        return cls(summarise(error), error, source, located, is_mistake=is_mistake)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        if self.error is None:
            return Failure, astuple(self)
        try:
            packed = cloudpickle.dumps(self.error)
        except Exception:
            packed = b""
        trace = "".join(traceback.format_exception(self.error))
        frames = [tuple(frame) for frame in traceback.extract_tb(self.error.__traceback__)]
        return _arrived, (replace(self, error=None), packed, trace, frames)


def _arrived(failure: Failure, packed: bytes, trace: str, frames: list[Any]) -> Failure:
    try:
        error = pickle.loads(packed)
    except Exception:  # many exception classes do not survive pickling
        error = None
    if not isinstance(error, Exception):  # a worker's sys.exit must not end this process
        error = RuntimeError(failure.cause)
    error.__cause__ = remote = WorkerTraceback(f"\n{trace}")
    remote.frames = traceback.StackSummary.from_list(frames)
    return replace(failure, error=error)
