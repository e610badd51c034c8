"""Count hashed n-grams of many texts at once."""

from collections.abc import Sequence
from itertools import pairwise
from zlib import crc32

import numpy as np
from scipy import sparse

from prpmi.shared.arrays import Ints
from prpmi.shared.text import fold, words

BUCKETS = 1 << 22
_GRAM_SIZES = (2, 3, 4)
_PREFIX = 12
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def character_grams(texts: Sequence[str]) -> sparse.csr_matrix:
    """The 2- to 4-grams of each text, with a space at either end."""
    padded = [f" {fold(text)} " if text else "" for text in texts]
    points = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), dtype=np.uint32)
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in padded])
    rows, buckets = [], []
    hashes = points.astype(np.uint64) * _MULTIPLIER
    for size in range(2, max(_GRAM_SIZES) + 1):
        hashes = ((hashes ^ (hashes >> np.uint64(29)))[:-1] + points[size - 1 :]) * _MULTIPLIER
        within = owners[: len(hashes)] == owners[size - 1 :]
        if size in _GRAM_SIZES:
            rows.append(owners[: len(hashes)][within])
            buckets.append((hashes[within] >> np.uint64(42)).astype(np.int32))
    return _counts(np.concatenate(rows), np.concatenate(buckets), len(texts))


def word_grams(texts: Sequence[str]) -> sparse.csr_matrix:
    """The words of each text, and its pairs of neighbouring words."""
    split = [words(text) for text in texts]
    return _hashed([[*row, *map(" ".join, pairwise(row))] for row in split])


def prefixes(texts: Sequence[str]) -> sparse.csr_matrix:
    """The beginnings of each text, which hold area codes, makers and series."""
    heads = [fold(text[:_PREFIX]) for text in texts]
    return _hashed([[head[:end] for end in range(2, len(head) + 1)] for head in heads])


def whole_values(texts: Sequence[str]) -> sparse.csr_matrix:
    """Each text as one term."""
    return _hashed([[text] if text else [] for text in texts])


def _hashed(terms: Sequence[Sequence[str]]) -> sparse.csr_matrix:
    rows = np.repeat(np.arange(len(terms)), [len(row) for row in terms])
    buckets = [crc32(term.encode(errors="replace")) % BUCKETS for row in terms for term in row]
    return _counts(rows, np.array(buckets, dtype=np.int32), len(terms))


def _counts(rows: Ints, buckets: Ints, count: int) -> sparse.csr_matrix:
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_matrix((ones, (rows, buckets)), shape=(count, BUCKETS))
