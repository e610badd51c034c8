"""Clear away a damaged database, for an index that is only a cache of files."""

import logging
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from prpmi_index.collection import CHUNK
from prpmi_index.database import DATABASE, SCHEMA, Database
from prpmi_index.store import Store, content_digest

log = logging.getLogger(__name__)


def discard_if_damaged(folder: Path, encoder: str) -> None:
    """Delete the database unless it is sound and `encoder` built it. Hold the writer's lock."""
    if not (folder / DATABASE).exists():
        return
    # Damaged bytes can raise anything.
    with suppress(Exception), closing(Database(folder, read_only=False)) as database:
        if _is_sound(database) and database.encoder() == encoder:
            return
    log.warning("The cache %s is damaged, so it is rebuilt.", folder)
    for path in sorted(folder.glob(f"{DATABASE}*"), reverse=True):  # no log may outlive its file
        path.unlink()


def _is_sound(database: Database) -> bool:
    """SQLite checks how rows are laid out, but not what they hold."""
    with database.transaction():
        database.rows("DELETE FROM settings WHERE 0")  # fails if it has become read-only
    for table in ("files", "snapshots"):
        database.rows(f"SELECT * FROM {table}")  # fails on text that is not UTF-8
    schema = database.rows("SELECT sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'")
    return (
        all(statement in SCHEMA for (statement,) in schema)
        and database.rows("PRAGMA integrity_check") == [("ok",)]
        and all(_is_as_written(Store(database, name)) for name in database.names())
    )


def _is_as_written(store: Store) -> bool:
    """Whether each document has its digest, and each vector a length of 1."""
    passages, documents = store.passages(), defaultdict(list)
    for passage in passages.values():
        documents[passage.id, passage.file].append(passage)
    statement = "SELECT id, file, digest FROM documents WHERE collection = ?"
    digests = store.database.rows(statement, store.name)
    keys = list(passages)
    chunks = (store.vectors(keys[start : start + CHUNK]) for start in range(0, len(keys), CHUNK))
    return all(
        content_digest(documents[name, file], None) == digest for name, file, digest in digests
    ) and all(
        np.allclose(np.linalg.norm(rows, axis=1), 1, atol=0.01) for held, rows in chunks if held
    )
