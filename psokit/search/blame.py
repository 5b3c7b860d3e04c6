"""Naming the plugin that is at fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from psokit.errors import ConfigError, ObjectiveError, PluginError, summarise
from psokit.options.origins import label
from psokit.options.strategy import Strategy


def blame(strategy: Strategy, error: Exception) -> NoReturn:
    """Raise a strategy's error as its plugin's fault, unless it is refusing the user's input."""
    if isinstance(error, ConfigError):
        raise error.under(strategy.kind) from None
    if isinstance(error, ObjectiveError | PluginError):  # a constraint's, or a member's
        raise error
    cause = summarise(error)
    if "frozen_instance" in cause:
        cause = "a strategy is frozen: return what it must remember from `start`, and use `state`"
    elif "'Status' object has no setter" in cause:
        cause = "the run's status can only be read"
    elif isinstance(error, TypeError) and "Schedule" in cause:
        cause += ": read a Coefficient with `swarm.now(self.option)`"
    raise PluginError(f"{label(strategy)} failed: {cause}") from error


@contextmanager
def blaming(strategy: Strategy) -> Iterator[None]:
    """`blame` for a block. Code that runs in every iteration uses `try`, which costs nothing."""
    try:
        yield
    except Exception as error:
        blame(strategy, error)
