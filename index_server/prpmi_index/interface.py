"""What an `Index` in a folder and a `Client` of a server both do, and the checks on a search."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi_index.filters import MAX_CONDITIONS
from prpmi_index.records import (
    DEFAULT_COLLECTION,
    DEFAULT_EFFORT,
    MAX_EFFORT,
    MAX_K,
    Document,
    FileRecord,
    Hit,
    Mode,
    Passage,
    StoredFile,
    Summary,
)

MODES = get_args(Mode)
Results = Sequence[list[Hit]]


@dataclass(slots=True)
class QueryBatch:
    """The arguments of one search."""

    texts: Sequence[str] | None
    vectors: Any
    mode: Mode
    k: int
    effort: int
    where: frozenset[str]
    without: frozenset[str]


def listed(ids: Sequence[str]) -> Sequence[str]:
    if isinstance(ids, str):
        raise PrpmiError("Ids come in a list, even if there is only one.")
    return ids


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
    if is_float32 and (abs(squares - 1) < 1e-6).all():  # scaling takes as long as a GPU's search
        return np.ascontiguousarray(matrix)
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
        where: Collection[str] = (),
        without: Collection[str] = (),
        collection: str = DEFAULT_COLLECTION,
    ) -> Results:
        """The best `k` passages for each query, given as text, as a vector, or as both.

        `mode` defaults to "hybrid" where there is text, else "vector". A higher `effort` makes
        approximate search slower and more exact. `where` holds conditions on metadata, such as
        "team=sales" and "year>=2020". `without` names files to leave out, by path.
        """
        if self._keywords_only and mode not in (None, "keyword"):
            raise PrpmiError(f"This index is open for keywords only, not for {mode} search.")
        if isinstance(queries, str) or isinstance(where, str):
            raise PrpmiError("Queries and conditions come in a list, even if there is only one.")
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
        if len(where) > MAX_CONDITIONS:
            raise PrpmiError(f"A search takes at most {MAX_CONDITIONS} conditions.")
        batch = QueryBatch(queries, vectors, mode, k, effort, frozenset(where), frozenset(without))
        return self._search(batch, collection)

    @abstractmethod
    def _search(self, batch: QueryBatch, collection: str) -> Results: ...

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
    def get(self, ids: Sequence[str], *, collection: str = DEFAULT_COLLECTION) -> list[Passage]:
        """The passages of the documents that `delete` would delete, in order."""

    @abstractmethod
    def stored_files(self, collection: str = DEFAULT_COLLECTION) -> dict[str, StoredFile]:
        """Each file that was read, by path."""

    def files(self, collection: str = DEFAULT_COLLECTION) -> dict[str, str]:
        """The digest of each file that was read, by path. It is "" if the file is not whole."""
        return {path: file.digest for path, file in self.stored_files(collection).items()}

    @abstractmethod
    def collections(self) -> list[Summary]:
        """Every collection, by name."""

    @abstractmethod
    def drop(self, collection: str) -> None:
        """Delete a collection with all its documents."""
