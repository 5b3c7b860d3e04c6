"""Calling a user's function with points, in the form that it takes them."""

from __future__ import annotations

import inspect
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from inspect import Parameter
from itertools import compress, repeat
from types import FunctionType
from typing import Any, NamedTuple

from psokit.arrays import Floats
from psokit.errors import ConfigError, suggest
from psokit.options.references import FileFunction
from psokit.problem.space import Space


class BareCall(NamedTuple):
    """`function(x, *args)`, where x is the swarm's own coordinates: of a batch, or of one point."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    vectorized: bool


@dataclass(frozen=True)
class Call:
    """A function of one argument: an array or a dict, for a batch or for a point."""

    function: Callable[..., Any]
    space: Space
    vectorized: bool

    def batch(self, coordinates: Floats) -> Any:
        """What a vectorized function returns for points that have the same active variables."""
        if self.space.names is None:
            return self.function(self.space.matrix(coordinates))
        return self.function(_named_columns(self.space, coordinates))

    def each(self, coordinates: Floats) -> Iterator[Any]:
        """What the function returns for each point, called as the iterator advances."""
        return map(self.function, self.space.points(coordinates))

    def bare(self) -> BareCall | None:
        """The same, if it needs no translation, for a backend that can compile it."""
        is_bare = self.space.is_array and type(self) is Call
        return BareCall(_unwrapped(self.function), (), self.vectorized) if is_bare else None


def _named_columns(space: Space, coordinates: Floats) -> dict[str, Any]:
    assert space.names is not None
    columns = zip(space.names, space.columns(coordinates), strict=True)
    return dict(compress(columns, space.active(coordinates[:1])[0]))


class ArrayCall(Call):
    """A function of one point as an array, whether or not the variables have names."""

    def batch(self, coordinates: Floats) -> Any:
        return self.function(self.space.flat(coordinates))

    def each(self, coordinates: Floats) -> Iterator[Any]:
        return map(self.function, self.space.flat(coordinates))


@dataclass(frozen=True)
class SpreadCall(Call):
    """A function of several arguments, picked from the variables' values and the constants."""

    constants: Sequence[Any] = ()
    positional: Sequence[int] = ()
    keywords: Mapping[str, int] = field(default_factory=dict)

    def batch(self, coordinates: Floats) -> Any:
        space = self.space
        values = space.columns(coordinates) if space.names else [space.matrix(coordinates)]
        return self._call(self._plain_function(), [*values, *self.constants])

    def each(self, coordinates: Floats) -> Iterator[Any]:
        space, function = self.space, self._plain_function()
        values: list[Any] = space.lists(coordinates) if space.names else [space.matrix(coordinates)]
        values += map(repeat, self.constants)
        if self.keywords:
            return (self._call(function, row) for row in zip(*values, strict=False))
        return map(function, *(values[index] for index in self.positional))

    def bare(self) -> BareCall | None:
        if not self.space.is_array or self.keywords:
            return None
        return BareCall(self._plain_function(), tuple(self.constants), self.vectorized)

    def _call(self, function: Callable[..., Any], values: Sequence[Any]) -> Any:
        keywords = {name: values[index] for name, index in self.keywords.items()}
        return function(*(values[index] for index in self.positional), **keywords)

    def _plain_function(self) -> Callable[..., Any]:
        return _unwrapped(self.function)


@dataclass(frozen=True)
class KeywordCall(Call):
    """A function that gets only the active variables, and so gets each by its name."""

    constants: Mapping[str, Any] = field(default_factory=dict)

    def batch(self, coordinates: Floats) -> Any:
        return self._call(_named_columns(self.space, coordinates))

    def each(self, coordinates: Floats) -> Iterator[Any]:
        return map(self._call, self.space.points(coordinates))

    def _call(self, values: Mapping[str, Any]) -> Any:
        spelt = {unicodedata.normalize("NFKC", name): value for name, value in values.items()}
        return _unwrapped(self.function)(**spelt, **self.constants)


