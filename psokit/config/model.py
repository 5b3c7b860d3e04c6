"""Every option of a run. Keywords and config files are both validated here."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from concurrent.futures import Executor
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from psokit.config.algorithm import Algorithm, Role, option
from psokit.config.misplaced import advice
from psokit.errors import ConfigError
from psokit.options.base import Model, plain
from psokit.options.references import Function, RelativePath, absolute
from psokit.options.strategy import Chosen
from psokit.problem.constraints import Constraint, read_constraints
from psokit.problem.notation import as_plain, read_variables
from psokit.problem.objectives import Objectives, read_objectives, signs_by_name
from psokit.problem.table import Table
from psokit.redaction import LEFT_OUT, redact, texts_among


def _read_args(args: Any) -> Any:
    if isinstance(args, str) and args == LEFT_OUT:
        raise ConfigError("a result or a page does not hold them: give them, or use config.json")
    if isinstance(args, Mapping):
        return dict(args)
    return tuple(args) if isinstance(args, list | tuple) else (args,)


def _read_executor(executor: Any) -> Any:
    if isinstance(executor, Mapping):
        return DaskAddress(**executor)
    if isinstance(executor, Executor | DaskAddress) or hasattr(executor, "scheduler_info"):
        return executor
    if hasattr(executor, "submit"):  # submitit's is no Executor
        return executor
    raise ConfigError(
        'expected an Executor, a Dask Client or cluster, or { name = "dask", address = "..." } '
        f"(got {reprlib.repr(executor)})"
    )


def _read_table(known: Any) -> Any:
    if isinstance(known, str | Path):
        return absolute(known)
    if isinstance(known, Table):
        return known
    if hasattr(known, "iloc"):
        return known.to_frame().T if known.ndim == 1 else known  # a Series is one row
    raise ConfigError(f"expected a Table, a DataFrame or a path (got {reprlib.repr(known)})")


def _show_known(known: Any) -> Any:
    if isinstance(known, Model):
        return known.model_dump(mode="json")
    return str(known) if isinstance(known, Path) else f"<{len(known)} rows>"


class Stage(Model):
    """Limits that a run once had, and was then resumed with others."""

    until: int = Field(default=0, ge=0, description="The points proposed under them.")
    iterations: int | None = Field(default=None, ge=0)
    max_evaluations: int | None = Field(default=None, ge=1)
    stall: int | None = Field(default=None, ge=1)


class Horizon(Model):
    """The budget that progress is measured against."""

    iterations: int | None = Field(default=None, ge=0)
    max_evaluations: int | None = Field(default=None, ge=1)
    earlier: tuple[Stage, ...] = Field(
        default=(), description="Written by a resume, so that the config repeats the whole run."
    )


class DaskAddress(Model):
    """A Dask scheduler to connect to."""

    name: Literal["dask"]
    address: str = Field(min_length=1)


_Data = PlainSerializer(plain, when_used="json")
_Space = Annotated[Any, PlainValidator(read_variables), PlainSerializer(as_plain, when_used="json")]
_Executor = Annotated[
    Any,
    PlainValidator(_read_executor, json_schema_input_type=DaskAddress),
    PlainSerializer(lambda e: dict(e) if isinstance(e, DaskAddress) else None, when_used="json"),
]
_ShownKnown = PlainSerializer(_show_known, when_used="json")


class Known(Model):
    """Earlier evaluations, in a table that has other columns than this run's."""

    table: Annotated[Any, PlainValidator(_read_table, json_schema_input_type=str), _ShownKnown]
    columns: dict[str, str] = Field(default={}, description="The table's name for each of ours.")
    defaults: Annotated[dict[str, Any], _Data] = Field(
        default={}, description="The value of a variable where the table has none."
    )


def _read_known(known: Any) -> Any:
    if isinstance(known, Mapping):
        return Known(**known)
    return known if isinstance(known, Known) else _read_table(known)


_Known = Annotated[
    Any, PlainValidator(_read_known, json_schema_input_type=str | Known), _ShownKnown
]
_Objectives = Annotated[
    Objectives,
    PlainValidator(
        read_objectives,
        json_schema_input_type=int | list[str] | dict[str, Literal["minimize", "maximize"]],
    ),
    _Data,
]
_Args = Annotated[
    Any, PlainValidator(_read_args), _Data, WithJsonSchema({"type": ["array", "object"]})
]


_DEFINITION = Role.PROBLEM | Role.SHAPE
_HANDLING = Role.PROBLEM | Role.EVALUATION


@cache
def options_for(role: Role) -> tuple[str, ...]:
    """The keys of the options that have this role."""
    return tuple(
        key
        for key, field in Config.model_fields.items()
        if any(isinstance(tag, Role) and role in tag for tag in field.metadata)
    )


