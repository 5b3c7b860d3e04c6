"""Reading the end of what a program wrote, however much came before it."""

import codecs
import os
import re
from collections.abc import Callable
from typing import IO

import psokit

_WINDOW = 2**16  # the bytes at the end in which the last line must lie
_SHOWN = 1000  # the characters of a program's own words that a message quotes

# Fortran writes 1.0D+03, and drops the letter from an exponent of three digits: 0.1-100.
_NUMBER = re.compile(
    r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][+-]?\d+)?|\d*\.\d+[+-]\d{3}|inf|infinity|nan)", re.ASCII
)


def _tail(file: IO[bytes], size: int) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
    return file.read(size)


def ending(file: IO[bytes], redact: Callable[[str], str]) -> str:
    """The last few lines, for a message. They are cut only after `redact` has seen them whole."""
    text = redact(_tail(file, 8 * _SHOWN).decode(errors="replace").strip())
    return "\n".join(text[-_SHOWN:].splitlines()[-10:])


def _in_plain_spelling(word: str) -> str:
    """C libraries write `-nan(ind)` and `nan(0x8)`, and older ones `1.#INF00` and `-1.#IND`."""
    word = re.sub(r"1\.#inf0*(?:e\+0+)?$", "inf", word)
    return re.sub(r"(?:1\.#(?:ind|[qs]nan)0*(?:e\+0+)?|nan\(\w*\))$", "nan", word)


def last_numbers(
    file: IO[bytes], count: int, or_more: bool, redact: Callable[[str], str]
) -> list[float]:
    """The numbers of the last line that is not blank. `ValueError` says what is there instead."""
    lines = _tail(file, _WINDOW).rstrip().splitlines()
    if file.tell() > _WINDOW and len(lines) < 2:
        raise ValueError(f"has no whole line of text in its last {_WINDOW:,} bytes")
    if not lines:
        raise ValueError("is empty")
    line = lines[-1].removeprefix(codecs.BOM_UTF8).decode(errors="replace")
    words = [_in_plain_spelling(word) for word in line.lower().split()]
    if words == ["nan"]:  # a program that gives up need not invent the other numbers
        words *= count
    are_numbers = all(map(_NUMBER.fullmatch, words))
    if len(words) < count or (len(words) > count and not or_more) or not are_numbers:
        expected = "one number" if count == 1 else f"{count} numbers with spaces between them"
        expected += ", or more" * or_more
        hint = " (it seems to be UTF-16: write ASCII or UTF-8)" if "\0" in line else ""
        if are_numbers and len(words) > count:
            hint = " (to trade several values off, give the option `objectives`)"
        kind = psokit.WrongCount if are_numbers else ValueError
        shown = redact(line[-8 * _SHOWN :])[-200:]
        raise kind(f"should end in a line of {expected}, not {shown!r}{hint}")
    return [float(re.sub(r"d|(?<=\d)(?=[+-])", "e", word)) for word in words]
