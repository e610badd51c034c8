"""What an `Index` in a folder and a `Client` of a server both do, and the checks on a search."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi_index.records import (
    DEFAULT_COLLECTION,
    DEFAULT_EFFORT,
    MAX_EFFORT,
    MAX_K,
    Document,
    FileRecord,
    Hit,
    Mode,
    Summary,
)

MODES = get_args(Mode)


@dataclass(slots=True)
class QueryBatch:
    """The arguments of one search."""

    texts: Sequence[str] | None
    vectors: Any
    mode: Mode
    k: int
    effort: int
    without: Collection[str]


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


class DocumentIndex(ABC):
    """Collections of documents that can be searched and changed."""

    _keywords_only = False

    def search(
        self,
        queries: Sequence[str] | None = None,
        *,
        vectors: ArrayLike | None = None,
        k: int = 10,
        mode: Mode | None = None,
        effort: int = DEFAULT_EFFORT,
        without: Collection[str] = (),
        collection: str = DEFAULT_COLLECTION,
    ) -> list[list[Hit]]:
        """The best `k` passages for each query, given as text, as a vector, or as both.

        `mode` defaults to "hybrid" where there is text, else "vector". A higher `effort` makes
        approximate search slower and more exact. `without` names files to leave out, by path.
        """
        if self._keywords_only and mode not in (None, "keyword"):
            raise PrpmiError(f"This index is open for keywords only, not for {mode} search.")
        if isinstance(queries, str):
            raise PrpmiError("Queries come in a list, even if there is only one.")
        if queries is None and vectors is None:
            raise PrpmiError("A search needs queries, vectors or both.")
        if mode is None:
            mode = "keyword" if self._keywords_only else "vector" if queries is None else "hybrid"
        if mode not in MODES:
            raise unknown_name("search mode", mode, MODES)
        if queries is None and mode != "vector":
            raise PrpmiError(f"A {mode} search needs its queries as text.")
        if not (0 < k <= MAX_K and 0 < effort <= MAX_EFFORT):
            raise PrpmiError(f"k must be from 1 to {MAX_K}, and effort from 1 to {MAX_EFFORT}.")
        return self._search(QueryBatch(queries, vectors, mode, k, effort, without), collection)

    @abstractmethod
    def _search(self, batch: QueryBatch, collection: str) -> list[list[Hit]]: ...

    @abstractmethod
    def upsert(
        self,
        documents: Sequence[Document],
        *,
        files: Sequence[FileRecord] = (),
        collection: str = DEFAULT_COLLECTION,
    ) -> int:
        """Add or replace documents durably, all or none. Returns how many were new or changed."""

    @abstractmethod
    def delete(self, ids: Sequence[str], *, collection: str = DEFAULT_COLLECTION) -> int:
        """Delete documents by id, or by their file's name or path. Returns how many there were.

        An id that several files hold is refused. "FILE, id ID" names the record of one.
        """

    @abstractmethod
    def files(self, collection: str = DEFAULT_COLLECTION) -> dict[str, str]:
        """The digest of each file that was read, by path. It is "" if the file is not whole."""

    @abstractmethod
    def file_names(self, collection: str = DEFAULT_COLLECTION) -> dict[str, str]:
        """What sources call each file that was read, by path."""

    @abstractmethod
    def collections(self) -> list[Summary]:
        """Every collection, by name."""

    @abstractmethod
    def drop(self, collection: str) -> None:
        """Delete a collection with all its documents."""
