"""`results.sqlite`: every finished run, and the study that says which of them are current."""

from __future__ import annotations

import json
import math
import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, Self

from psokit.comparison import Goal
from psokit.errors import ConfigError, PsokitError
from psokit.redaction import redact, texts_among
from psokit.storage.fingerprint import Fingerprint
from psokit.storage.migrations import config_from_format_1, fingerprint_from_format_2
from psokit.studies.fronts import Scale
from psokit.studies.study import Cell, Study

FORMAT = 1
FILE_NAME = "results.sqlite"

COLUMNS = (
    *("seed", "failed", "success", "fun", "error", "feasible", "violation", "nfev", "nit"),
    *("evaluations_to_target", "failures", "seconds", "message", "x", "history", "hits"),
    "versions",
)
_JSON = ("x", "history", "hits", "versions")
_FLAGS = ("failed", "success", "feasible")

# Runs whose key no cell has are stale. They are kept, so that undoing an edit costs nothing.
# A file may lack the last two tables, and gains them when it is next written.
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS study (id INTEGER PRIMARY KEY CHECK (id = 1), definition TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS cells (problem TEXT, algorithm TEXT, key TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS configs (key TEXT PRIMARY KEY, config TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS runs (key TEXT NOT NULL, {", ".join(COLUMNS)}, PRIMARY KEY (key, seed));
CREATE TABLE IF NOT EXISTS origins (key TEXT PRIMARY KEY, problem, algorithm, goal, fingerprint);
CREATE TABLE IF NOT EXISTS witnesses (key TEXT NOT NULL, seed, trials, PRIMARY KEY (key, seed));
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class StoredCell:
    """What the runs under one key were made by."""

    key: str
    goal: dict[str, Any]
    config: dict[str, Any]
    fingerprint: Fingerprint


def _definition(study: Study, cells: Sequence[Cell]) -> str:
    definition = {
        "seeds": list(study.seeds),
        "max_evaluations": max(cell.budget for cell in cells),
        "alpha": study.options.alpha,
        "baseline": study.baseline,
        "algorithms": study.algorithms,
        "problems": [dict(goal) for goal in study.problems],
        "twins": study.twins,
        "references": study.references,
    }
    return json.dumps(definition)


class Store:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._db = connection
        connection.execute("PRAGMA trusted_schema = OFF")
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        self.is_empty = not connection.execute("SELECT 1 FROM sqlite_master").fetchone()
        if version > FORMAT:
            raise ConfigError(f"{path} has format {version}, which needs a newer psokit")
        if version != FORMAT and not self.is_empty:
            raise ConfigError(f"{path} is not a psokit results file")
        self._opened, self._committing = perf_counter(), 0.0

    @classmethod
    @contextmanager
    def for_reading(cls, folder: Path) -> Iterator[Self]:
        """A private copy, so that a study that is running is neither held up nor seen halfway."""
        path = folder / FILE_NAME
        if not path.is_file():
            raise ConfigError(f"there is no {path}")
        with _explained(path), closing(sqlite3.connect("")) as copy:
            with _opened_to_read(path) as source:
                cls(source, path)
                source.backup(copy)
            yield cls(copy, path)

    @classmethod
    @contextmanager
    def for_writing(cls, folder: Path) -> Iterator[Self]:
        path = folder / FILE_NAME
        with _explained(path), closing(sqlite3.connect(path, timeout=30)) as connection:
            store = cls(connection, path)
            # A write-ahead log needs shared memory, which a network file system lacks.
            connection.execute("PRAGMA journal_mode = DELETE")
            try:
                store.complete()
                yield store
            finally:
                connection.commit()

    def complete(self) -> None:
        """Add the tables that the file lacks."""
        self._db.executescript(_SCHEMA)
        query = (
            "SELECT problem, algorithm, key FROM cells WHERE key NOT IN (SELECT key FROM origins)"
        )
        for problem, algorithm, key in self._db.execute(query).fetchall():
            goal = next(goal for goal in self.definition["problems"] if goal["label"] == problem)
            row = key, problem, algorithm, json.dumps(goal), None
            self._db.execute("INSERT INTO origins VALUES (?, ?, ?, ?, ?)", row)
        vars(self).pop("definition", None)

    @cached_property
    def _origins(self) -> dict[tuple[str, str], list[StoredCell]]:
        query = (
            "SELECT problem, algorithm, key, goal, config, fingerprint FROM origins JOIN configs "
            "USING (key) ORDER BY origins.rowid DESC"
        )
        origins: dict[tuple[str, str], list[StoredCell]] = {}
        for problem, algorithm, key, goal, config, digests in self._db.execute(query):
            table = json.loads(config)
            table = table if digests else config_from_format_1(table)
            saved = json.loads(digests or "[]")  # release 0.2.0 kept a list
            is_old = isinstance(saved, list)
            made_by = fingerprint_from_format_2(*saved) if is_old else Fingerprint(**saved)
            stored = StoredCell(key, json.loads(goal), table, made_by)
            origins.setdefault((problem, algorithm), []).append(stored)
        return origins

    def earlier(self, cell: Cell) -> list[StoredCell]:
        """Whatever has been stored under this cell's labels, the latest first."""
        return self._origins.get((cell.goal.label, cell.algorithm), [])

    def reports_on(self, study: Study, cells: Sequence[Cell]) -> bool:
        """Whether `define` would leave the outputs as they are."""
        stored = self._db.execute("SELECT * FROM study").fetchall()
        keys = {key for (key,) in self._db.execute("SELECT key FROM cells")}
        return stored == [(1, _definition(study, cells))] and keys == {cell.key for cell in cells}

    def define(self, study: Study, cells: Sequence[Cell]) -> None:
        """Make this the study that the folder reports on."""
        with self._db as db:
            db.execute("REPLACE INTO study VALUES (1, ?)", (_definition(study, cells),))
            db.execute("DELETE FROM cells")
            for cell in cells:
                labels = cell.goal.label, cell.algorithm
                db.execute("INSERT INTO cells VALUES (?, ?, ?)", (*labels, cell.key))
                config = json.dumps(cell.config.to_dict(), default=str)
                db.execute("REPLACE INTO configs VALUES (?, ?)", (cell.key, config))
                origin = (
                    *labels,
                    cell.goal.model_dump_json(exclude={"front"}),
                    json.dumps(cell.fingerprint.save()),
                )
                db.execute("REPLACE INTO origins VALUES (?, ?, ?, ?, ?)", (cell.key, *origin))

    def finished_seeds(self, key: str, retry_failed: bool) -> set[int]:
        rows = self._db.execute("SELECT seed, failed FROM runs WHERE key = ?", (key,))
        return {seed for seed, failed in rows if not (failed and retry_failed)}

    def testimony(self, key: str) -> list[dict[str, Any]]:
        """What each run that has an answer can be checked by."""
        query = (
            "SELECT nfev, x, fun, feasible, trials FROM runs LEFT JOIN witnesses USING (key, seed) "
            "WHERE key = ? AND NOT failed ORDER BY seed"
        )
        return [
            {"nfev": nfev, "x": json.loads(x), "fun": fun, "feasible": bool(feasible)}
            | {"witnesses": json.loads(trials or "null")}
            for nfev, x, fun, feasible, trials in self._db.execute(query, (key,))
        ]

    def add(self, key: str, run: Mapping[str, Any]) -> None:
        values = [json.dumps(run[c], default=str) if c in _JSON else run[c] for c in COLUMNS]
        self._db.execute(f"REPLACE INTO runs VALUES (?{', ?' * len(COLUMNS)})", (key, *values))
        witnesses = key, run["seed"], json.dumps(run.get("witnesses"))
        self._db.execute("REPLACE INTO witnesses VALUES (?, ?, ?)", witnesses)
        # A commit waits for the disk. Only runs that are quicker than that have to share one.
        started = perf_counter()
        if self._committing < 0.5 + 0.02 * (started - self._opened) or (run["seconds"] or 1) > 0.1:
            self._db.commit()
            self._committing += perf_counter() - started

    @cached_property
    def definition(self) -> dict[str, Any]:
        row = None if self.is_empty else self._db.execute("SELECT definition FROM study").fetchone()
        if row is None:
            raise ConfigError("the results file holds no study yet")
        return json.loads(row[0])  # type: ignore[no-any-return]

    def cells(self) -> Iterator[tuple[str, str, dict[str, Any], Iterator[dict[str, Any]]]]:
        """The problem, the algorithm, the config and the runs of each current cell, in order."""
        seeds = set(self.definition["seeds"])
        query = "SELECT problem, algorithm, key, config FROM cells JOIN configs USING (key)"
        for problem, algorithm, key, config in self._db.execute(f"{query} ORDER BY cells.rowid"):
            yield problem, algorithm, json.loads(config), self._runs(key, seeds)

    def _runs(self, key: str, seeds: set[int]) -> Iterator[dict[str, Any]]:
        query = f"SELECT {', '.join(COLUMNS)} FROM runs WHERE key = ? ORDER BY seed"
        for row in self._db.execute(query, (key,)):
            run = dict(zip(COLUMNS, row, strict=True))
            if run["seed"] in seeds:
                run |= {name: json.loads(run[name]) for name in _JSON}
                run |= {name: bool(run[name]) for name in _FLAGS}
                yield run | ({"fun": math.nan} if run["fun"] is None else {})

    @cached_property
    def shown(self) -> dict[str, str]:
        """Each label as the pages show it: with no folders, and no arguments of a program."""
        shown: dict[str, str] = {}
        for *labels, config, _ in self.cells():
            secrets = [*texts_among(config["objective"].get("arguments"))]
            for label in (label for label in labels if label not in shown):
                text = redact(label, secrets if "arguments=" in label else ())
                shown[label] = f"{text}, {len(shown) + 1}" if text in shown.values() else text
        return shown

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """For each problem that has several objectives."""
        scales = {}
        for goal in (Goal(**goal) for goal in self.definition["problems"] if goal.get("signs")):
            runs = (own for problem, _, _, own in self.cells() if problem == goal.label)
            scales[goal.label] = Scale(goal, chain.from_iterable(runs))
        return scales

    def records(self) -> Iterator[dict[str, Any]]:
        scales = self.scales
        for problem, algorithm, config, runs in self.cells():
            for run in map(scales[problem].with_scores, runs) if problem in scales else runs:
                own = config | {"seed": run["seed"]}
                yield {"problem": problem, "algorithm": algorithm, **run, "config": own}


@contextmanager
def _opened_to_read(path: Path) -> Iterator[sqlite3.Connection]:
    with ExitStack() as stack:
        connection = stack.enter_context(closing(sqlite3.connect(path, timeout=30)))
        try:
            connection.execute("SELECT 1 FROM sqlite_master").fetchall()
        except sqlite3.OperationalError:
            # SQLite must write to apply a log or a journal, and the folder may be read-only.
            scratch = Path(stack.enter_context(TemporaryDirectory()))
            for file in path.parent.glob(f"{FILE_NAME}*"):
                shutil.copyfile(file, scratch / file.name)
            connection = stack.enter_context(closing(sqlite3.connect(scratch / FILE_NAME)))
        yield connection


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise PsokitError(f"cannot use {path}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise ConfigError(f"{path} is damaged, or not a results file: {error}") from None
