"""Clear away a damaged database, for an index that is only a cache of files."""

import logging
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from prpmi_index.collection import CHUNK
from prpmi_index.database import DATABASE, FORMAT_1, FORMAT_2, Database, StorageError
from prpmi_index.maintenance import upgrade
from prpmi_index.store import Store

_SCHEMA = "SELECT sql FROM sqlite_schema ORDER BY name"

log = logging.getLogger(__name__)


def discard_if_damaged(folder: Path, encoder: str) -> None:
    """Delete the database unless it is sound and `encoder` built it. Hold the writer's lock."""
    if not (folder / DATABASE).exists():
        return
    # Damaged bytes can raise anything.
    with suppress(Exception), closing(Database(folder / DATABASE, read_only=False)) as database:
        upgrade(database)
        if _is_sound(database) and database.encoder().encoder == encoder:
            return
    log.warning("The cache %s is damaged, so it is rebuilt.", folder)
    try:
        for path in sorted(folder.glob(f"{DATABASE}*"), reverse=True):  # no log outlives its file
            path.unlink()
    except OSError as error:
        raise StorageError(f"Cannot keep an index in {folder}: {error.strerror}.") from error


def _is_sound(database: Database) -> bool:
    """SQLite checks how rows are laid out, but not what they hold."""
    with database.transaction():
        database.rows("DELETE FROM settings WHERE 0")  # fails if it has become read-only
    for table in ("files", "snapshots"):
        database.rows(f"SELECT * FROM {table}")  # fails on text that is not UTF-8
    with closing(sqlite3.connect(":memory:")) as fresh:
        schema = fresh.executescript(FORMAT_1 + FORMAT_2).execute(_SCHEMA).fetchall()
    return (
        database.rows(_SCHEMA) == schema
        and database.rows("PRAGMA integrity_check") == [("ok",)]
        and all(_is_as_written(Store(database, name)) for name in database.names())
    )


def _is_as_written(store: Store) -> bool:
    """Whether each document has its digest, and each vector a length of 1."""
    keys = store.embedded_keys()
    chunks = (store.vectors(keys[start : start + CHUNK]) for start in range(0, len(keys), CHUNK))
    return None not in store.documents_of_text() and all(
        np.allclose(np.linalg.norm(rows, axis=1), 1, atol=0.01) for held, rows in chunks if held
    )
