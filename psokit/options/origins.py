"""Where strategies come from, for messages."""

from psokit.options.strategy import Strategy
from psokit.options.user_modules import file_of

INSTALLED: dict[object, str] = {}
"""The installed plugin that offers each class. The registry fills it in."""


def label(strategy: Strategy) -> str:
    cls = type(strategy)
    file = file_of(cls)
    origin = file.path if file else INSTALLED.get(cls, cls.__module__)
    return f"the {strategy.kind} plugin {strategy.name!r} from {origin}"