class Config(Algorithm):
    """A run. An option left as None is taken from the preset, or is off."""

    objective: Chosen | None = option("What to optimise.", _HANDLING | Role.TRUSTED)
    space: _Space | None = option("The variables; by default, the objective's own.", _DEFINITION)
    constraints: Annotated[tuple[Constraint, ...], BeforeValidator(read_constraints)] = option(
        "Conditions that the answer must meet.", _DEFINITION | Role.TRUSTED, ()
    )
    direction: Literal["minimize", "maximize"] = option(
        "Which way is better.", _DEFINITION, "minimize"
    )
    objectives: _Objectives | None = option(
        "Several values to trade off: a count, names, or a direction for each name.", _DEFINITION
    )
    residuals: bool = option(
        "The objective returns a vector, and its cost is the sum of squares.", _DEFINITION, False
    )
    gradient: bool | Function | None = option(
        "A function with the objective's arguments, or true if its `Outcome` has the gradient.",
        Role.PROBLEM | Role.TRUSTED,
    )
    plugins: tuple[str, ...] = option(
        "Modules or .py files that register strategies.", Role.TRUSTED, ()
    )

    seed: int | None = option("Fixes the run; drawn and recorded if not given.", Role.SHAPE, ge=0)
    x0: Annotated[Any, _Data] = option("One starting point, or several.", _DEFINITION)
    known: _Known | None = option(
        "Earlier evaluations: a table, a CSV file, a checkpoint or an --out folder. Or that as "
        "`table`, beside `columns` and `defaults`.",
        Role.TRUSTED | Role.PATH,
    )

    iterations: int | None = option(
        "Moves of the swarm; 1,000 if no budget is given.", Role.BUDGET, ge=0
    )
    max_evaluations: int | None = option(
        "Points to evaluate at most, polish included.", Role.BUDGET, ge=1
    )
    max_seconds: float | None = option("Start no evaluation after this time.", Role.BUDGET, gt=0)
    target: float | None = option("Stop at a feasible value this good.")
    callback: Function | None = option(
        "Gets the result after each batch; true stops.", Role.TRUSTED
    )
    horizon: Horizon | None = option("The budget that schedules follow, if not the one above.")

    vectorized: bool = option("Call functions with a whole batch of points.", Role.PROBLEM, False)
    args: _Args = option("Further arguments of the objective: a list, or keywords.", _HANDLING, ())
    paths: dict[str, RelativePath] = option(
        "Further keywords of the objective that are paths, relative to the config.",
        _HANDLING | Role.PATH,
        {},
    )
    workers: int = option(
        "Processes that evaluate; -1 for every core. Beside an executor, how many workers it has.",
        Role.EVALUATION,
        1,
    )
    executor: _Executor | None = option(
        "An Executor or a Dask cluster that evaluates.", Role.EVALUATION | Role.TRUSTED
    )
    asynchronous: bool = option(
        "Let no worker wait for a slow point. The run then depends on timing.",
        Role.EVALUATION,
        False,
    )
    timeout: float | None = option("Seconds after which an evaluation is ended.", _HANDLING, gt=0)
    retries: int = option("How often a failed evaluation is tried again.", _HANDLING, 0, ge=0)
    on_error: Literal["raise", "skip"] = option(
        "What a failed evaluation does.", _HANDLING, "raise"
    )
    checkpoint: RelativePath | None = option(
        "A file that the run is saved to as it goes.", Role.TRUSTED | Role.PATH
    )
    resume: bool = option("Continue from the checkpoint, if it exists.", Role.TRUSTED, False)
    verify: bool = option("Check stored results by evaluating a few again.", default=True)
    progress: bool = option("Show progress on standard error.", Role.EVALUATION, False)
    keep_trials: bool | None = option("Keep every evaluation; by default, unless that is costly.")
    record_positions: bool = option(
        "Keep every iteration's positions in the history.", default=False
    )

    @model_validator(mode="before")
    @classmethod
    def _redirect(cls, options: Any) -> Any:
        for key in options if isinstance(options, Mapping) else ():
            if key not in cls.model_fields:
                raise ConfigError(advice(str(key), options[key], cls.model_fields), str(key))
        return options

    @field_validator("plugins", mode="before")
    @classmethod
    def _locate_plugins(cls, plugins: Any) -> Any:
        listed = plugins if isinstance(plugins, list | tuple) else [plugins]
        return [
            str(absolute(str(entry).replace("\\", "/"))) if str(entry).endswith(".py") else entry
            for entry in listed
        ]

    @model_validator(mode="after")
    def _check_evaluation(self) -> Self:
        if self.workers < 1 and self.workers != -1:
            raise ConfigError(f"should be -1, or 1 or more (got {self.workers})", "workers")
        if self.executor is not None and self.workers == -1:
            raise ConfigError("beside an executor, give the number that it has", "workers")
        if self.executor is not None and self.timeout is not None:
            raise ConfigError("an executor cannot end a hung evaluation: use workers", "timeout")
        if self.residuals and self.direction == "maximize":
            raise ConfigError("a sum of squares is minimised: use minimize", "residuals")
        if self.gradient and (self.residuals or self.objectives):
            raise ConfigError("it is that of one cost, so not of residuals or a front", "gradient")
        if self.resume and self.checkpoint is None:
            raise ConfigError("there is no checkpoint: give `checkpoint`, or --out DIR", "resume")
        return self

    @property
    def signs(self) -> dict[str, float]:
        """For each objective's name, 1 if it is minimised and -1 if it is maximised."""
        return signs_by_name(self.objectives, self.direction)

    def to_dict(self) -> dict[str, Any]:
        """The options that are in force, as a config file would hold them."""
        unused = {key for key, value in self if value is None}
        return self.model_dump(mode="json", exclude=unused)

    def redact(self, text: str) -> str:
        """The text without the strings among `args`, and without the folders of any path."""
        return redact(text, texts_among([self.args, self.paths]))

    def given(self) -> dict[str, Any]:
        """The options that were set, as they are held."""
        return {key: getattr(self, key) for key in self.model_fields_set}
