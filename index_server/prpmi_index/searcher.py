"""Answer queries from the passages and search indexes in memory."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.shared.errors import PrpmiError
from prpmi_index.filters import allowed_keys
from prpmi_index.interface import QueryBatch, Results
from prpmi_index.keywords import KeywordIndex
from prpmi_index.records import Hit, Passage
from prpmi_index.store import Delta
from prpmi_index.vectors import DEAD, VectorIndex

FUSION_DEPTH = 50
"""Hybrid search merges at least this many passages from each side."""
VECTOR_WEIGHT = 0.4
CACHED_FILTERS = 32
Scores = dict[int, float]


class SharedLock:
    """A readers-writer lock: any number of readers (`with lock`), or one writer."""

    def __init__(self) -> None:
        self._turnstile = threading.Lock()
        self._exclusive = threading.Lock()  # the first reader takes it, and the last gives it back
        self._counting = threading.Lock()
        self._readers = 0

    def __enter__(self) -> None:
        with self._turnstile, self._counting:
            if not self._readers:
                self._exclusive.acquire()
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._counting:
            self._readers -= 1
            if not self._readers:
                self._exclusive.release()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._turnstile, self._exclusive:
            yield


def fuse(bm25: Mapping[int, float], cosines: Mapping[int, float]) -> dict[int, float]:
    """Mix the cosine with BM25 as a share of its best score.

    Unlike a fusion of ranks, this keeps the lead of an exact match. A passage that one side did
    not return gets the score that it would have needed.
    """
    best = max(bm25.values(), default=0) or 1
    least_bm25 = min(bm25.values()) if len(bm25) >= FUSION_DEPTH else 0
    least_cosine = min(cosines.values(), default=0)
    return {
        key: round(
            (1 - VECTOR_WEIGHT) * bm25.get(key, least_bm25) / best
            + VECTOR_WEIGHT * cosines.get(key, least_cosine),
            5,
        )
        for key in bm25.keys() | cosines.keys()
    }


class Searcher:
    """One collection's passages and search indexes. Searches run together, and changes alone."""

    def __init__(self, passages: dict[int, Passage], keywords: KeywordIndex) -> None:
        self.passages = passages
        self.keywords = keywords
        self.vectors: VectorIndex | None = None
        """None while the collection has no vectors."""
        self.lock = SharedLock()
        self._width = 0
        self._key_at: list[int] = []
        self._passage_at = np.empty(0, object)
        """By position in `vectors`, with room to grow."""
        self._allowed = lru_cache(CACHED_FILTERS)(partial(allowed_keys, passages))

    def search(self, batch: QueryBatch) -> Results:
        """The best passages for each query. The batch has unit vectors, if its mode uses any."""
        with self.lock:
            is_filtered = batch.where or batch.without
            allowed = self._allowed(batch.where, batch.without) if is_filtered else None
            if batch.mode == "vector":
                return _Neighbours(self._passage_at, *self._nearest(batch, batch.k, allowed))
            return [self._best(scores, batch.k) for scores in self._scores(batch, allowed)]

    def apply(self, delta: Delta, vectors: Floats | None) -> None:
        """Apply a write. `vectors` has a row for each passage added."""
        with self.lock.writing():
            self._allowed.cache_clear()
            self.passages.update(delta.added)
            for key in delta.removed:
                del self.passages[key]
            self.keywords.add(delta.added)
            self.keywords.remove(delta.removed)
            if self.vectors:
                if vectors is not None:
                    self.vectors.add(list(delta.added), vectors)
                    self._append_positions(list(delta.added))
                self.vectors.remove(delta.removed)

    def use(self, vectors: VectorIndex | None) -> None:
        """Change over to another vector index, and close the old one."""
        with self.lock.writing():
            old, self.vectors = self.vectors, vectors
            self._width = vectors.width() if vectors else 0
            self._key_at, self._passage_at = [], np.empty(0, object)
            self._append_positions(vectors.keys() if vectors else [])
        if old:
            old.close()

    def check_width(self, vectors: Floats) -> None:
        """Refuse vectors of another length than the collection's."""
        if self._width not in (0, vectors.shape[1]):
            raise PrpmiError(
                f"This collection holds vectors of length {self._width}, not {vectors.shape[1]}. "
                "Supply vectors from the encoder that made its others."
            )

    def _append_positions(self, keys: list[int]) -> None:
        start, end = len(self._key_at), len(self._key_at) + len(keys)
        if end > len(self._passage_at):
            self._passage_at = np.concatenate([self._passage_at, np.empty(end, object)])
        self._key_at += keys
        self._passage_at[start:end] = np.fromiter(map(self.passages.get, keys), object)

    def _nearest(self, batch: QueryBatch, k: int, allowed: Bools | None) -> tuple[Ints, Floats]:
        if self.vectors is None:
            return np.empty((len(batch.vectors), 0), int), np.empty((len(batch.vectors), 0))
        self.check_width(batch.vectors)
        return self.vectors.search(batch.vectors, k, batch.effort, allowed)

    def _scores(self, batch: QueryBatch, allowed: Bools | None) -> Iterable[Scores]:
        depth = max(batch.k, FUSION_DEPTH if batch.mode == "hybrid" else 0)
        bm25 = (self.keywords.search(text, depth, allowed) for text in batch.texts or ())
        if batch.mode == "keyword":
            return bm25
        return map(fuse, bm25, map(self._by_key, *self._nearest(batch, depth, allowed)))

    def _by_key(self, positions: Ints, cosines: Floats) -> Scores:
        pairs = zip(positions.tolist(), cosines.tolist(), strict=True)
        return {self._key_at[position]: cosine for position, cosine in pairs if position != DEAD}

    def _best(self, scores: Scores, k: int) -> list[Hit]:
        """Ties go by content, so that the order of writing does not matter."""
        found = zip(map(self.passages.__getitem__, scores), scores.values(), strict=True)
        return _as_hits(sorted(sorted(found), key=itemgetter(1), reverse=True)[:k])


class _Neighbours(Sequence[list[Hit]]):
    """Makes a query's hits when they are read.

    Making a large batch's all at once wakes the garbage collector, and takes a GPU's time sixfold.
    """

    def __init__(self, passage_at: Any, positions: Ints, cosines: Floats) -> None:
        self._passage_at, self._positions, self._cosines = passage_at, positions, cosines

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, at: Any) -> Any:
        return list(self._made(at)) if isinstance(at, slice) else next(self._made([at]))

    def __iter__(self) -> Iterator[list[Hit]]:
        return self._made(slice(None))

    def __eq__(self, other: object) -> bool:
        return list(self) == other

    def __repr__(self) -> str:
        return repr(list(self))

    def _made(self, rows: Any) -> Iterator[list[Hit]]:
        for positions, cosines in zip(self._positions[rows], self._cosines[rows], strict=True):
            if len(positions) and positions[-1] == DEAD:
                positions = positions[positions != DEAD]
            yield _as_hits(
                zip(self._passage_at[positions].tolist(), cosines.tolist(), strict=False)
            )


def _as_hits(pairs: Iterable[tuple[Passage, float]]) -> list[Hit]:
    """Builds hits with no Python call for each, which would cost as much as FAISS does."""
    return list(map(tuple.__new__, repeat(Hit), pairs))
