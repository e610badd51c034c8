"""Read and write one collection's rows of the database."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError
from prpmi_index.database import Database
from prpmi_index.records import FileRecord, Passage

VECTOR_TYPE = np.dtype("<f4")
_NOT_WHOLE = "UPDATE files SET digest = '' WHERE collection = ?1 AND path = ?2"


@dataclass(frozen=True)
class Entry:
    """A document as it is stored."""

    id: str
    file: str
    digest: bytes
    passages: list[Passage]
    vector: list[float] | None


def content_digest(passages: Sequence[Passage], vector: list[float] | None) -> bytes:
    """The digest of a document with these passages, and perhaps a vector of its own."""
    return hashlib.sha256(orjson.dumps([list(map(list, passages)), vector])).digest()


@dataclass
class Delta:
    """What a write did, to be applied to the search indexes."""

    added: dict[int, Passage] = field(default_factory=dict)
    removed: list[int] = field(default_factory=list)
    documents_removed: int = 0


@dataclass(frozen=True)
class Store:
    """One collection's part of the database."""

    database: Database
    name: str

    def passages(self) -> dict[int, Passage]:
        """Every passage, by key, in the order of writing."""
        rows = self._rows(
            "SELECT key, id, title, text, source, file FROM documents"
            " JOIN passages ON document = number WHERE collection = ?1 ORDER BY key"
        )
        return {key: Passage(*fields) for key, *fields in rows}

    def keys_without_vectors(self) -> list[int]:
        """The passages that were written for keyword search alone."""
        rows = self._rows(
            "SELECT key FROM documents JOIN passages ON document = number LEFT JOIN vectors"
            " USING (key) WHERE collection = ?1 AND vectors.key IS NULL ORDER BY key"
        )
        return [key for (key,) in rows]

    def vectors(self, keys: Sequence[int]) -> tuple[list[int], Floats]:
        """Those of `keys` that are still stored, and their vectors."""
        rows = self.database.rows(
            "SELECT v.key, vector FROM json_each(?) JOIN vectors v ON v.key = value",
            orjson.dumps(keys).decode(),
        )
        flat = np.frombuffer(b"".join(vector for _, vector in rows), VECTOR_TYPE)
        return [key for key, _ in rows], flat.reshape(len(rows) or 1, -1)

    def put_vectors(self, keys: Iterable[int], vectors: Floats) -> None:
        """Store the vectors of passages. Call this inside a transaction."""
        for key, vector in zip(keys, vectors.astype(VECTOR_TYPE, copy=False), strict=True):
            self.database.rows("INSERT INTO vectors VALUES (?, ?)", key, vector.tobytes())

    def files(self) -> dict[str, str]:
        """The digest of each file, by path."""
        return dict(self._rows("SELECT path, digest FROM files WHERE collection = ?1"))

    def file_names(self) -> dict[str, str]:
        return dict(self._rows("SELECT path, name FROM files WHERE collection = ?1"))

    def holds(self, entry: Entry) -> bool:
        """Whether this very document is stored."""
        statement = "SELECT digest FROM documents WHERE collection = ?1 AND id = ?2 AND file = ?3"
        return self._rows(statement, entry.id, entry.file) == [(entry.digest,)]

    def write(
        self, entries: Sequence[Entry], vectors: Floats | None, files: Sequence[FileRecord]
    ) -> Delta:
        """Replace documents and record whole files. `vectors` has a row for each passage."""
        delta = Delta()
        with self.database.transaction():
            self._rows("INSERT OR IGNORE INTO collections VALUES (?1)")
            for entry in entries:
                # One written by hand takes the place of a file's document with that id.
                files_of = [entry.file] if entry.file else _one(entry.id, self._holders(entry.id))
                for path in files_of:
                    self._remove(delta, "file = ?2 AND id = ?3", path, entry.id)
            for entry in entries:
                self._insert(delta, entry)
            if vectors is not None:
                self.put_vectors(delta.added, vectors)
            for path in {entry.file for entry in entries} - {""}:
                self._rows("INSERT OR IGNORE INTO files VALUES (?1, ?2, ?2, '')", path)
                self._rows(_NOT_WHOLE, path)
            for file in files:
                others = "file = ?2 AND id NOT IN (SELECT value FROM json_each(?3))"
                self._remove(delta, others, file.path, orjson.dumps(file.ids).decode())
                statement = "REPLACE INTO files VALUES (?1, ?2, ?3, ?4)"
                self._rows(statement, file.path, file.name, file.digest)
        return delta

    def delete(self, ids: Sequence[str]) -> Delta:
        """Delete documents by id or source, and whole files by name or path."""
        delta = Delta()
        with self.database.transaction():
            for path, own_id in [target for name in ids for target in self._targets(name)]:
                if own_id:
                    self._remove(delta, "file = ?2 AND id = ?3", path, own_id)
                else:
                    self._remove(delta, "file = ?2", path)
                    self._rows("DELETE FROM files WHERE collection = ?1 AND path = ?2", path)
        return delta

    def drop(self) -> None:
        with self.database.transaction():
            self._rows("DELETE FROM collections WHERE name = ?1")

    def checksum(self, kind: str) -> str | None:
        statement = "SELECT checksum FROM snapshots WHERE collection = ?1 AND kind = ?2"
        return next((checksum for (checksum,) in self._rows(statement, kind)), None)

    def set_checksum(self, kind: str, checksum: str) -> None:
        with self.database.transaction():
            self._rows("REPLACE INTO snapshots VALUES (?1, ?2, ?3)", kind, checksum)

    def _targets(self, name: str) -> list[tuple[str, str]]:
        """What `name` stands for, as pairs of a path and an id. A whole file has no id."""
        if self._paths("path", name):
            return [(name, "")]
        file, _, own_id = name.partition(", id ")
        cited = self._paths("path", file) or self._paths("name", file) if own_id else []
        targets = dict.fromkeys(cited, own_id) | dict.fromkeys(self._holders(name), name)
        targets |= dict.fromkeys(self._paths("name", name), "")
        return [(path, targets[path]) for path in _one(name, list(targets))]

    def _paths(self, column: str, value: str) -> list[str]:
        statement = f"SELECT path FROM files WHERE collection = ?1 AND {column} = ?2"
        return [path for (path,) in self._rows(statement, value)]

    def _holders(self, own_id: str) -> list[str]:
        """The files with a document of that id, and "" for one written by hand."""
        statement = "SELECT file FROM documents WHERE collection = ?1 AND id = ?2"
        return [path for (path,) in self._rows(statement, own_id)]

    def _insert(self, delta: Delta, entry: Entry) -> None:
        statement = "INSERT INTO documents VALUES (NULL, ?1, ?2, ?3, ?4) RETURNING number"
        [(number,)] = self._rows(statement, entry.id, entry.file, entry.digest)
        for passage in entry.passages:
            [(key,)] = self.database.rows(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?) RETURNING key",
                *(number, passage.title, passage.text, passage.source),
            )
            delta.added[key] = passage

    def _remove(self, delta: Delta, condition: str, *values: str) -> None:
        statement = f"SELECT number, file FROM documents WHERE collection = ?1 AND {condition}"
        for number, file in self._rows(statement, *values):
            keys = self.database.rows("SELECT key FROM passages WHERE document = ?", number)
            self.database.rows("DELETE FROM documents WHERE number = ?", number)
            self._rows(_NOT_WHOLE, file)
            delta.removed += [key for (key,) in keys]
            delta.documents_removed += 1

    def _rows(self, statement: str, *values: object) -> list[Any]:
        return self.database.rows(statement, self.name, *values)


def _one(name: str, paths: list[str]) -> list[str]:
    """Let `name` reach one file at most, besides "", the document that was written by hand."""
    if sum(map(bool, paths)) <= 1:
        return paths
    if "" in paths:
        return [""]
    raise PrpmiError(
        f"{name!r} fits {len(paths):,} files, such as {min(paths)} and {max(paths)}, so nothing "
        "was changed. Delete a file by its full path, or one of its records as 'PATH, id ID'."
    )
