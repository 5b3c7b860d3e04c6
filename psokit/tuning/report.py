"""What a tuning found, in sentences and in files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psokit.comparison import Comparison
from psokit.config.registry import is_ours
from psokit.errors import counted
from psokit.files import write_text
from psokit.markup import html_table, markdown_text
from psokit.options.base import Model, plain
from psokit.options.references import function_name
from psokit.options.strategy import Strategy
from psokit.problem.table import as_cell, save_csv
from psokit.tuning.runs import Tried

OUTPUTS = BEST, SETTINGS, SUMMARY = "best.toml", "settings.csv", "summary.md"


@dataclass(repr=False)
class Tuning:
    """The outcome of `psokit.tune`. A pair is a run of each algorithm on one problem and seed."""

    algorithm: str
    """The label of the untuned algorithm."""
    best: dict[str, Any]
    """All the winner's options, as `minimize` and a study's algorithm take them."""
    setting: dict[str, Any]
    """Its tuned values, by dotted key. It is empty if the untuned algorithm won."""
    runs: int
    """Those of the search, without the test's."""
    seeds: list[int]
    """Those that the search used."""
    comparison: Comparison | None = None
    """The test, as a study."""
    wins: int = 0
    ties: int = 0
    losses: int = 0
    p_value: float | None = None
    """Of the two-sided sign test of the wins against the losses."""
    alpha: float = 0.05
    has_failed: bool = False
    """Whether a run of the test failed, or every run of the search."""
    notes: list[str] = field(default_factory=list)

    @property
    def is_better(self) -> bool:
        """Whether the winner beat the untuned algorithm in the test, by more than chance."""
        return self.wins > self.losses and (self.p_value or 0) < self.alpha

    def verdict(self) -> list[str]:
        """The findings in a few sentences."""
        runs, name = counted(self.runs, "run"), self.algorithm
        if not self.setting and self.has_failed:
            return ["Every run of the search failed, so nothing was tuned.", *self.notes]
        if not self.setting:
            return [f"In {runs}, no setting beat the untuned {name}: keep it.", *self.notes]
        values = ", ".join(f"{path} = {as_toml(value)}" for path, value in self.setting.items())
        pairs = self.wins + self.ties + self.losses
        if self.is_better:
            finding = "It is better on these problems"
        elif self.p_value is not None and self.p_value < self.alpha:
            finding = f"It is worse, so keep the untuned {name}"
        else:
            finding = "It is not clearly better"
        test = (
            f"Against the untuned {name} it won {self.wins:,} of {counted(pairs, 'pair')} "
            f"({self.wins / max(pairs, 1):.0%}), tied {self.ties:,} and lost {self.losses:,}. "
            f"{finding} (sign test, p = {self.p_value or 0:.2g})."
        )
        return [f"The best setting in {runs} is {values}.", *[test] * bool(pairs), *self.notes]

    def __repr__(self) -> str:
        return "\n".join(self.verdict())

    def _repr_html_(self) -> str:
        return html_table((), ([line] for line in self.verdict()))


def write_best(folder: Path, options: Mapping[str, Any], plugins: Any) -> None:
    """With inline tables alone, so that it can be pasted below any heading."""
    lines = ["# Paste these into a run's config, or below [algorithms.NAME] in a study."]
    if plugins:
        lines += [f"# That file needs the study's plugins too: plugins = {as_toml(plugins)}"]
    for key, value in options.items():
        lines += [*dict.fromkeys(_cautions(value, key)), f"{key} = {as_toml(value)}"]
    write_text(folder / BEST, "\n".join(lines) + "\n")


def _cautions(value: Any, path: str) -> Iterator[str]:
    """For what a study in Python or YAML can say, and TOML cannot."""
    if value is None:
        yield f"# {path} was null, which TOML cannot write."
    elif isinstance(value, Strategy) and not is_ours(type(value).__module__):
        yield f"# To be found by its name, {value.name} must be in a plugin."
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _cautions(item, f"{path}.{key}")


def write_settings(
    folder: Path, paths: Sequence[str], tried: Sequence[Tried], winner: Tried
) -> None:
    """The winner comes first, and then those that lasted longest."""

    def row(each: Tried) -> list[Any]:
        values = (each.setting.get(path, "") for path in paths)
        texts = (value if isinstance(value, str | float) else as_toml(value) for value in values)
        cells = not each.setting, *texts, each.runs, each.failed, each.last_round, each.message
        return [*map(as_cell, cells)]

    names = ["untuned", *paths, "runs", "failed", "last_round", "message"]
    ordered = sorted(tried, key=lambda each: (each is not winner, -each.last_round))
    save_csv(folder / SETTINGS, names, map(row, ordered))


def write_summary(folder: Path, tuning: Tuning) -> None:
    write_text(folder / SUMMARY, "\n\n".join(map(markdown_text, tuning.verdict())) + "\n")


def as_toml(value: Any) -> str:
    """On one line, so that a table stays inline."""
    import tomlkit

    holder = tomlkit.inline_table()
    holder["value"] = _as_data(value)
    return holder.as_string().removeprefix("{value = ").removesuffix("}")


def _as_data(value: Any) -> Any:
    """A strategy becomes the table that names it. TOML has no null, so that is left out."""
    if isinstance(value, Model):
        value = value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return {key: _as_data(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [*map(_as_data, value)]
    if isinstance(value, Path):
        return str(value)
    return function_name(value) if callable(value) else plain(value)
