"""The space of an algorithm's options, and the options at each of its points."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.config.algorithm import Algorithm, Role
from psokit.config.model import Config, options_for
from psokit.config.resolve import make_plan
from psokit.engine.engine import Engine
from psokit.errors import ConfigError, suggest, summarise
from psokit.options.base import Model, explained, normal_name
from psokit.options.strategy import Strategy
from psokit.problem.notation import read_variables
from psokit.problem.space import Space
from psokit.problem.variables import Choice, Integer, Real, Variable
from psokit.storage.fingerprint import strategy_digests
from psokit.studies.study import Cell

Setting = dict[str, Any]
"""A value for each dotted key that is active."""

_KEY = "tune.space"
_PROBES = 24  # random settings among which a value must be accepted once


class Settings:
    """The settings of one algorithm, which has these `options` and has a cell for each problem.

    Three things are worked out that a run's space would need to be told. A list of words is a
    choice. A range is of whole numbers if its option takes no others. And an option of a tuned
    choice exists only for the choices that have it, unless it has a `when` of its own.
    """

    def __init__(
        self, space: Mapping[str, Any], options: Mapping[str, Any], cells: Sequence[Cell]
    ) -> None:
        self.untuned, self._cells = dict(options), cells
        self._resolved = [cell.config.to_dict() for cell in cells]
        self.code: set[tuple[str, str]] = set()
        """Digests of the strategies that it may choose, from before any run."""
        self.warnings: list[str] = []
        with explained(key=_KEY):
            self._variables: dict[str, Variable] = read_variables(_by_dotted_key(space))  # type: ignore[assignment]
            self._lay_out()
            if self.space.is_point:
                raise ConfigError("every option is fixed, so there is nothing to tune")
            for path in sorted(self._variables, key=_outer_first):
                self._variables[path] = self._completed(path, self._variables[path])
                self._lay_out()
            self._check()

    def _lay_out(self) -> None:
        self.space = Space(self._variables)
        shares = np.random.default_rng(0).random((40 * _PROBES, self.space.dimensions))
        self._sample = self.space.points(self.space.range_low + self.space.span * shares)

    def at(self, position: Floats) -> Setting:
        point = self.space.point(position)
        return {path: _rounded(value, self._variables[path]) for path, value in point.items()}

    def nearest_to_untuned(self) -> Floats:
        space = self.space
        position: Floats = space.range_low + space.span / 2
        for path, coding, block in zip(self._variables, space.codings, space.blocks, strict=True):
            variable = self._variables[path]
            value = _get(self._resolved[0], path) if path != "preset" else self.untuned["preset"]
            with suppress(ConfigError, TypeError, ValueError):  # the space has no such value
                if isinstance(variable, Real | Integer):
                    value = np.clip(value, variable.low, variable.high)
                position[block] = coding.encode(_name_of(value) or value)
        return position

    def options(self, setting: Setting) -> dict[str, Any]:
        """The untuned algorithm's, with these values.

        A strategy keeps its other options, unless the setting chooses another in its place.
        """
        options = self.untuned
        for path in sorted(setting, key=_outer_first):
            stem, value = path.removesuffix(".name"), setting[path]
            name = _name_of(self._shared(stem)) or _name_of(_get(self.untuned, stem))
            if isinstance(value, str) and name == normal_name(value):
                own = _get(options, stem)
                if isinstance(own, Strategy | Mapping):
                    value = own if isinstance(own, Strategy) else {"name": value, **own}
            options = self._with(options, stem.split("."), value, "", setting)
        return options

    def _with(self, table: Any, keys: list[str], value: Any, path: str, setting: Setting) -> Any:
        if not keys:
            return value
        key, *rest = keys
        if table is None:
            table = self._from_preset(path, setting)
        if isinstance(table, str):
            table = {"preset" if self._is_member(path) else "name": table}
        elif table is None or isinstance(table, bool):
            table = {}
        inner = self._with(_get(table, key), rest, value, f"{path}.{key}".lstrip("."), setting)
        if isinstance(table, list | tuple):
            if not (key.isdecimal() and int(key) < len(table)):
                raise ConfigError(f"this is a list of {len(table)}, so it has no {key!r}", path)
            return [inner if index == int(key) else each for index, each in enumerate(table)]
        if isinstance(table, Model):
            with explained(key=path):
                return type(table)(**dict(table) | {key: inner})
        if not isinstance(table, Mapping):
            table = {}  # as when a schedule takes the place of a number
        return {**table, key: inner}

    def _from_preset(self, path: str, setting: Setting) -> Any:
        """A list or an inner table, such as a schedule, which is given whole or not at all."""
        shared, head = self._shared(path), path.partition(".")[0]
        is_strategy = path == head or self._is_member(path.rpartition(".")[0])
        if is_strategy and not isinstance(shared, list):  # its options are laid over the preset's
            return None
        chosen = setting.get(head, setting.get(f"{head}.name"))
        is_kept = _name_of(chosen) in (None, _name_of(self._shared(head)))
        return _without_nulls(shared) if is_kept else None

    def _is_member(self, path: str) -> bool:
        """Whether it names an algorithm within the algorithm."""
        return _get(self._resolved[0], f"{path}.backend") is not None

    def _shared(self, path: str) -> Any:
        """The untuned algorithm's value. Of a table that depends on the problem, only its name."""
        first, *others = (_get(resolved, path) for resolved in self._resolved)
        if all(other == first for other in others):
            return first
        return _name_of(first) if {*map(_name_of, others)} == {_name_of(first)} else None

    def config(self, options: Mapping[str, Any], cell: Cell) -> Config:
        """That of a cell's problem under these options, resolved as a study would."""
        algorithm = dict(Algorithm(**options))
        if "noisy" in cell.given and "noisy" not in options:  # the problem has said so
            del algorithm["noisy"]
        try:
            plan = make_plan(cell.config.model_copy(update=algorithm))
            Engine(plan)  # a strategy may refuse a space only when it sees the swarm
        except ConfigError:
            raise
        except Exception as error:  # a plugin that fails with these values
            raise ConfigError(summarise(error)) from error
        return plan.config

    def _refusal(self, setting: Setting, problem: int) -> ConfigError | None:
        try:
            config = self.config(self.options(setting), self._cells[problem % len(self._cells)])
        except ConfigError as error:
            return error
        self.code.update(strategy_digests(config, True).items())
        return None

    def _refusals(self, settings: Sequence[Setting]) -> list[ConfigError]:
        """Why each is refused; nothing if one is accepted."""
        errors = []
        for problem, setting in enumerate(settings):
            if (error := self._refusal(setting, problem)) is None:
                return []
            errors.append(error)
        return errors

    def _having(self, path: str, value: Any) -> list[Setting]:
        """Some random settings with this value."""
        is_parent = any(path in (variable.when or ()) for variable in self._variables.values())
        fitting = (each for each in self._sample if path in each)
        fitting = (each for each in fitting if not is_parent or _same(each[path], value))
        return [each | {path: value} for each in islice(fitting, _PROBES)]

    def _completed(self, path: str, variable: Variable) -> Variable:
        """With the `when` and the type that its option implies."""

        def cause(setting: Setting) -> str:  # of the refusal of this option, with no other set
            error = self._refusal(setting, 0)
            # One mutation stands for a list of one.
            keys = (error.key, str(error.key).replace(".0", "", 1)) if error else ()
            is_own = any(f"{path}.".startswith(f"{key}.") for key in keys)
            return error.cause if error and is_own else ""

        sample = next((setting for setting in self._sample if path in setting), None)
        if sample is None:
            return variable
        own = _alone(sample, path)
        parents = [key for key in own if key != path and isinstance(self._variables[key], Choice)]
        if parents and variable.when is None:
            parent = max(parents, key=_outer_first)
            choices = self._variables[parent].choices  # type: ignore[attr-defined]
            having = [
                choice
                for choice in choices
                if choice is not False
                and not cause(own | {parent: choice}).startswith("unknown option")
            ]
            if having:
                own[parent] = having[0]
                if len(having) < len(choices) or self._variables[parent].when:
                    variable = replace(variable, when={parent: tuple(having)})
        if isinstance(variable, Real) and "valid integer" in cause(own):
            with explained(key=path):
                whole = Integer(variable.low, variable.high, variable.log, start=variable.start)
                return replace(whole, when=variable.when).checked()
        return variable

    def _check(self) -> None:
        """Each choice, and each end of a range, must be one that its option can take."""
        for path, variable in self._variables.items():
            stem = path.removesuffix(".name")
            for value in _extremes(variable):
                if not (errors := self._refusals(settings := self._having(path, value))):
                    continue
                alone = self._refusals([_alone(setting, path) for setting in settings])
                if alone and all(f"{error.key}.".startswith(f"{stem}.") for error in errors):
                    raise _commonest(errors)
                if isinstance(variable, Choice):
                    why = _commonest(errors)
                    self.warnings.append(f"{path} = {value!r} seems never to be valid: {why}")
        if errors := self._refusals(self._sample):
            raise _commonest(errors)


