"""`results.sqlite`: every finished run, and the study that says which of them are current."""

from __future__ import annotations

import json
import math
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from psokit.errors import ConfigError, PsokitError
from psokit.studies.study import Study

FORMAT = 1
FILE_NAME = "results.sqlite"

COLUMNS = (
    *("seed", "failed", "success", "fun", "error", "feasible", "violation", "nfev", "nit"),
    *(
        "evaluations_to_target",
        "failures",
        "seconds",
        "message",
        "x",
        "history",
        "hits",
        "versions",
    ),
)
_JSON = ("x", "history", "hits", "versions")
_FLAGS = ("failed", "success", "feasible")

# Runs whose key no cell has are stale. They are kept, so that undoing an edit costs nothing.
_SCHEMA = f"""
BEGIN;
CREATE TABLE study (id INTEGER PRIMARY KEY CHECK (id = 1), definition TEXT NOT NULL);
CREATE TABLE cells (problem TEXT NOT NULL, algorithm TEXT NOT NULL, key TEXT NOT NULL);
CREATE TABLE configs (key TEXT PRIMARY KEY, config TEXT NOT NULL);
CREATE TABLE runs (key TEXT NOT NULL, {", ".join(COLUMNS)}, PRIMARY KEY (key, seed));
PRAGMA user_version = {FORMAT};
COMMIT;
"""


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

    @classmethod
    @contextmanager
    def for_reading(cls, folder: Path) -> Iterator[Self]:
        path = folder / FILE_NAME
        if not path.is_file():
            raise ConfigError(f"there is no {path}")
        with _connected(path) as connection:
            connection.execute("PRAGMA query_only = ON")
            connection.execute("BEGIN")  # one snapshot, though a study may be running
            yield cls(connection, path)

    @classmethod
    @contextmanager
    def for_writing(cls, folder: Path) -> Iterator[Self]:
        path = folder / FILE_NAME
        with _connected(path) as connection:
            store = cls(connection, path)
            # A commit is then safe from a crash without waiting for the disk.
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            if store.is_empty:
                connection.executescript(_SCHEMA)
            yield store

    def define(self, study: Study) -> None:
        """Make this the study that the folder reports on."""
        definition = {
            "seeds": list(study.seeds),
            "max_evaluations": study.options.max_evaluations,
            "alpha": study.options.alpha,
            "baseline": study.baseline,
            "algorithms": study.algorithms,
            "problems": [dict(goal) for goal in study.problems],
        }
        with self._db as db:
            db.execute("REPLACE INTO study VALUES (1, ?)", (json.dumps(definition),))
            db.execute("DELETE FROM cells")
            for cell in study.cells:
                db.execute(
                    "INSERT INTO cells VALUES (?, ?, ?)",
                    (cell.goal.label, cell.algorithm, cell.key),
                )
                config = json.dumps(cell.config.to_dict(), default=str)
                db.execute("REPLACE INTO configs VALUES (?, ?)", (cell.key, config))

    def finished_seeds(self, key: str, retry_failed: bool) -> set[int]:
        rows = self._db.execute("SELECT seed, failed FROM runs WHERE key = ?", (key,))
        return {seed for seed, failed in rows if not (failed and retry_failed)}

    def add(self, key: str, run: Mapping[str, Any]) -> None:
        values = [json.dumps(run[c], default=str) if c in _JSON else run[c] for c in COLUMNS]
        with self._db as db:
            db.execute(f"REPLACE INTO runs VALUES (?{', ?' * len(COLUMNS)})", (key, *values))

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

    def records(self) -> Iterator[dict[str, Any]]:
        for problem, algorithm, config, runs in self.cells():
            for run in runs:
                own = config | {"seed": run["seed"]}
                yield {"problem": problem, "algorithm": algorithm, **run, "config": own}


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=30)) as connection:
            yield connection
    except sqlite3.OperationalError as error:
        raise PsokitError(f"cannot use {path}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise ConfigError(f"{path} is damaged, or not a results file: {error}") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands out of a folder. SQLite's lock is portable, and dies with its owner."""
    with _connected(folder / ".lock") as connection:
        connection.execute("PRAGMA busy_timeout = 200")
        try:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise ConfigError(f"{folder} is in use by another psokit compare") from None
        yield
