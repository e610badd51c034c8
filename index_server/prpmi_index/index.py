"""A document index in a folder."""

import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi.shared.models import DEFAULT_ENCODER
from prpmi_index.collection import Collection
from prpmi_index.damage import discard_if_damaged
from prpmi_index.database import DATABASE, Database, Encoder, require_index
from prpmi_index.embedding import Embedding, faiss_gpu
from prpmi_index.interface import DocumentIndex, QueryBatch, Results, checked_vectors, listed
from prpmi_index.maintenance import sole_writer, upgrade
from prpmi_index.records import (
    DEFAULT_COLLECTION,
    Document,
    FileRecord,
    Passage,
    StoredFile,
    Summary,
    UnknownCollectionError,
    check_collection_name,
)
from prpmi_index.store import Store

MAX_COLLECTIONS = 1000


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
        self._writer_lock = ExitStack()
        if read_only:
            require_index(self.folder)
        gpu = None if keywords_only else faiss_gpu(device, isolated=isolate_faiss)
        with ExitStack() as undo:
            if not read_only:
                undo.callback(self._writer_lock.close)
                self._writer_lock.enter_context(sole_writer(self.folder, wait))
                if disposable:
                    discard_if_damaged(self.folder, encoder or DEFAULT_ENCODER)
            self._database = Database(self.folder / DATABASE, read_only=read_only)
            undo.callback(self._database.close)
            self._encoder = self._recorded_encoder(encoder)
            self.encoder, device = self._encoder.encoder, encoder_device or device
            embedding = Embedding(self._database, self._encoder, device, gpu, isolate_faiss)
            self._embedding = None if keywords_only else embedding
            undo.pop_all()

    def _search(self, batch: QueryBatch, collection: str) -> Results:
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
        return self._collection(collection).delete(listed(ids))

    def get(self, ids: Sequence[str], *, collection: str = DEFAULT_COLLECTION) -> list[Passage]:
        self._require_collection(collection)
        return Store(self._database, collection).get(listed(ids))

    def stored_files(self, collection: str = DEFAULT_COLLECTION) -> dict[str, StoredFile]:
        return Store(self._database, collection).files()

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
            self._writer_lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.close(save=error is None)  # an interrupt may have left an index half changed

    def close(self, *, save: bool = True) -> None:
        """Release the folder. Without `save` nothing is lost, but the next start is slower."""
        with ExitStack() as last:
            last.callback(self._writer_lock.close)
            last.callback(self._database.close)
            last.callback(self._loaded.clear)
            for collection in self._loaded.values():
                last.callback(collection.close)
                if save and not self.read_only:
                    last.callback(collection.save)

    def _recorded_encoder(self, wanted: str | None) -> Encoder:
        if not self.read_only:
            self._database.create(wanted or DEFAULT_ENCODER)
        upgrade(self._database)
        recorded = self._database.encoder()
        if wanted not in (None, recorded.encoder):
            raise PrpmiError(
                f"The index in {self.folder} was built with the encoder {recorded.encoder!r}, not "
                f"{wanted!r}. Leave the encoder out, or change it with `prpmi-index reembed`."
            )
        return recorded

    def _require_writer(self) -> None:
        if self.read_only:
            raise PrpmiError(f"The index in {self.folder} is open for reading only.")

    def _require_collection(self, name: str) -> None:
        if name not in (names := self._database.names()):
            raise UnknownCollectionError(str(unknown_name("collection", name, names)))

    def _collection(self, name: str, *, create: bool = False) -> Collection:
        loaded = self._loaded.get(name)
        if loaded and loaded.exists:
            return loaded
        with self._loading:
            if not create:
                self._require_collection(name)
            elif name not in (names := self._database.names()):
                check_collection_name(name)
                if len(names) >= MAX_COLLECTIONS:
                    raise PrpmiError(f"An index holds at most {MAX_COLLECTIONS} collections.")
            if name not in self._loaded:
                if (
                    self._database.encoder()._replace(revision=self._encoder.revision)
                    != self._encoder
                ):
                    raise PrpmiError(
                        f"The index in {self.folder} has a new encoder. Open it again."
                    )
                store = Store(self._database, name)
                self._loaded[name] = Collection(self.folder, store, self._embedding, self.read_only)
            return self._loaded[name]
