"""An external program as the objective."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

import psokit
from psokit_problems import kept, placeholders
from psokit_problems.blame import kind_of
from psokit_problems.folders import own_folder
from psokit_problems.janitor import Janitor
from psokit_problems.output import NoValue, ending, last_lines, last_numbers
from psokit_problems.patterns import compiled, pick
from psokit_problems.program import CommandError, Stopped, run_program, wait_for_own_signal
from psokit_problems.redaction import without_folder, without_secrets


@dataclass(frozen=True)
class _Run:
    """What the evaluations of one run share."""

    janitor: Janitor
    keeper: kept.Keeper | kept.Shelf | None
    names: Sequence[str] = ()
    is_bare: bool = False
    objectives: Sequence[str] = ("fun",)
    """Their names. A fit has none, but any number of residuals."""


class Command(psokit.Objective):
    """Run a program for each point, in a temporary folder of its own, with no shell.

    `{name}` in `arguments` or in the `template` becomes that variable's value, at full precision.
    Variables with no names are `{0}`, `{1}` and so on, and `{python}` is the running interpreter.
    The cost is the last line that the program prints, or the last line of the file `output`.
    With several objectives, that line has a number for each. `patterns` reads any other output.
    """

    name = "command"
    vectorized = False

    arguments: tuple[str, ...] = Field(
        min_length=1, description="The program and its arguments, each a string of its own."
    )
    files: tuple[psokit.RelativePath, ...] = Field(
        default=(),
        description="Files and folders, such as the program's script, to copy into its folder.",
    )
    template: psokit.RelativePath | None = Field(
        default=None, description="A text file to fill in and write into the program's folder."
    )
    input: str | None = Field(
        default=None, description="The name of the filled-in file; by default, the template's."
    )
    output: str | None = Field(
        default=None, description="The file that the program writes its cost to, if not printed."
    )
    patterns: dict[str, str] | None = Field(
        default=None,
        description="For `fun`, each objective or any further output, a regular expression whose "
        "group is its value. The last match counts.",
    )
    constraints: int = Field(
        default=0,
        ge=0,
        description="How many constraint values, each to be <= 0, follow the cost on its line.",
    )
    info: tuple[str, ...] = Field(
        default=(), description="Names for further numbers at the end of that line, for the table."
    )
    info_file: str | None = Field(
        default=None, description="A JSON object that the program writes, also for the table."
    )
    keep: psokit.RelativePath | None = Field(
        default=None,
        description="A folder to keep the folders of failed evaluations in, and each run's best.",
    )
    timeout: float | None = Field(
        default=None, gt=0, description="Seconds after which the program is killed, and has failed."
    )

    @field_validator("arguments", mode="before")
    @classmethod
    def _check_list(cls, arguments: Any) -> Any:
        if isinstance(arguments, str):
            raise ValueError('there is no shell to split a string: write ["program", "{x}"]')
        return arguments

    @field_validator("patterns")
    @classmethod
    def _check_patterns(cls, patterns: dict[str, str] | None) -> dict[str, str] | None:
        for name, pattern in (patterns or {}).items():
            try:
                re.compile(pattern)
                compiled(pattern).sub(r"\1", "")  # which fails if there is no group
            except re.error as error:
                raise psokit.ConfigError(
                    rf"expected a regular expression with a group, as in 'gain = (\S+)': {error}",
                    name,
                ) from None
        return patterns

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        for path in self.files:
            if not path.exists():
                raise psokit.ConfigError(f"there is no file or folder {path}", "files")
        if self.template is not None and not self.template.is_file():
            raise psokit.ConfigError(f"there is no file {self.template}", "template")
        if self.template is None and self.input is not None:
            raise psokit.ConfigError("it names the filled-in template, and there is none", "input")
        for key, name in (
            ("input", self.input),
            ("output", self.output),
            ("info_file", self.info_file),
        ):
            if name is not None and not _is_inside_folder(Path(name)):
                raise psokit.ConfigError(
                    f"expected a file name within the program's own folder (got {name!r})", key
                )
        # A copy under the output's name would be read as the cost if the program wrote none.
        names = [
            *(path.name for path in self.files),
            self._input_name(),
            self.output,
            self.info_file,
        ]
        places = [Path(name) for name in names if name]
        for place in places:
            if places.count(place) > 1:
                raise ValueError(f"{place} is named twice among files, input and output")
        outputs = [*self.info, *(self.patterns or ())]
        for name in outputs:
            if outputs.count(name) > 1 or name[:1] in "_":
                key = "info" if name in self.info else "patterns"
                raise psokit.ConfigError("each name must be its own, and not begin with _", key)
        return self

    def _input_name(self) -> str | None:
        return None if self.template is None else self.input or self.template.name

    def _template_text(self) -> str:
        # Bytes in another encoding, and line endings, come out as they went in.
        content = b"" if self.template is None else self.template.read_bytes()
        return content.decode(errors="surrogateescape")

    def bind(self, calling: psokit.Calling) -> psokit.Call:
        names = calling.space.names or [str(index) for index in range(len(calling.space))]
        used = _known_placeholders(self.arguments, names, "objective.arguments")
        used |= _known_placeholders([self._template_text()], names, "objective.template")
        for name in names:
            if name not in used:
                raise psokit.ConfigError(
                    f"a variable never reaches the program: put {{{name}}} in the arguments or in "
                    "a template",
                    "objective.arguments",
                )
        objectives = () if calling.residuals else calling.objective_names
        self._check_costs(objectives)
        call = super().bind(calling)
        run = _Run(Janitor(), self._keeper(), names, calling.space.is_bare, objectives)
        return replace(call, function=partial(self._evaluate, run))

    def _check_costs(self, objectives: Sequence[str]) -> None:
        """They come all from patterns, or all from the last line."""
        patterns = self.patterns or {}
        missing = [name for name in objectives if name not in patterns]
        if "fun" in patterns and "fun" not in objectives:
            why = f"the objectives are {', '.join(objectives)}"
            why = why if objectives else "a fit's residuals are read from the last line"
            raise psokit.ConfigError(why, "objective.patterns.fun")
        if 0 < len(missing) < len(objectives):
            raise psokit.ConfigError(f"the objective {missing[0]} has none", "objective.patterns")
        if objectives and not missing and (self.constraints or self.info):
            raise psokit.ConfigError(
                "with a pattern for the cost, the last line is not read: give each output a "
                'pattern, and limit it by constraints = [{ output = "gain", lower = 60 }]',
                "objective.constraints" if self.constraints else "objective.info",
            )

    def _keeper(self) -> kept.Keeper | None:
        if self.keep is None:
            return None
        try:
            self.keep.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise psokit.ConfigError(
                f"cannot make the folder {self.keep.name}: {error.strerror}", "objective.keep"
            ) from None
        return kept.Keeper(self.keep)

    def inputs(self) -> list[Path]:
        return [*self.files, *filter(None, [self.template])]

    def cost(self, x: Any) -> Any:
        shelf = None if self.keep is None else kept.Shelf(self.keep, "single")
        return self._evaluate(_Run(Janitor(), shelf), x)

    def _evaluate(self, run: _Run, x: Any) -> Any:
        point = x if isinstance(x, dict) else dict(enumerate([x] if run.is_bare else x))
        words = {str(key): _as_words(value) for key, value in point.items()}
        try:
            with suppress(Stopped):
                return self._attempt(run, words, is_last=False)
            wait_for_own_signal()
            return self._attempt(run, words, is_last=True)
        except OSError as error:  # its own text names paths
            why = error.strerror or "a file could not be copied"
            raise CommandError(f"the program's folder could not be set up: {why}") from error

    def _attempt(self, run: _Run, point: dict[str, str], is_last: bool) -> Any:
        given = {"python": sys.executable} | point
        values, inactive = dict.fromkeys(run.names, "") | given, set(run.names) - given.keys()
        arguments = [
            placeholders.fill(argument, values)
            for argument in self.arguments
            if not (inactive and inactive & placeholders.find(argument, run.names))
        ]
        # Its words go to files: a pipe would have to be drained, and a stray child holds one open.
        with (
            own_folder(run.janitor) as folder,
            TemporaryFile() as stdout,
            TemporaryFile() as stderr,
        ):
            outputs, redact = (stdout, stderr), partial(self._redact, folder, values)
            self._furnish(folder, values)
            try:
                run_program(arguments, folder, outputs, self.timeout, run.janitor)
                cost, constraints, info = self._read(folder, stdout, run.objectives, redact)
            except CommandError as error:
                if isinstance(error, Stopped) and not is_last:
                    raise
                printed = self._printed(folder, *outputs)
                said = "".join(
                    f"\n{source} ends:\n{last_lines(redact(text))}"
                    for source, text in printed.items()
                )
                name = None
                if run.keeper is not None and not psokit.abandoned():
                    name = run.keeper.store(folder, point, outputs, failed=True)
                where = f" (kept in {name})" if name else ""
                kind = kind_of(error, "\n".join(printed.values()))
                raise kind(f"the program {error}{where}{said}") from None
            if run.keeper and (name := run.keeper.store(folder, point, outputs, failed=False)):
                info[kept.KEY] = name
        return psokit.Outcome(cost, constraints, info) if constraints or info else cost

    def _printed(self, folder: Path, stdout: IO[bytes], stderr: IO[bytes]) -> dict[str, str]:
        """The end of each output that is not empty."""
        texts = {"Its output": ending(stdout)}
        if self.output is not None:
            with suppress(OSError), (folder / self.output).open("rb") as file:
                texts[self.output] = ending(file)
        texts["Its stderr"] = ending(stderr)
        return {source: text for source, text in texts.items() if text}

    def _redact(self, folder: Path, names: Collection[str], text: str) -> str:
        fixed = [part for each in self.arguments for part in placeholders.fixed_parts(each, names)]
        files = [*(path.name for path in self.files), self._input_name(), self.output]
        shown = [f"{start}{name}" for name in files if name for start in ("", "./")]
        if self.arguments[0].isalnum():  # a program's name, which it may well print
            shown.append(self.arguments[0])
        return without_secrets(text, folder, fixed, shown)

    @property
    def keeps_things(self) -> bool:
        return self.keep is not None

    def tidy(self, best: dict[str, Any] | None, others: Sequence[dict[str, Any]] | None) -> None:
        if self.keep is not None and (keeper := kept.keeper_of(self.keep)):
            keeper.tidy(best, others)

    def _furnish(self, folder: Path, values: dict[str, str]) -> None:
        for path in self.files:
            if path.is_dir():
                shutil.copytree(path, folder / path.name)
            else:
                shutil.copy(path, folder)
        if name := self._input_name():
            filled = placeholders.fill(self._template_text(), values)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(filled.encode(errors="surrogateescape"))

    def _read(
        self, folder: Path, stdout: IO[bytes], costs: Sequence[str], redact: Callable[[str], str]
    ) -> tuple[Any, list[float], dict[str, Any]]:
        """The cost, the constraint values and the further outputs."""
        after = self.constraints + len(self.info)
        try:
            with (folder / self.output).open("rb") if self.output else nullcontext(stdout) as file:
                picked = pick(file, self.patterns, redact) if self.patterns else {}
                if costs and costs[0] in picked:
                    numbers = [picked.pop(name) for name in costs]
                else:
                    numbers = last_numbers(file, max(len(costs), 1) + after, not costs, redact)
        except OSError as error:
            raise NoValue(f"gave no cost: {self.output}: {error.strerror}") from None
        except NoValue as error:
            lead = "left a value out" if self.patterns else "gave no cost"
            why = f"{lead}: {self.output or 'its output'} {error}"
            raise NoValue(why, error.has_failed) from None
        first = len(numbers) - after
        named = dict(zip(self.info, numbers[first + self.constraints :], strict=True))
        cost = numbers[0] if len(costs) == 1 else numbers[:first]
        return cost, numbers[first:][: self.constraints], self._read_info(folder) | picked | named

    def _read_info(self, folder: Path) -> dict[str, Any]:
        if self.info_file is None:
            return {}
        try:
            info = json.loads((folder / self.info_file).read_bytes())
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            raise NoValue(f"gave no info: {self.info_file}: {why}") from None
        if not isinstance(info, dict):
            raise NoValue(f"gave no info: {self.info_file} must hold a JSON object")
        return dict(without_folder(info, folder))


def _as_words(value: Any) -> str:
    """An array's elements, or an order's items, stand in a row with spaces between them."""
    items = value.ravel().tolist() if isinstance(value, np.ndarray) else value
    return " ".join(map(str, items)) if isinstance(items, list) else str(value)


def _is_inside_folder(path: Path) -> bool:
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _known_placeholders(texts: Collection[str], names: Collection[str], key: str) -> set[str]:
    found = {name for text in texts for name in placeholders.find(text, names)}
    for unknown in sorted(found - {*names, "python"}):
        raise psokit.ConfigError(
            f"{{{unknown}}} is not a variable: they are {', '.join(names)}. For the text itself, "
            f"write {{{{{unknown}}}}}",
            key,
        )
    return found
