"""The JSON Schema of config files, and the descriptions of strategies."""

from __future__ import annotations

import inspect
import json
from typing import Any

from pydantic.json_schema import models_json_schema

from psokit.config.model import Config
from psokit.config.registry import KINDS, Entry, Registry
from psokit.config.resolve import DEFAULT_PRESET
from psokit.options.base import plain

_FLAG = {"type": "boolean"}


def _table(kind: str, required: list[str], **properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {"type": {"const": kind}, "when": {"type": "object"}, **properties},
        "required": required,
        "additionalProperties": False,
    }


_END = {"anyOf": [{"type": ["number", "null"]}, {"enum": ["inf", "-inf", "Infinity", "-Infinity"]}]}
_ENDS = {"anyOf": [_END, {"type": "array"}]}
_COUNT = {"type": ["integer", "array"]}
_PAIR = {"type": "array", "minItems": 2, "maxItems": 2}
_RANGE = {"low": _ENDS, "high": _ENDS, "log": _FLAG, "start": _PAIR, "shape": _COUNT}
_KINDS = [
    _table("real", [], **_RANGE, step={"type": ["number", "null"]}, bounded=_FLAG),
    _table("integer", ["type"], **_RANGE),
    _table("choice", ["choices"], choices={"type": "array", "minItems": 1}),
    _table("binary", ["type"], shape=_COUNT),
    _table("permutation", ["type", "items"], items=_COUNT),
    _table("subset", ["type", "items", "size"], items=_COUNT, size={"type": "integer"}),
]
_VARIABLE = {"anyOf": [_PAIR | {"items": _END}, *_KINDS]}


def config_schema(registry: Registry) -> dict[str, Any]:
    """For editors: every key, and every strategy in the registry with its options."""
    strategies = [entry for entry in registry.entries if entry.kind in KINDS]
    models = [Config, *(entry.item for entry in strategies)]
    references, document = models_json_schema([(model, "validation") for model in models])
    definitions = document["$defs"]
    schema = definitions.pop("Config")
    properties = schema["properties"]

    def allow(key: str, forms: list[Any]) -> None:
        forms = [*forms, {"type": "null"}]
        properties[key] = {"description": properties[key]["description"], "anyOf": forms}

    for kind in KINDS:
        forms: list[Any] = [{"const": False}] if kind == "restart" else []
        for entry in registry.of_kind(kind):
            reference = references[entry.item, "validation"]
            options = definitions[reference["$ref"].rpartition("/")[2]]["properties"]
            options["name"] = {"const": entry.name}
            forms += [{"const": entry.name, "description": summary(entry)}, reference]
        if kind == "mutation":
            allow("mutations", [{"type": "array", "items": {"anyOf": forms}}, *forms])
        else:
            allow(kind, forms)
        if kind == "searcher":
            allow("opening", [{"const": False}, *forms])
            allow("polish", [_FLAG, *forms])
    allow("preset", [{"enum": [entry.name for entry in registry.of_kind("preset")]}])
    named = {"type": "object", "additionalProperties": _VARIABLE}
    allow(
        "space",
        [named, {"type": "array", "items": _VARIABLE}, {"required": ["type"], "anyOf": _KINDS}],
    )
    properties["$schema"] = {"type": "string"}
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **schema, "title": "psokit config", "$defs": definitions}


def summary(entry: Entry) -> str:
    return " ".join(_documentation(entry).partition("\n\n")[0].split())


def _documentation(entry: Entry) -> str:
    return inspect.cleandoc(entry.item.__doc__ or "")


def describe(entry: Entry) -> str:
    """A strategy or a preset, in Markdown."""
    lines = [f"### `{entry.name}` ({entry.kind})", "", _documentation(entry), ""]
    if entry.kind == "preset":
        default = " It is the default." * (entry.name == DEFAULT_PRESET)
        lines += [f"For 10 variables and 20,000 evaluations it sets these.{default}", ""]
        lines += [f"- `{key}`: `{_json(value)}`" for key, value in entry.item(10, 20_000).items()]
        lines.append("")
    elif entry.item.model_fields:
        lines += ["| option | default | meaning |", "| --- | --- | --- |"]
        for name, field in entry.item.model_fields.items():
            default = field.get_default(call_default_factory=True)
            shown = "required" if field.is_required() else f"`{_json(default)}`"
            meaning = " ".join((field.description or "").split()).replace("|", "\\|")
            lines.append(f"| `{name}` | {shown} | {meaning} |")
        lines.append("")
    if reference := getattr(entry.item, "reference", ""):
        lines += [f"Reference: {reference}", ""]
    return "\n".join([*lines, f"From `{entry.origin}`.", ""])


def _json(value: Any) -> str:
    dumped = value.model_dump(mode="json") if hasattr(value, "model_dump") else plain(value)
    return json.dumps(dumped, ensure_ascii=False)


def reference_page(registry: Registry) -> str:
    """Every strategy and preset, as one Markdown page."""
    parts = ["# Strategy reference\n\nWritten by `psokit describe --all > docs/reference.md`.\n"]
    for kind in ("preset", *KINDS):
        parts += [f"## {kind.capitalize()}\n", *map(describe, registry.of_kind(kind))]
    return "\n".join(parts)
