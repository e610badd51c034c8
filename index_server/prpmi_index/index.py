"""A document index in a folder."""

import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi.shared.models import DEFAULT_ENCODER
from prpmi_index.collection import Collection
from prpmi_index.damage import discard_if_damaged
from prpmi_index.database import DATABASE, Database, StorageError
from prpmi_index.embedding import Embedding, faiss_gpu
from prpmi_index.interface import DocumentIndex, QueryBatch, checked_vectors
from prpmi_index.records import (
    DEFAULT_COLLECTION,
    Document,
    FileRecord,
    Hit,
    Summary,
    UnknownCollectionError,
    check_collection_name,
)
from prpmi_index.store import Store

MAX_COLLECTIONS = 1000
WRITER_LOCK = "writer.lock"


def is_index(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


class Index(DocumentIndex):
    """Collections of documents in a folder, searched by keywords and by meaning.

    Threads may share an index. One process at a time may write to the folder, and any number may
    read it; a reader sees each collection as it was when first searched.

    Args:
        folder: Where the index lives. A writer creates it.
        encoder: A sentence-transformers model. An index keeps the one that it was created with.
        device: "auto", "cpu", "mps", "cuda" or "cuda:N", for FAISS and the encoder.
        encoder_device: Another device for the encoder.
        read_only: Search only, beside any writer.
        wait: Wait for another writer to finish instead of failing.
        disposable: The index only caches files, so a writer that finds it damaged starts afresh.
        keywords_only: Load neither FAISS nor torch. What is written gets its vectors later.
        isolate_faiss: Run FAISS in a child process, as it must beside torch on macOS.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        encoder: str | None = None,
        device: str = "auto",
        encoder_device: str | None = None,
        read_only: bool = False,
        wait: bool = False,
        disposable: bool = False,
        keywords_only: bool = False,
        isolate_faiss: bool = sys.platform == "darwin",
    ) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.read_only, self._keywords_only = read_only, keywords_only
        self._loaded: dict[str, Collection] = {}
        self._loading = threading.Lock()
        self._writer_lock = FileLock(self.folder / WRITER_LOCK, thread_local=False)
        if read_only and not is_index(self.folder):
            raise PrpmiError(f"There is no index in {folder}. Create one with `prpmi-index add`.")
        gpu = None if keywords_only else faiss_gpu(device, isolated=isolate_faiss)
        with ExitStack() as undo:
            if not read_only:
                undo.callback(self._writer_lock.release)
                self._become_writer(wait, disposable, encoder or DEFAULT_ENCODER)
            self._database = Database(self.folder, read_only=read_only)
            undo.callback(self._database.close)
            self.encoder = self._recorded_encoder(encoder)
            embedding = Embedding(self.encoder, encoder_device or device, gpu, isolate_faiss)
            self._embedding = None if keywords_only else embedding
            undo.pop_all()

    def _search(self, batch: QueryBatch, collection: str) -> list[list[Hit]]:
        searcher = self._collection(collection).searcher
        if batch.texts is not None and not batch.texts:
            return []
        if self._embedding and batch.mode != "keyword":
            if batch.vectors is None:
                batch.vectors = self._embedding.queries(batch.texts or ())
            else:
                batch.vectors = checked_vectors(batch.vectors, batch.texts)
        return searcher.search(batch)

    def upsert(
        self,
        documents: Sequence[Document],
        *,
        files: Sequence[FileRecord] = (),
        collection: str = DEFAULT_COLLECTION,
    ) -> int:
        self._require_writer()
        return self._collection(collection, create=True).upsert(documents, files)

    def delete(self, ids: Sequence[str], *, collection: str = DEFAULT_COLLECTION) -> int:
        self._require_writer()
        if isinstance(ids, str):
            raise PrpmiError("Ids come in a list, even if there is only one.")
        return self._collection(collection).delete(ids)

    def files(self, collection: str = DEFAULT_COLLECTION) -> dict[str, str]:
        return Store(self._database, collection).files()

    def file_names(self, collection: str = DEFAULT_COLLECTION) -> dict[str, str]:
        return Store(self._database, collection).file_names()

    def collections(self) -> list[Summary]:
        return self._database.summaries()

    def drop(self, collection: str) -> None:
        self._require_writer()
        self._collection(collection).drop()

    def load(self, collection: str = DEFAULT_COLLECTION) -> None:
        """Bring a collection's search indexes up to date now, not at its first use."""
        loaded = self._collection(collection)
        if not self.read_only:
            loaded.save()

    def stop_writing(self) -> None:
        """Save the search indexes and leave the folder to other writers. Searches go on."""
        if self.read_only:
            return
        try:
            for collection in self._loaded.values():
                collection.save()
        finally:
            self.read_only = True
            self._writer_lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.close(save=error is None)  # an interrupt may have left an index half changed

    def close(self, *, save: bool = True) -> None:
        """Release the folder. Without `save` nothing is lost, but the next start is slower."""
        with ExitStack() as last:
            last.callback(self._writer_lock.release)
            last.callback(self._database.close)
            last.callback(self._loaded.clear)
            for collection in self._loaded.values():
                last.callback(collection.close)
                if save and not self.read_only:
                    last.callback(collection.save)

    def _become_writer(self, wait: bool, disposable: bool, encoder: str) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._writer_lock.acquire(timeout=-1 if wait else 0)
            if disposable:
                discard_if_damaged(self.folder, encoder)
        except Timeout:
            raise PrpmiError(
                f"Another process is writing to the index in {self.folder}. "
                "If that is a server, use its URL in place of the folder."
            ) from None
        except OSError as error:
            message = f"Cannot keep an index in {self.folder}: {error.strerror}."
            raise StorageError(message) from error

    def _recorded_encoder(self, wanted: str | None) -> str:
        if not self.read_only:
            self._database.create(wanted or DEFAULT_ENCODER)
        recorded = self._database.encoder()
        if wanted not in (None, recorded):
            raise PrpmiError(
                f"The index in {self.folder} was built with the encoder {recorded!r}, not "
                f"{wanted!r}. Leave the encoder out, or build a new index in another folder."
            )
        return recorded

    def _require_writer(self) -> None:
        if self.read_only:
            raise PrpmiError(f"The index in {self.folder} is open for reading only.")

    def _collection(self, name: str, *, create: bool = False) -> Collection:
        loaded = self._loaded.get(name)
        if loaded and loaded.exists:
            return loaded
        with self._loading:
            names = self._database.names()
            if name not in names:
                if not create:
                    raise UnknownCollectionError(str(unknown_name("collection", name, names)))
                check_collection_name(name)
                if len(names) >= MAX_COLLECTIONS:
                    raise PrpmiError(f"An index holds at most {MAX_COLLECTIONS} collections.")
            if name not in self._loaded:
                store = Store(self._database, name)
                self._loaded[name] = Collection(self.folder, store, self._embedding, self.read_only)
            return self._loaded[name]
