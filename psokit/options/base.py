"""The pydantic base of all options, and the translation of its errors into one clear line."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from psokit.errors import ConfigError, suggest


class Model(BaseModel):
    """Frozen options that refuse unknown keys, NaN, and `true` in place of a number."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        ser_json_inf_nan="strings",
        defer_build=True,
    )

    if not TYPE_CHECKING:  # type checkers derive a better signature from the fields

        def __init__(self, /, **options: Any) -> None:
            with explained(options):
                super().__init__(**options)

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        """The options alone: pydantic would add whatever a `cached_property` has stored."""
        return ((name, getattr(self, name)) for name in type(self).model_fields)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, options: Any) -> Any:
        if not isinstance(options, Mapping):
            return options
        fields = cls.model_fields
        for key, value in options.items():
            if key not in fields:
                raise ConfigError(f"unknown option. {suggest(key, fields)}", str(key))
            if isinstance(value, bool | np.bool_):
                types = set(_leaf_types(fields[key].annotation))
                if types & {int, float} and bool not in types:
                    raise ConfigError(f"expected a number, not {value}", key)
        return {key: _tidied(value, fields[key].annotation) for key, value in options.items()}


def _tidied(value: Any, annotation: Any) -> Any:
    if isinstance(value, str) and get_origin(annotation) is Literal:
        words = {normal_name(word): word for word in get_args(annotation) if isinstance(word, str)}
        return words.get(normal_name(value), value)
    return value.item() if isinstance(value, np.generic) else value


def _leaf_types(annotation: Any) -> Iterator[Any]:
    members = get_args(annotation)
    if get_origin(annotation) is Annotated:
        members = members[:1]
    if not members and isinstance(annotation, type):
        yield annotation
    for member in members:
        yield from _leaf_types(member)


@contextmanager
def explained(data: Any = None, key: str = "") -> Iterator[None]:
    """Raise any validation error of `data` as a `ConfigError` under `key`."""
    try:
        yield
    except ValidationError as error:
        translated = _translate(error, data).under(key)
        raise translated from translated.__cause__
    except ConfigError as error:
        raise error.under(key) from error.__cause__


def _translate(error: ValidationError, data: Any) -> ConfigError:
    # A union reports once for each member; the report that got furthest is the relevant one.
    reports = [(_path(report["loc"], data, report["type"]), report) for report in error.errors()]
    path, report = max(reports, key=lambda pair: (len(pair[0]), pair[1]["type"] == "value_error"))
    key = ".".join(path)
    cause = report.get("ctx", {}).get("error")
    if isinstance(cause, ConfigError):
        return cause.under(key)
    if isinstance(cause, Exception):
        return ConfigError(str(cause), key)
    if report["type"] == "missing":
        return ConfigError("this option is required", key)
    expectation = report["msg"].removeprefix("Input ")
    return ConfigError(f"{expectation} (got {reprlib.repr(report['input'])})", key)


def _path(location: tuple[int | str, ...], data: Any, error_type: str) -> list[str]:
    """The keys that the user wrote, without the names of union members that pydantic adds."""
    path = []
    for part in location:
        in_table = isinstance(data, Mapping) and part in data
        in_list = isinstance(data, list | tuple) and isinstance(part, int) and part < len(data)
        if in_table or in_list:
            path.append(str(part))
            data = data[part]
    if error_type == "missing":
        path.append(str(location[-1]))
    return path


def normal_name(name: str) -> str:
    """One spelling for `von-neumann`, `von_neumann` and `Von Neumann`."""
    return re.sub(r"[\s_-]+", "-", name.strip().lower())


def plain(value: Any) -> Any:
    """The user's data as JSON can hold it. Other objects become their text."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "fiub" else plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if isinstance(value, str | int | float | None) else repr(value)


def by_label(value: Any) -> Any:
    """A pandas Series whose labels are names, as a dict. Anything else stays as it is."""
    is_series = hasattr(value, "iloc") and getattr(value, "ndim", None) == 1 and len(value)
    return value.to_dict() if is_series and all(isinstance(k, str) for k in value.index) else value
