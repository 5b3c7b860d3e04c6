"""`{name}` in a program's arguments and input file. Other braces are left as they are."""

import re
from collections.abc import Collection, Mapping


def _pattern(names: Collection[str]) -> re.Pattern[str]:
    # Any word counts, so that a misspelt name is found; so does any number, if the names are such.
    word = r"\w+" if "0" in names else r"[^\W\d]\w*"
    name = "|".join((word, *map(re.escape, names)))
    return re.compile(rf"\{{(?P<escaped>\{{(?:{name})\}})\}}|(?<!\$)\{{(?P<name>{name})\}}")


def find(text: str, names: Collection[str]) -> set[str]:
    """The placeholders in `text`, whether or not they are among `names`."""
    return {match["name"] for match in _pattern(names).finditer(text) if match["name"]}


def fill(text: str, values: Mapping[str, str]) -> str:
    """Put in the values, and turn `{{name}}` into `{name}`."""
    return _pattern(values).sub(lambda match: match["escaped"] or values[match["name"]], text)


def fixed_parts(text: str, names: Collection[str]) -> list[str]:
    """What lies between the placeholders."""
    return _pattern(names).split(text)[::3]
