"""Letting an evaluation find out that nobody wants its result any more."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_test: ContextVar[Callable[[], bool] | None] = ContextVar("abandoned", default=None)


def abandoned() -> bool:
    """Whether the run that asked for the present evaluation has ended.

    psokit cannot end an evaluation on Dask or on the user's own executor. A long one can ask this
    now and then, and give up.
    """
    test = _test.get()
    return test is not None and test()


@contextmanager
def abandoned_when(test: Callable[[], bool]) -> Iterator[None]:
    token = _test.set(test)
    try:
        yield
    finally:
        _test.reset(token)
