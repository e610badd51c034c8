"""Check a batch of queries, and merge what the two kinds of search found."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi_index.records import MAX_EFFORT, MAX_K, Mode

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
