"""Read and write one collection's rows of the database."""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError
from prpmi_index.database import Database
from prpmi_index.records import MAX_HITS, FileRecord, Passage, StoredFile, packed_metadata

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
    fields = [passage[: None if passage.packed_metadata else -1] for passage in passages]
    return hashlib.sha256(orjson.dumps([fields, vector])).digest()


def _text_digest(passage: Passage) -> bytes:
    return hashlib.sha256(passage.titled_text.encode()).digest()[:16]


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

    def passages(self, condition: str = "1", *values: str) -> dict[int, Passage]:
        """Every passage, or those that meet an SQL condition, by key in the order of writing."""
        rows = self._rows(
            "SELECT key, id, title, text, source, file, metadata FROM documents JOIN passages"
            f" ON document = number WHERE collection = ?1 AND {condition} ORDER BY key",
            *values,
        )
        return {row[0]: Passage._make((*row[1:-1], sys.intern(row[-1]))) for row in rows}

    def get(self, ids: Sequence[str]) -> list[Passage]:
        """The passages of documents and whole files, which are named as for `delete`."""
        found: dict[int, Passage] = {}
        for path, own_id in dict.fromkeys(target for name in ids for target in self._targets(name)):
            found |= self.passages(*_selecting(path, own_id))
            if len(found) > MAX_HITS:
                raise PrpmiError(f"These have over {MAX_HITS:,} passages. Get fewer at a time.")
        return list(found.values())

    def documents_of_text(self) -> Iterator[dict[int, Passage] | None]:
        """The passages of each document, or None if its digest is not that of their text alone."""
        documents = defaultdict[tuple[str, str], dict[int, Passage]](dict)
        for key, passage in self.passages().items():
            documents[passage.id, passage.file][key] = passage
        statement = "SELECT id, file, digest FROM documents WHERE collection = ?1"
        for name, file, digest in self._rows(statement):
            passages = documents[name, file]
            yield passages if content_digest([*passages.values()], None) == digest else None

    def add_text_digests(self) -> None:
        """Complete the rows of format 1. Call this inside a transaction."""
        for passages in filter(None, self.documents_of_text()):
            for key, passage in passages.items():
                statement = "UPDATE passages SET text_digest = ? WHERE key = ?"
                self.database.rows(statement, _text_digest(passage), key)

    def embedded_keys(self) -> list[int]:
        """The passages whose vectors are the encoder's to make."""
        return list(self.passages("text_digest NOT NULL"))

    def vector_like(self, passage: Passage) -> Floats | None:
        """What the encoder made of a passage with the same title and text, if there is one."""
        rows = self._rows(  # CROSS JOIN keeps SQLite from starting with the whole collection
            "SELECT vector FROM passages CROSS JOIN vectors USING (key) CROSS JOIN documents"
            " ON document = number WHERE collection = ?1 AND text_digest = ?2 LIMIT 1",
            _text_digest(passage),
        )
        return np.frombuffer(rows[0][0], VECTOR_TYPE) if rows else None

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
            self.database.rows("REPLACE INTO vectors VALUES (?, ?)", key, vector.tobytes())

    def files(self) -> dict[str, StoredFile]:
        rows = self._rows("SELECT path, name, digest, metadata FROM files WHERE collection = ?1")
        return {path: StoredFile(n, d, orjson.loads(rest or "{}")) for path, n, d, rest in rows}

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
                    self._remove(delta, *_selecting(path, entry.id))
            for entry in entries:
                self._insert(delta, entry)
            if vectors is not None:
                self.put_vectors(delta.added, vectors)
            for path in {entry.file for entry in entries} - {""}:
                self._rows("INSERT OR IGNORE INTO files VALUES (?1, ?2, ?2, '', '')", path)
                self._rows(_NOT_WHOLE, path)
            for file in files:
                others = "file = ?2 AND id NOT IN (SELECT value FROM json_each(?3))"
                self._remove(delta, others, file.path, orjson.dumps(file.ids).decode())
                statement = "REPLACE INTO files VALUES (?1, ?2, ?3, ?4, ?5)"
                metadata = packed_metadata(file.metadata)
                self._rows(statement, file.path, file.name, file.digest, metadata)
        return delta

    def delete(self, ids: Sequence[str]) -> Delta:
        """Delete documents by id or source, and whole files by name or path."""
        delta = Delta()
        with self.database.transaction():
            for path, own_id in [target for name in ids for target in self._targets(name)]:
                self._remove(delta, *_selecting(path, own_id))
                if not own_id:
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
        statement = "INSERT INTO documents VALUES (NULL, ?1, ?2, ?3, ?4, ?5) RETURNING number"
        metadata = entry.passages[0].packed_metadata if entry.passages else ""
        [(number,)] = self._rows(statement, entry.id, entry.file, entry.digest, metadata)
        for passage in entry.passages:
            [(key,)] = self.database.rows(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?) RETURNING key",
                *(number, passage.title, passage.text, passage.source),
                None if entry.vector else _text_digest(passage),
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


def _selecting(path: str, own_id: str) -> tuple[str, ...]:
    """The SQL condition for one document or a whole file, and its values."""
    return ("file = ?2 AND id = ?3", path, own_id) if own_id else ("file = ?2", path)


def _one(name: str, paths: list[str]) -> list[str]:
    """Let `name` reach one file at most, besides "", the document that was written by hand."""
    if sum(map(bool, paths)) <= 1:
        return paths
    if "" in paths:
        return [""]
    raise PrpmiError(
        f"{name!r} fits {len(paths):,} files, such as {min(paths)} and {max(paths)}, so nothing "
        "was done. Name a file by its full path, or one of its records as 'PATH, id ID'."
    )
