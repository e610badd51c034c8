"""Count hashed n-grams of many texts at once."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import sparse

from prpmi.shared.arrays import Ints
from prpmi.shared.text import fold, words

BUCKETS = 1 << 22
_GRAM_SIZES = (2, 3, 4)
_PREFIX = 12
_STEM_SIZES = (3, 5, 7)
_OPENING = 150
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
    rows, terms = _owners(split), _encoded(chain.from_iterable(split))
    singles = list(map(crc32, terms))
    pairs = list(map(crc32, terms[1:], map(crc32, repeat(b" "), singles)))
    within = rows[:-1] == rows[1:]
    hashes = np.concatenate([np.array(singles, np.uint32), np.array(pairs, np.uint32)[within]])
    return _counts(np.concatenate([rows, rows[1:][within]]), hashes % BUCKETS, len(texts))


def stems(texts: Sequence[str]) -> sparse.csr_matrix:
    """The beginnings of each word, which its inflections share."""
    split = [words(text) for text in texts]
    codes, distinct = pd.factorize(np.fromiter(chain.from_iterable(split), object))
    uses = sparse.csr_matrix(
        (np.ones(len(codes), np.float32), (_owners(split), codes)), (len(texts), len(distinct))
    )
    parts = _hashed([[w[:size] for size in _STEM_SIZES if size < len(w) + 2] for w in distinct])
    buckets, places = np.unique(parts.indices, return_inverse=True)
    counts = uses @ sparse.csr_matrix(
        (parts.data, places, parts.indptr), (len(distinct), len(buckets))
    )
    return sparse.csr_matrix(
        (counts.data, buckets[counts.indices], counts.indptr), (len(texts), BUCKETS)
    )


def opening_stems(texts: Sequence[str]) -> sparse.csr_matrix:
    """The stems of about the first sentence, which mostly says what a text is about."""
    return stems([text[:_OPENING] for text in texts])


def prefixes(texts: Sequence[str]) -> sparse.csr_matrix:
    """The beginnings of each text, which hold area codes, makers and series."""
    heads = [fold(text[:_PREFIX]) for text in texts]
    return _hashed([[head[:end] for end in range(2, len(head) + 1)] for head in heads])


def whole_values(texts: Sequence[str]) -> sparse.csr_matrix:
    """Each text as one term."""
    return _hashed([[text] if text else [] for text in texts])


def _hashed(terms: Sequence[Sequence[str]]) -> sparse.csr_matrix:
    hashes = np.fromiter(map(crc32, _encoded(chain.from_iterable(terms))), np.uint32)
    return _counts(_owners(terms), hashes % BUCKETS, len(terms))


def _owners(terms: Sequence[Sequence[str]]) -> Ints:
    return np.repeat(np.arange(len(terms), dtype=np.int32), list(map(len, terms)))


def _encoded(terms: Iterable[str]) -> list[bytes]:
    return list(map(str.encode, terms, repeat("utf-8"), repeat("replace")))


def _counts(rows: Ints, buckets: Ints, count: int) -> sparse.csr_matrix:
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_matrix((ones, (rows, buckets)), shape=(count, BUCKETS))
