"""Command lines for Windows, which looks for programs elsewhere and gives batch files a shell."""

import errno
import os
import re
import subprocess
from pathlib import Path

_BATCH = (".bat", ".cmd")
_RUNNABLE = (".com", ".exe", *_BATCH)
_LONGEST = 8000  # cmd.exe takes 8,191 characters
_PLAIN = re.compile(r"[\w.+:/\\-]+", re.ASCII)
# No quoting hides these from cmd.exe. A batch file can turn on the expansion of `!` for itself.
_UNSAFE = re.compile(r'["%!\x00-\x08\x0a-\x1f]')


def command_line(arguments: list[str], folder: Path) -> str:
    """The line that runs them in `folder`. `ValueError` says why there is no safe one."""
    program = _find(arguments[0], folder)
    if program.suffix.lower() not in _BATCH:
        return subprocess.list2cmdline([program, *arguments[1:]])
    # The folder's own path is not the user's choice, and may hold any character.
    script = f".\\{program.relative_to(folder)}" if program.is_relative_to(folder) else str(program)
    words = [_quoted(word, place) for place, word in enumerate([script, *arguments[1:]])]
    if len(line := " ".join(words)) > _LONGEST:
        raise ValueError(f"a batch file's arguments may have at most {_LONGEST:,} characters")
    shell = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
    return f'"{shell}" /d /v:off /s /c "{line}"'


def _find(name: str, folder: Path) -> Path:
    """As on other systems: a path is relative to `folder`, and a bare name is on the PATH."""
    is_bare = not re.search(r"[/\\:]", name)
    for place in filter(None, os.get_exec_path()) if is_bare else ["."]:
        # This drops the dots and spaces that Windows ignores, and that would hide a suffix.
        path = Path(os.path.abspath(folder / place.strip('"') / name))  # noqa: PTH100
        suffixes = ("",) if path.suffix.lower() in _RUNNABLE else (*_RUNNABLE, "")
        for suffix in suffixes:
            if os.path.isfile(found := f"{path}{suffix}"):  # noqa: PTH113
                return Path(found)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def _quoted(word: str, place: int) -> str:
    if _PLAIN.fullmatch(word):
        return word
    if unsafe := _UNSAFE.search(word):
        fault = f"holds {unsafe[0]!r}"
    elif word.endswith("\\"):  # a program that it is passed on to would take \" for a quote
        fault = "needs quotes and ends in a backslash"
    else:
        return f'"{word}"'
    raise ValueError(
        f"{f'argument {place}' if place else 'its name'} {fault}, which cannot be passed safely "
        "to a batch file. Put the text in a template, or run the program with no batch file"
    )
