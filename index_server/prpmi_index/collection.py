"""Keep one collection's search indexes in step with its database."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError
from prpmi.shared.progress import track
from prpmi_index.embedding import Embedding
from prpmi_index.keywords import KeywordIndex
from prpmi_index.passages import passages_of
from prpmi_index.records import Document, FileRecord
from prpmi_index.searcher import Searcher
from prpmi_index.snapshots import Snapshots
from prpmi_index.store import Delta, Entry, Store, content_digest
from prpmi_index.vectors import DEAD, VectorIndex

KEYWORDS, VECTORS = "keywords", "vectors"
CHUNK = 2048
MIN_UNSAVED = 5000
"""Snapshots are renewed when this many passages have changed, and half as many as there are."""


class Collection:
    """A loaded collection. A write goes to the database first, then to the search indexes."""

    def __init__(
        self, folder: Path, store: Store, embedding: Embedding | None, read_only: bool
    ) -> None:
        self._store, self._embedding = store, embedding
        self._snapshots = Snapshots(folder, store)
        self._writing = threading.RLock()
        self._unsaved = 0
        self.exists = store.name in store.database.names()
        """False before its first write and after `drop`."""
        try:
            keywords = KeywordIndex(self._snapshots.load(KEYWORDS))
        except ValueError:  # a cleaner of temporary files got at it before it was saved
            keywords = KeywordIndex(None)
        self.searcher = Searcher(store.passages(), keywords)
        self._catch_up_keywords()
        if embedding and self.searcher.passages:
            self._embed_missing(embedding, read_only)
            self._catch_up_vectors(embedding)

    def upsert(self, documents: Sequence[Document], files: Sequence[FileRecord]) -> int:
        """Write the documents that are new or changed, and return how many."""
        latest = {(document.file, document.id): document for document in documents}
        with self._writing:
            entries = [e for e in map(_entry, latest.values()) if not self._store.holds(e)]
            vectors = self._vectors_of(entries)
            delta = self._store.write(entries, vectors, files)
            self.exists = True
            self._apply(delta, vectors)
        return len(entries)

    def delete(self, ids: Sequence[str]) -> int:
        """Delete documents, and return how many there were."""
        with self._writing:
            delta = self._store.delete(ids)
            self._apply(delta, None)
        return delta.documents_removed

    def drop(self) -> None:
        """Delete everything. A later write begins the collection anew."""
        with self._writing:
            self._store.drop()
            self.exists = False
            self._apply(Delta(removed=list(self.searcher.passages)), None)
            self._snapshots.remove(KEYWORDS)
            self._snapshots.remove(VECTORS)

    def save(self) -> None:
        """Renew the snapshots, if anything has changed."""
        with self._writing:
            if not (self._unsaved and self.exists):
                return
            with self.searcher.lock.writing():
                keywords = self.searcher.keywords.snapshot()
            self._snapshots.save(KEYWORDS, keywords)
            if self.searcher.vectors:
                self._snapshots.save(VECTORS, self.searcher.vectors.snapshot())
            self._unsaved = 0

    def close(self) -> None:
        with self._writing:
            self.searcher.use(None)
            self.searcher.keywords.close()

    def _vectors_of(self, entries: Sequence[Entry]) -> Floats | None:
        if self._embedding is None:
            if any(entry.vector for entry in entries):
                raise PrpmiError("This index is open for keywords only, so it takes no vectors.")
            return None
        if not any(entry.passages for entry in entries):
            return None
        vectors = self._embedding.entries(entries, self._store)
        self.searcher.check_width(vectors)
        return vectors

    def _apply(self, delta: Delta, vectors: Floats | None) -> None:
        searcher = self.searcher
        searcher.apply(delta, vectors)
        self._unsaved += len(delta.added) + len(delta.removed)
        if self._embedding:
            self._rebuild_if_due(self._embedding)
        if self._unsaved >= max(MIN_UNSAVED, len(searcher.passages) / 2):
            self.save()

    def _catch_up_keywords(self) -> None:
        passages, keywords = self.searcher.passages, self.searcher.keywords
        held = keywords.keys()
        keywords.remove(held - passages.keys())
        keywords.add({key: passage for key, passage in passages.items() if key not in held})
        self._unsaved += len(held ^ passages.keys())

    def _embed_missing(self, embedding: Embedding, read_only: bool) -> None:
        missing = self._store.keys_without_vectors()
        if missing and read_only:
            raise PrpmiError(
                f"{len(missing)} passages of the index have no vectors yet. Open it for writing "
                "once, as `prpmi-index add` does, or search it by keywords only."
            )
        for keys in chunks(missing, "Embedding documents"):
            vectors = embedding.passages([self.searcher.passages[key] for key in keys])
            with self._store.database.transaction():
                self._store.put_vectors(keys, vectors)

    def _catch_up_vectors(self, embedding: Embedding) -> None:
        if snapshot := self._snapshots.load(VECTORS):
            index = embedding.new_index()
            live = self.searcher.passages.keys()
            # A snapshot with no key in common may hold vectors of another length.
            if index.restore(snapshot, embedding.gpu) and (held := {*index.keys()} - {DEAD}) & live:
                index.remove(list(held - live))
                self._load_vectors(index, sorted(live - held))
                self._unsaved += len(held ^ live)
                self.searcher.use(index)
            else:
                index.close()
        self._rebuild_if_due(embedding)

    def _rebuild_if_due(self, embedding: Embedding) -> None:
        """Searches go on with the old index while the new one is built."""
        if self.searcher.vectors and not self.searcher.vectors.is_outgrown():
            return
        keys, index = list(self.searcher.passages), None
        if keys:
            index = embedding.new_index()
            index.start(len(keys), self._store.vectors(keys[:1])[1].shape[1], embedding.gpu)
            self._load_vectors(index, keys)
            self._unsaved += len(keys)
        self.searcher.use(index)

    def _load_vectors(self, index: VectorIndex, keys: Sequence[int]) -> None:
        for chunk in chunks(keys, "Building the vector index"):
            stored, vectors = self._store.vectors(chunk)
            if stored:  # another process may have deleted them since we read the passages
                index.add(stored, vectors)


def _entry(document: Document) -> Entry:
    passages = passages_of(document)
    digest = content_digest(passages, document.vector)
    return Entry(document.id, document.file, digest, passages, document.vector)


def chunks(keys: Sequence[int], work: str) -> Iterator[Sequence[int]]:
    for start in track(range(0, len(keys), CHUNK), work):
        yield keys[start : start + CHUNK]
