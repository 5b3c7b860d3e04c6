"""Reading the end of what a program wrote, however much came before it."""

import codecs
import math
import os
import re
from collections.abc import Callable
from typing import IO

from psokit_problems.program import CommandError

_WINDOW = 2**16  # the bytes at the end in which the last line must lie
_SHOWN = 1000  # the characters of a program's own words that a message quotes

# Fortran writes 1.0D+03, and drops the letter from an exponent of three digits: 0.1-100.
_NUMBER = re.compile(
    r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][+-]?\d+)?|\d*\.\d+[+-]\d{3}|inf|infinity|nan)", re.ASCII
)


class NoValue(CommandError):
    """The program ended well, but a value could not be read from what it wrote."""

    def __init__(self, why: str, has_failed: bool = False) -> None:
        super().__init__(why)
        self.has_failed = has_failed
        """Whether the program has put a mark of failure in the value's place."""


def _tail(file: IO[bytes], size: int) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
    return file.read(size)


def ending(file: IO[bytes]) -> str:
    return _tail(file, 8 * _SHOWN).decode(errors="replace").strip()


def last_lines(text: str) -> str:
    """For a message. Redact the text first, since a secret that is cut is not recognised."""
    return "\n".join([line for line in text[-_SHOWN:].splitlines() if line.strip()][-10:])


def as_number(word: str) -> float | None:
    # C libraries write `-nan(ind)` and `nan(0x8)`, and older ones `1.#INF00` and `-1.#IND`.
    word = re.sub(r"1\.#inf0*(?:e\+0+)?$", "inf", word.lower())
    word = re.sub(r"(?:1\.#(?:ind|[qs]nan)0*(?:e\+0+)?|nan\(\w*\))$", "nan", word)
    return float(re.sub(r"d|(?<=\d)(?=[+-])", "e", word)) if _NUMBER.fullmatch(word) else None


def last_numbers(
    file: IO[bytes], count: int, or_more: bool, redact: Callable[[str], str]
) -> list[float]:
    """The numbers of the last line that is not blank. `NoValue` says what is there instead."""
    lines = _tail(file, _WINDOW).rstrip().splitlines()
    if file.tell() > _WINDOW and len(lines) < 2:
        raise NoValue(f"has no whole line of text in its last {_WINDOW:,} bytes")
    if not lines:
        raise NoValue("is empty")
    line = lines[-1].removeprefix(codecs.BOM_UTF8).decode(errors="replace")
    words = line.split()
    numbers = [number for word in words if (number := as_number(word)) is not None]
    are_numbers = len(numbers) == len(words)
    if are_numbers and len(numbers) == 1 and math.isnan(numbers[0]):
        return numbers * count  # a program that gives up need not invent the other numbers
    if len(words) < count or (len(words) > count and not or_more) or not are_numbers:
        expected = "one number" if count == 1 else f"{count} numbers with spaces between them"
        expected += ", or more" * or_more
        hint = ""
        if "\0" in line:
            hint = " (it seems to be UTF-16: write ASCII or UTF-8)"
        elif not (are_numbers or or_more):
            hint = " (to pick the cost out of other text, give `patterns` one for it)"
        elif are_numbers and len(words) > count:
            hint = " (for the others, give `constraints`, `info` or the run's `objectives`)"
        shown = redact(line[-8 * _SHOWN :])[-200:]
        why = f"should end in a line of {expected}, not {shown!r}{hint}"
        raise NoValue(why, has_failed=line.strip().startswith("***"))
    return numbers