def _commonest(errors: list[ConfigError]) -> ConfigError:
    key = Counter(error.key for error in errors).most_common(1)[0][0]
    return next(error for error in errors if error.key == key)


def _by_dotted_key(space: Mapping[str, Any]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    known = options_for(Role.ALGORITHM)
    for path, entry in _flattened(space, ""):
        if (head := path.partition(".")[0]) not in known:
            hint = suggest(head, known)
            if head in Config.model_fields:
                hint = f"Only an algorithm's options can be tuned: {', '.join(sorted(known))}."
            raise ConfigError(f"unknown option. {hint}", path)
        if any(path.removesuffix(".name") == other.removesuffix(".name") for other in entries):
            raise ConfigError("this option is given twice", path)
        is_words = isinstance(entry, list | tuple) and not all(map(_is_end, entry))
        if isinstance(entry, list | tuple) and not is_words and len(entry) != 2:
            raise ConfigError("a range is [low, high]. For a few numbers, give `choices`", path)
        entries[path] = {"choices": entry} if is_words else entry
    names = {path.removesuffix(".name"): path for path in entries}
    for path, entry in entries.items():
        if isinstance(entry, Mapping) and isinstance(entry.get("when"), Mapping):
            when = _flattened(entry["when"], "")
            when_by_name = {names.get(k.removesuffix(".name"), k): v for k, v in when}
            entries[path] = {**entry, "when": when_by_name}
    return entries


def _flattened(entry: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Unquoted, TOML reads a dotted key as nested tables."""
    if not isinstance(entry, Mapping) or (path and _is_variable(entry)):
        yield path, entry
        return
    own = ("choices", "type", "when") if "choices" in entry else ()
    if own:  # `topology.choices` may stand beside `topology.radius`
        yield path, {key: entry[key] for key in own if key in entry}
    for key in (key for key in entry if key not in own):
        yield from _flattened(entry[key], f"{path}.{key}".lstrip("."))


def _is_variable(table: Mapping[str, Any]) -> bool:
    """A choice is left to `_flattened`. A strategy's own `low` would have a range, not a number."""
    is_typed = any(isinstance(table.get(key), int | float | str) for key in ("low", "high", "type"))
    return "choices" not in table and (is_typed or not table)


def _is_end(value: Any) -> bool:
    """Whether it could be the end of a range. YAML reads 1e-3 as text."""
    with suppress(TypeError, ValueError):
        return not isinstance(value, bool) and not math.isnan(float(value))
    return False


def _alone(setting: Setting, path: str) -> Setting:
    """Only this option, and those that choose the strategy that it belongs to."""
    return {
        key: value
        for key, value in setting.items()
        if f"{path}.".startswith(f"{key.removesuffix('.name')}.")
        or (key == "preset" and "." in path)
    }


def _outer_first(path: str) -> tuple[int, bool]:
    return path.removesuffix(".name").count("."), path != "preset"


def _get(table: Any, path: str) -> Any:
    for key in path.split("."):
        if isinstance(table, list | tuple):
            table = {str(index): each for index, each in enumerate(table)}
        table = dict(table).get(key) if isinstance(table, Mapping | Model) else None
    return table


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value


def _name_of(chosen: Any) -> str | None:
    name = chosen.name if isinstance(chosen, Strategy) else chosen
    name = name.get("name") if isinstance(name, Mapping) else name
    return normal_name(name) if isinstance(name, str) else None


def _same(first: Any, second: Any) -> bool:
    return bool(np.all(first is second or first == second))


def _extremes(variable: Variable) -> Sequence[Any]:
    if isinstance(variable, Real | Integer) and variable.shape is None:
        return [end for end in (variable.low, variable.high) if math.isfinite(end)]
    return variable.choices if isinstance(variable, Choice) else ()


def _rounded(value: Any, variable: Variable) -> Any:
    """To about a thousandth of its range, so that the numbers that are reported are those run."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if not isinstance(variable, Real) or variable.step or variable.low == variable.high:
        return value
    low, high = variable.start or (variable.low, variable.high)
    size = min(high - low, value) if variable.log else high - low
    rounded = round(value, 3 - math.floor(math.log10(size * 3)))
    return rounded if variable.low <= rounded <= variable.high else value
