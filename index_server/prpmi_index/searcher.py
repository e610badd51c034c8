"""Answer queries from the passages and search indexes in memory."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import itemgetter
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from prpmi.shared.arrays import Floats, Ints
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi_index.keywords import KeywordIndex
from prpmi_index.locks import SharedLock
from prpmi_index.records import MAX_EFFORT, MAX_K, Hit, Mode, Passage
from prpmi_index.store import Change
from prpmi_index.vectors import DEAD, VectorIndex

MODES = get_args(Mode)
FUSION_DEPTH = 50
"""Hybrid search merges at least this many passages from each side."""
VECTOR_WEIGHT = 0.4


@dataclass(slots=True)
class Batch:
    """Checked queries. `texts` or `vectors` is None where the mode has no use for it."""

    texts: Sequence[str] | None
    vectors: Floats | None
    k: int
    effort: int
    without: Collection[str]


def checked_mode(texts: Sequence[str] | None, vectors: ArrayLike | None, mode: Mode | None) -> Mode:
    """The mode to search in, if these queries allow it."""
    if isinstance(texts, str):
        raise PrpmiError("Queries come in a list, even if there is only one.")
    if texts is None and vectors is None:
        raise PrpmiError("A search needs queries, vectors or both.")
    if mode is None:
        return "vector" if texts is None else "hybrid"
    if mode not in MODES:
        raise unknown_name("search mode", mode, MODES)
    if texts is None and mode != "vector":
        raise PrpmiError(f"A {mode} search needs its queries as text.")
    return mode


def checked_vectors(vectors: ArrayLike, texts: Sequence[str] | None) -> Floats:
    """Unit vectors, one for each text if there are texts."""
    units = unit_vectors(vectors)
    if texts is not None and len(texts) != len(units):
        raise PrpmiError(f"There are {len(texts)} queries but {len(units)} vectors.")
    return units


def unit_vectors(vectors: ArrayLike) -> Floats:
    """Check a matrix with a vector in each row, and scale each to length 1."""
    try:
        is_float32 = getattr(vectors, "dtype", None) == np.float32
        matrix: Floats = np.asarray(vectors, None if is_float32 else np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.ndim != 2:
        raise PrpmiError(
            "Vectors must be lists of numbers, all of one length, which must be the encoder's "
            "if other documents come without one."
        )
    squares = np.einsum("ij,ij->i", matrix, matrix)
    for square in squares.tolist():
        if not 0 < square < np.inf:
            raise PrpmiError("A vector must be finite, and not all zeros.")
    return np.ascontiguousarray(matrix / np.sqrt(squares)[:, None], np.float32)


def check_depth(k: int, effort: int) -> None:
    """Refuse a search that asks for nothing or for too much."""
    if not (0 < k <= MAX_K and 0 < effort <= MAX_EFFORT):
        raise PrpmiError(f"k must be from 1 to {MAX_K}, and effort from 1 to {MAX_EFFORT}.")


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


Scores = dict[int, float]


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

    def search(self, batch: Batch) -> list[list[Hit]]:
        """The best passages for each query."""
        with self.lock:
            if batch.texts is None and batch.vectors is not None and not batch.without:
                return self._hits(*self._nearest(batch.vectors, batch.k, batch.effort))
            return [self._best(scores, batch.k) for scores in self._scores(batch)]

    def follow(self, change: Change, vectors: Floats | None) -> None:
        """Take in a write. `vectors` has a row for each passage added."""
        with self.lock.writing():
            self.passages.update(change.added)
            for key in change.removed:
                del self.passages[key]
            self.keywords.add(change.added)
            self.keywords.remove(change.removed)
            if self.vectors:
                if vectors is not None:
                    self.vectors.add(list(change.added), vectors)
                    self._append_positions(list(change.added))
                self.vectors.remove(change.removed)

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

    def _nearest(self, queries: Floats, k: int, effort: int) -> tuple[Ints, Floats]:
        if self.vectors is None:
            return np.empty((len(queries), 0), int), np.empty((len(queries), 0))
        self.check_width(queries)
        return self.vectors.search(queries, k, effort)

    def _hits(self, positions: Ints, cosines: Floats) -> list[list[Hit]]:
        results = []
        rows = zip(self._passage_at[positions].tolist(), cosines.tolist(), strict=True)
        for (passages, scores), found in zip(rows, positions.tolist(), strict=True):
            if found and found[-1] == DEAD:
                del passages[found.index(DEAD) :]
            results.append(_as_hits(zip(passages, scores, strict=False)))
        return results

    def _scores(self, batch: Batch) -> Iterable[Scores]:
        is_hybrid = batch.texts is not None and batch.vectors is not None
        depth = MAX_K if batch.without else max(batch.k, FUSION_DEPTH if is_hybrid else 0)
        bm25 = (self._allowed(self.keywords.search(t, depth), batch) for t in batch.texts or ())
        if batch.vectors is None:
            return bm25
        rows = zip(*self._nearest(batch.vectors, depth, batch.effort), strict=True)
        cosines = (self._allowed(self._by_key(*row), batch) for row in rows)
        return map(fuse, bm25, cosines) if is_hybrid else cosines

    def _by_key(self, positions: Ints, cosines: Floats) -> Scores:
        pairs = zip(positions.tolist(), cosines.tolist(), strict=True)
        return {self._key_at[position]: cosine for position, cosine in pairs if position != DEAD}

    def _allowed(self, found: Scores, batch: Batch) -> Scores:
        if not batch.without:
            return found
        return {k: s for k, s in found.items() if self.passages[k].file not in batch.without}

    def _best(self, scores: Scores, k: int) -> list[Hit]:
        """Ties go by content, so that the order of writing does not matter."""
        found = zip(map(self.passages.__getitem__, scores), scores.values(), strict=True)
        return _as_hits(sorted(sorted(found), key=itemgetter(1), reverse=True)[:k])


def _as_hits(pairs: Iterable[tuple[Passage, float]]) -> list[Hit]:
    """Builds hits with no Python call for each, which would cost as much as FAISS does."""
    return list(map(tuple.__new__, repeat(Hit), pairs))
