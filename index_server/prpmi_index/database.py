"""The SQLite database that holds every passage and vector. All else can be rebuilt from it."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prpmi.shared.errors import PrpmiError
from prpmi_index.records import Summary

DATABASE = "prpmi-index.sqlite"
FORMAT_VERSION = 1

# AUTOINCREMENT never reuses a key, so a set of keys says exactly what a snapshot holds.
SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE collections (name TEXT PRIMARY KEY);
CREATE TABLE files (
    collection TEXT NOT NULL REFERENCES collections ON DELETE CASCADE,
    path TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL,
    PRIMARY KEY (collection, path));
CREATE INDEX files_by_name ON files (collection, name);
CREATE TABLE documents (
    number INTEGER PRIMARY KEY,
    collection TEXT NOT NULL REFERENCES collections ON DELETE CASCADE,
    id TEXT NOT NULL, file TEXT NOT NULL, digest BLOB NOT NULL,
    UNIQUE (collection, id, file));
CREATE INDEX documents_by_file ON documents (collection, file);
CREATE TABLE passages (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    title TEXT NOT NULL, text TEXT NOT NULL, source TEXT NOT NULL);
CREATE INDEX passages_by_document ON passages (document);
CREATE TABLE vectors (
    key INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE, vector BLOB NOT NULL);
CREATE TABLE snapshots (
    collection TEXT NOT NULL REFERENCES collections ON DELETE CASCADE,
    kind TEXT NOT NULL, checksum TEXT NOT NULL,
    PRIMARY KEY (collection, kind));
"""


class StorageError(PrpmiError):
    """The database cannot be used: it is damaged, or the disk is full or read-only."""


class Database:
    """One connection that threads take in turn. A commit is on the disk when it returns."""

    def __init__(self, folder: Path, *, read_only: bool) -> None:
        self._path = folder / DATABASE
        self._lock = threading.RLock()
        options = "?mode=ro" if read_only else ""
        if read_only and not os.access(folder, os.W_OK) and not any(folder.glob("*-wal")):
            options += "&immutable=1"  # SQLite could not create the files of its log
        with self._explained():
            self._connection = sqlite3.connect(
                self._path.as_uri() + options, uri=True, check_same_thread=False, timeout=60
            )
            self._connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")

    def create(self, encoder: str) -> None:
        """Lay out the tables, unless they are there."""
        if self.rows("SELECT 1 FROM sqlite_schema"):
            return
        with self.transaction():
            self._connection.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {SCHEMA}")
            self.rows("INSERT INTO settings VALUES ('format', ?)", FORMAT_VERSION)
            self.rows("INSERT INTO settings VALUES ('encoder', ?)", encoder)

    def encoder(self) -> str:
        """The name of the encoder that built the index, once the format is found to be ours."""
        settings = dict(self.rows("SELECT name, value FROM settings"))
        if settings.get("format") != str(FORMAT_VERSION):
            raise PrpmiError(
                f"{self._path.parent} is an index of format {settings.get('format')}, and this "
                f"release reads format {FORMAT_VERSION}. Upgrade prpmi, or build a new index."
            )
        return settings["encoder"]

    def summaries(self) -> list[Summary]:
        rows = self.rows(
            "SELECT name, (SELECT count(*) FROM documents WHERE collection = name),"
            " (SELECT count(*) FROM documents JOIN passages ON document = number"
            " WHERE collection = name) FROM collections ORDER BY name"
        )
        return [Summary(*row) for row in rows]

    def names(self) -> list[str]:
        return [name for (name,) in self.rows("SELECT name FROM collections ORDER BY name")]

    def rows(self, statement: str, *values: object) -> list[Any]:
        """Run one statement."""
        with self._lock, self._explained():
            return self._connection.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the statements of the block together, or none of them."""
        with self._lock, self._explained(), self._connection:
            yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            is_damage = type(error) is sqlite3.DatabaseError  # a full disk raises a subclass
            advice = " Restore a backup, or build a new index in another folder." * is_damage
            raise StorageError(f"Cannot use the index {self._path}: {error}.{advice}") from error
