"""Taking paths and arguments out of a program's words, since results are made to be shared."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import psokit

_KEY_LIKE = re.compile(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[a-zA-Z])\w[\w-]{7,}", re.ASCII)


def without_secrets(text: str, folder: Path, fixed: Iterable[str], names: Collection[str]) -> str:
    """Without folders, or the `fixed` parts of the arguments other than these files' `names`."""
    return psokit.redact(without_folder(text, folder), _secrets(fixed) - {*names})


def without_folder(value: Any, folder: Path) -> Any:
    """JSON in which the program's own folder is `.`."""
    if isinstance(value, dict):
        return {without_folder(k, folder): without_folder(v, folder) for k, v in value.items()}
    if isinstance(value, list):
        return [without_folder(item, folder) for item in value]
    if isinstance(value, str) and folder.name in value:
        for path in (folder.resolve(), folder):
            for spelling in (str(path), path.as_posix(), repr(str(path))[1:-1]):
                value = value.replace(spelling, ".")
    return value


def _secrets(fixed: Iterable[str]) -> set[str]:
    """Each text but an option's name, the value in `name=value`, and words that look like keys."""
    found = set()
    for text in fixed:
        if not re.fullmatch(r"--[a-z-]+=?", text):
            found |= {text, text.partition("=")[2], *_KEY_LIKE.findall(text)}
        if re.match(r"-\w", text):  # as in -pPASSWORD
            found.add(text[2:])
    return {text.strip() for text in found}
