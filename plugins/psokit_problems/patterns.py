"""Picking named values out of what a program wrote, by regular expressions."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import IO

from psokit_problems.output import NoValue, as_number

_BLOCK = 2**18  # the bytes that are searched at a time
_MARGIN = 2**16  # those on either side, so that no match is cut

# Escapes and sets are passed over, and so are spaces that have a count of their own.
_SPACES = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?<[=!][^)]*\)|(=?) +(?![ *+?{])")
_UNSEEN = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\0\ufeff]")  # colours, padding and byte order marks
_WITHIN_WORD = re.compile(r"(?<=[A-Za-z_])[A-Za-z_]")  # as `loss` is in `val_loss`
_EXPONENT = re.compile(r"(?<=[\d.])[eEdD][+-]?\d+")


def compiled(pattern: str) -> re.Pattern[str]:
    """Programs pad their numbers to a width, so a space stands for any run of blanks."""

    def widened(match: re.Match[str]) -> str:
        return {None: match[0], "": r"[ \t]+", "=": r"=[ \t]*"}[match[1]]

    return re.compile(_SPACES.sub(widened, pattern), re.MULTILINE)


def pick(
    file: IO[bytes], patterns: Mapping[str, str], redact: Callable[[str], str]
) -> dict[str, float]:
    """For each name, the number in the first group of its pattern's last match."""
    wanted = {name: compiled(pattern) for name, pattern in patterns.items()}
    words: dict[str, str] = {}
    for text, first, last in _blocks_from_end(file):
        for name in wanted.keys() - words.keys():
            for match in wanted[name].finditer(text):
                is_own = first <= match.start() <= last and match[1] is not None
                if is_own and not _WITHIN_WORD.match(text, match.start()):
                    # `[\d.]+` would take 8.3 from 8.3e+01.
                    exponent = _EXPONENT.match(text, match.end(1))
                    words[name] = match[1] + (exponent[0] if exponent else "")
        if len(words) == len(wanted):
            break
    if missing := [name for name in patterns if name not in words]:
        raise NoValue(f"has no match for {', '.join(missing)}: '{patterns[missing[0]]}'")
    return {name: _number(name, words[name], redact) for name in patterns}


def _number(name: str, word: str, redact: Callable[[str], str]) -> float:
    for spelling in (word.strip(), word.strip(" \t\n,;:'\"()[]{}").removesuffix(".")):
        if (number := as_number(spelling)) is not None:
            return number
    # A word such as `failed`, or Fortran's asterisks, stands where the pattern expects the number.
    is_in_place = re.fullmatch(r"[A-Za-z*/ ]+\W*|-{2,}", word) is not None
    shown = redact(word)[:200]
    raise NoValue(f"has no plain number for {name}: {shown!r}", has_failed=is_in_place)


def _blocks_from_end(file: IO[bytes]) -> Iterator[tuple[str, int, int]]:
    """Texts that overlap, each with the places between which a match may begin."""
    for start in reversed(range(0, file.seek(0, os.SEEK_END), _BLOCK)):
        before = min(start, _MARGIN)
        file.seek(start - before)
        content = file.read(before + _BLOCK + _MARGIN)
        first, last = (len(_as_text(content[:end])) for end in (before // 2, before + _BLOCK))
        yield _as_text(content), first, last


def _as_text(content: bytes) -> str:
    text = _UNSEEN.sub("", content.decode(errors="replace"))
    return text.replace("\r\n", "\n").replace("\r", "\n")