@dataclass(frozen=True)
class Calling:
    """A run's convention for calling plain functions: f(x, *args), or f(x=..., y=...)."""

    space: Space
    vectorized: bool = False
    args: Sequence[Any] | Mapping[str, Any] = ()
    paths: Mapping[str, Any] = field(default_factory=dict)
    """Further keywords."""
    residuals: bool = False
    """Whether the function is to return a vector of residuals in place of a cost."""
    objectives: int = 1
    """How many values it is to return for each point."""
    objective_names: Sequence[str] = ("fun",)
    by_position: bool = False
    """Whether to pass variables through a decorator by position, as `jax.grad` needs."""

    def bind(self, function: Callable[..., Any]) -> Call:
        """Match the variables and `args` to the function's parameters, or say why they don't."""
        names, args = self.space.names, self.args
        count = len(names) if names else 1
        constants = list(args.values() if isinstance(args, Mapping) else args)
        positional = [] if names else [0]
        keywords = {name: index for index, name in enumerate(names or ())}
        if isinstance(args, Mapping):
            for name in keywords.keys() & args.keys():
                raise ConfigError("this is also the name of a variable", f"args.{name}")
            keywords |= {name: count + index for index, name in enumerate(args)}
        else:
            positional += range(count, count + len(constants))
        for name, path in self.paths.items():
            if name in keywords:
                raise ConfigError("this is also the name of a variable or an arg", f"paths.{name}")
            keywords[name] = count + len(constants)
            constants.append(path)
        if self.space.conditions is not None:
            return self._by_keywords(function, positional, keywords, constants)
        positional, keywords = _match(_unwrapped(function), positional, keywords, self.by_position)
        if not names and not constants:
            return Call(function, self.space, self.vectorized)
        return SpreadCall(function, self.space, self.vectorized, constants, positional, keywords)

    def _by_keywords(
        self,
        function: Callable[..., Any],
        positional: list[int],
        keywords: dict[str, int],
        constants: list[Any],
    ) -> Call:
        space, plain = self.space, _unwrapped(function)
        _match(plain, positional, keywords)
        parameters = _parameters(plain)
        for name, variable in zip(space.names or (), space.variables, strict=True):
            if variable.when and name in parameters and parameters[name].default is Parameter.empty:
                raise ConfigError(
                    f"{name!r} is not passed while it is inactive: give that parameter a default, "
                    f"as in {name}=None"
                )
        unnamed = [name for name in parameters if name not in keywords]
        places = keywords | dict(zip(unnamed, positional, strict=False))
        if len(unnamed) < len(positional):
            raise ConfigError("with conditional variables, give them as a dict", "args")
        given = {
            name: constants[at - len(space)] for name, at in places.items() if at >= len(space)
        }
        return KeywordCall(function, space, self.vectorized, given)


def _parameters(function: Callable[..., Any]) -> dict[str, Parameter]:
    """Those that can be passed by name."""
    try:
        parameters = inspect.signature(function).parameters.items()
    except (TypeError, ValueError):
        return {}
    return {
        name: p for name, p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.function if isinstance(function, FileFunction) else function


def _match(
    function: Callable[..., Any],
    positional: list[int],
    keywords: dict[str, int],
    by_position: bool = False,
) -> tuple[list[int], dict[str, int]]:
    """Give `positional` to the parameters that `keywords` leave free."""
    # A decorator may supply arguments itself, so only what is really called can refuse any.
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # a function in C may have no signature
        signature = inspect.signature(lambda *args, **keywords: None)
    kinds = {parameter.kind.name for parameter in signature.parameters.values()}
    inner = getattr(function, "__wrapped__", None) or getattr(function, "pyfunc", None)  # NumPy's
    if (
        (positional or by_position)
        and keywords
        and inner
        and kinds == {"VAR_POSITIONAL", "VAR_KEYWORD"}
    ):
        with suppress(ConfigError):  # only what it wraps says where args belong
            return _match(inner, positional, keywords, by_position)
    parameters = signature.parameters
    label = f"{getattr(function, '__name__', 'the function')}({', '.join(parameters)})"
    open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    named = {}
    for name, index in keywords.items():
        spelling = unicodedata.normalize("NFKC", name)  # as Python spells identifiers
        if spelling not in parameters and not open_ended:
            raise ConfigError(
                f"{label} takes no argument {name!r}. {suggest(name, parameters)} It must take "
                "every named variable as a keyword; a list of ranges passes one array."
            )
        named[spelling if spelling in parameters else name] = index

    # Passing by position is several times faster, and the same call for a plain function.
    by_position = isinstance(function, FunctionType)
    leading, waiting = [], list(positional)
    for name, parameter in parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            break
        if name in named and (waiting or by_position):
            leading.append(named.pop(name))
        elif waiting:
            leading.append(waiting.pop(0))
        else:
            break
    try:
        signature.bind(*leading, *waiting, **named)
    except TypeError as error:
        raise ConfigError(
            f"{label} cannot be called with these variables and args: {error}. A list of ranges "
            "passes one array; a dict of ranges passes a keyword for each variable."
        ) from None
    return leading + waiting, named
