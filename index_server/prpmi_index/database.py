"""The SQLite database that holds every passage and vector. All else can be rebuilt from it."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from prpmi.shared.errors import PrpmiError
from prpmi.shared.folders import sqlite_uri
from prpmi.shared.models import encoder_prefixes
from prpmi_index.records import Summary

DATABASE = "prpmi-index.sqlite"
FORMAT_VERSION = 2

# AUTOINCREMENT never reuses a key, so a set of keys says exactly what a snapshot holds.
FORMAT_1 = """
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
# A passage has a digest of its text unless its vector is the user's own.
FORMAT_2 = """
ALTER TABLE files ADD COLUMN metadata TEXT NOT NULL DEFAULT '';
ALTER TABLE documents ADD COLUMN metadata TEXT NOT NULL DEFAULT '';
ALTER TABLE passages ADD COLUMN text_digest BLOB;
CREATE INDEX passages_by_text ON passages (text_digest);
REPLACE INTO settings VALUES ('format', 2);
"""
_READ_AS_FORMAT_2 = """
CREATE TEMP VIEW files AS SELECT *, '' AS metadata FROM main.files;
CREATE TEMP VIEW documents AS SELECT *, '' AS metadata FROM main.documents;
"""


def is_index(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


def require_index(folder: Path) -> None:
    if not is_index(folder):
        raise PrpmiError(f"There is no index in {folder}. Create one with `prpmi-index add`.")


class Encoder(NamedTuple):
    """All that decides an index's vectors. Format 1 recorded the name alone."""

    encoder: str
    revision: str = ""
    query_prefix: str = ""
    passage_prefix: str = ""

    @classmethod
    def named(cls, name: str) -> "Encoder":
        """For a new index. Its revision is recorded when the model is first loaded."""
        return cls(name, "", *encoder_prefixes(name))


class StorageError(PrpmiError):
    """The database cannot be used: it is damaged, or the disk is full or read-only."""


class Database:
    """One connection that threads take in turn. A commit is on the disk when it returns."""

    def __init__(self, path: Path, *, read_only: bool) -> None:
        self._path, self.read_only = path.resolve(), read_only
        self._lock = threading.RLock()
        options = "?mode=ro" if read_only else ""
        if read_only and not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists():
            options += "&immutable=1"  # SQLite could not create the files of its log
        with self._explained():
            self._connection = sqlite3.connect(
                sqlite_uri(self._path) + options, uri=True, check_same_thread=False, timeout=60
            )
            # Without fullfsync, macOS leaves a commit in the drive's cache.
            self._connection.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
            )

    def create(self, encoder: str) -> None:
        """Lay out the tables, unless they are there."""
        is_new = not self.rows("SELECT 1 FROM sqlite_schema")
        if is_new or self.format():  # a restored backup has no log yet
            self.rows("PRAGMA journal_mode = WAL")
        if is_new:
            with self.transaction():
                self._connection.executescript(f"BEGIN; {FORMAT_1} {FORMAT_2}")
                self.record(**Encoder.named(encoder)._asdict())

    def add_format_2(self) -> None:
        """Add what format 1 lacks, first thing in a transaction. A reader only seems to."""
        self._connection.executescript(
            _READ_AS_FORMAT_2 if self.read_only else f"BEGIN; {FORMAT_2}"
        )

    def format(self) -> int:
        """The version of the format, which must be one that this release reads."""
        found = dict(self.rows("SELECT name, value FROM settings")).get("format", "")
        if not (found.isdecimal() and 1 <= int(found) <= FORMAT_VERSION):
            raise PrpmiError(
                f"{self._path} is an index of format {found}, and this release reads formats up "
                f"to {FORMAT_VERSION}. Upgrade prpmi, or build a new index."
            )
        return int(found)

    def encoder(self) -> Encoder:
        settings = dict(self.rows("SELECT name, value FROM settings"))
        return Encoder(*(settings.get(name, "") for name in Encoder._fields))

    def record(self, **settings: str) -> None:
        """Store settings. Call this inside a transaction."""
        for name, value in settings.items():
            self.rows("REPLACE INTO settings VALUES (?, ?)", name, value)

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
        """Commit the statements of the block together, or none. An inner block joins the outer."""
        with (
            self._lock,
            self._explained(),
            nullcontext() if self._connection.in_transaction else self._connection,
        ):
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
