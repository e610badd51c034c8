"""Work on a whole index: upgrade its format, back it up, restore it, change its encoder."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from prpmi.shared.atomic import atomic_path
from prpmi.shared.errors import PrpmiError
from prpmi.shared.models import encoder_revision
from prpmi_index.collection import chunks
from prpmi_index.database import DATABASE, Database, Encoder, StorageError, require_index
from prpmi_index.embedding import Embedding
from prpmi_index.store import Store

WRITER_LOCK = "writer.lock"


@contextmanager
def sole_writer(folder: Path, wait: bool = False) -> Iterator[None]:
    """Keep other writers out of the folder, which is made if need be."""
    lock = FileLock(folder / WRITER_LOCK, thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=-1 if wait else 0)
    except Timeout:
        raise PrpmiError(
            f"Another process is writing to the index in {folder}. "
            "If that is a server, use its URL in place of the folder, or stop it."
        ) from None
    except OSError as error:
        raise StorageError(f"Cannot keep an index in {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def upgrade(database: Database) -> None:
    """Bring format 1 up to format 2 in one transaction. Its vectors and snapshots stay valid."""
    if database.format() == 1:
        with database.transaction():
            database.add_format_2()
            for name in () if database.read_only else database.names():
                Store(database, name).add_text_digests()


def backup(folder: Path, file: Path) -> None:
    """Copy an index to one file, as it is at one moment. A server may go on writing to it."""
    require_index(folder)
    if file.resolve().parent == folder.resolve():
        raise PrpmiError(f"{file} lies in the index's own folder. Keep a backup elsewhere.")
    _copy(folder / DATABASE, file)


def restore(file: Path, folder: Path) -> None:
    """Make a backup the index in `folder`, in place of any that is there."""
    with sole_writer(folder), atomic_path(folder / DATABASE) as draft:
        _copy(file, draft)
        for suffix in ("-wal", "-shm"):  # the old log must not be replayed into the new file
            (folder / f"{DATABASE}{suffix}").unlink(missing_ok=True)


def _copy(source: Path, target: Path) -> None:
    """Check and copy a database, less its notes of snapshots that do not travel with it."""
    with closing(Database(source, read_only=True)) as database, atomic_path(target) as draft:
        database.format()
        if (verdict := database.rows("PRAGMA integrity_check(1)")) != [("ok",)]:
            raise StorageError(f"{source} is damaged: {verdict[0][0]}")
        draft.touch(source.stat().st_mode & 0o777 | 0o600)
        database.rows("VACUUM INTO ?", str(draft))
        with closing(Database(draft, read_only=False)) as copy, copy.transaction():
            copy.rows("DELETE FROM snapshots")


def reembed(folder: Path, encoder: str, device: str = "auto") -> None:
    """Embed every passage again with `encoder`, all or nothing. Users' own vectors stay."""
    require_index(folder)
    with sole_writer(folder), closing(Database(folder / DATABASE, read_only=False)) as database:
        upgrade(database)
        work = [(store := Store(database, n), store.embedded_keys()) for n in database.names()]
        for store, keys in work:
            if 0 < len(keys) < len(store.passages()):
                raise PrpmiError(
                    f"The collection {store.name!r} mixes the encoder's vectors with your own, "
                    "which would no longer be comparable. Delete those documents first."
                )
        record = Encoder.named(encoder)._replace(revision=encoder_revision(encoder) or "")
        embedding = Embedding(database, record, device, gpu=None, isolated=False)
        with database.transaction():
            database.record(**record._asdict())
            database.rows("DELETE FROM snapshots WHERE kind = 'vectors'")
            for store, keys in work:
                passages = store.passages()
                for part in chunks(keys, f"Embedding {store.name}"):
                    store.put_vectors(part, embedding.passages([passages[key] for key in part]))
