"""Views of a row: each turns one column or piece of evidence into a unit vector.

The hashes of the terms are part of the saved format.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import Protocol, TypeAlias
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import sparse

from prpmi.plugins.registry import Runtime
from prpmi.shared.arrays import Floats, Ints, Texts
from prpmi.shared.models import SentenceEncoder, encoder_prefixes, encoder_revision
from prpmi.types import Input, Samples
from prpmi.values.text import normalize, words

BUCKETS = 1 << 22
_LONGEST_GRAM = 4
_PREFIX = 12
_STEM_SIZES = (3, 5, 7)
_OPENING = 150
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
MAX_EMBEDDED_CHARACTERS = 400
_MAX_CACHED_BY_WORD = 2_500
_MAX_CACHED = 60_000
Features: TypeAlias = sparse.csr_matrix | Floats
_MAX_COUNTED_CHARACTERS = 1000
_FEW_VALUES = 30
_PROSE_WORDS = 20
_FREQUENCIES = np.linspace(0, 4 * np.pi, 7)


def character_grams(texts: Sequence[str]) -> sparse.csr_matrix:
    """The 2- to 4-grams of each text, with a space at either end."""
    padded = [f" {normalize(text)} " if text else "" for text in texts]
    points = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), dtype=np.uint32)
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in padded])
    rows, buckets = [], []
    hashes = points.astype(np.uint64) * _MULTIPLIER
    for size in range(2, _LONGEST_GRAM + 1):
        hashes = ((hashes ^ (hashes >> np.uint64(29)))[:-1] + points[size - 1 :]) * _MULTIPLIER
        within = owners[: len(hashes)] == owners[size - 1 :]
        rows.append(owners[: len(hashes)][within])
        buckets.append((hashes[within] >> np.uint64(42)).astype(np.int32))
    return _counts(np.concatenate(rows), np.concatenate(buckets), len(texts))


def word_grams(texts: Sequence[str]) -> sparse.csr_matrix:
    """The words of each text, and its pairs of neighbouring words."""
    return _hashed([[*some, *map(" ".join, pairwise(some))] for some in map(words, texts)])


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
    heads = [normalize(text[:_PREFIX]) for text in texts]
    return _hashed([[head[:end] for end in range(2, len(head) + 1)] for head in heads])


def whole_values(texts: Sequence[str]) -> sparse.csr_matrix:
    """Each text as one term."""
    return _hashed([[text] if text else [] for text in texts])


def _hashed(terms: Sequence[Sequence[str]]) -> sparse.csr_matrix:
    encoded = map(str.encode, chain.from_iterable(terms), repeat("utf-8"), repeat("replace"))
    hashes = np.fromiter(map(crc32, encoded), np.uint32)
    return _counts(_owners(terms), hashes % BUCKETS, len(terms))


def _owners(terms: Sequence[Sequence[str]]) -> Ints:
    return np.repeat(np.arange(len(terms), dtype=np.int32), list(map(len, terms)))


def _counts(rows: Ints, buckets: Ints, count: int) -> sparse.csr_matrix:
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_matrix((ones, (rows, buckets)), shape=(count, BUCKETS))


@dataclass(frozen=True)
class Embedder:
    """A frozen sentence encoder with a cache of recent texts, since several methods ask."""

    name: str
    runtime: Runtime
    revision: str | None = None
    prefix: str = ""

    @classmethod
    def pinned(cls, name: str, runtime: Runtime) -> "Embedder":
        """The encoder as it is today. Texts that serve as features count as queries."""
        return cls(name, runtime, encoder_revision(name), encoder_prefixes(name)[0])

    def embed(self, texts: Texts, quick: bool) -> Floats:
        """A unit vector for each text. `quick` is for training texts."""
        cut = [self.prefix + text[:MAX_EMBEDDED_CHARACTERS] for text in texts]
        cache = self._cache[quick]
        if len(cache) > _MAX_CACHED:
            cache = self._cache[quick] = {}
        if new := [text for text in dict.fromkeys(cut) if text not in cache]:
            cache.update(zip(new, self._encoder.encode(new, quick=quick), strict=True))
        return np.array([cache[text] for text in cut])

    def embed_words(self, texts: Sequence[str], offsets: Sequence[Ints]) -> list[Floats]:
        """For each text, a vector for each of its words, given their first and last offsets."""
        cache = self._words
        if len(cache) > _MAX_CACHED_BY_WORD:
            cache = vars(self)["_words"] = {}
        if new := {text: at for text, at in zip(texts, offsets, strict=True) if text not in cache}:
            cache.update(
                zip(new, self._encoder.encode_words(list(new), list(new.values())), strict=True)
            )
        return [cache[text] for text in texts]

    @cached_property
    def _words(self) -> dict[str, Floats]:
        return {}

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.name, self.runtime.device, self.revision)

    @cached_property
    def _cache(self) -> dict[bool, dict[str, Floats]]:
        return {False: {}, True: {}}

    def __reduce__(self) -> tuple[type["Embedder"], tuple[object, ...]]:
        return Embedder, (self.name, self.runtime, self.revision, self.prefix)


_VECTORISERS = {
    "characters": character_grams,
    "words": word_grams,
    "stems": stems,
    "opening": opening_stems,
    "prefixes": prefixes,
    "values": whole_values,
}


class View(Protocol):
    """One set of features by which rows are compared."""

    @property
    def source(self) -> Input: ...

    def features(self, samples: Samples, quick: bool = False) -> Features:
        """One row for each sample. `quick` allows a less exact result, for training."""


@dataclass(frozen=True)
class TermView:
    """TF-IDF over one kind of term."""

    source: Input
    terms: str
    buckets: Ints
    """The hashed terms seen in training, sorted."""
    idf: Floats
    """Their inverse document frequencies, followed by that of an unseen term."""

    @classmethod
    def fit(cls, source: Input, terms: str, texts: Texts) -> tuple["TermView", Features]:
        """Learn the terms' weights, and return the features of `texts` too."""
        counts = _count(terms, texts)
        rows = pd.Series(counts.indices).value_counts(sort=False).sort_index()
        buckets = rows.index.to_numpy()
        idf = np.log((1 + len(texts)) / (1 + np.append(rows, 1))) + 1
        view = cls(source, terms, buckets, idf.astype(np.float32))
        return view, view._weigh(counts)

    def features(self, samples: Samples, quick: bool = False) -> Features:
        return self._weigh(_count(self.terms, self.source.texts(samples)))

    def _weigh(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        unseen = len(self.buckets)
        codes, distinct = pd.factorize(counts.indices)
        places = np.searchsorted(self.buckets, distinct).astype(np.int32)
        places = np.where(np.append(self.buckets, -1)[places] == distinct, places, unseen)[codes]
        weights = (1 + np.log(counts.data)) * self.idf[places]
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows].astype(np.float32)
        shape = (counts.shape[0], unseen + 1)
        return sparse.csr_matrix((weights, places, counts.indptr), shape=shape)[:, :unseen]


@dataclass(frozen=True)
class NumberView:
    """Fourier features of a number's rank, whose dot products fall smoothly with distance."""

    source: Input
    quantiles: Floats
    ranks: Floats

    @classmethod
    def fit(cls, source: Input, numbers: Floats) -> "NumberView":
        values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        return cls(source, values, (np.cumsum(counts) - counts / 2) / counts.sum())

    def features(self, samples: Samples, quick: bool = False) -> Features:
        ranks = np.interp(samples.rows.numbers[self.source.name], self.quantiles, self.ranks)
        phases, amplitudes = ranks[:, None] * _FREQUENCIES[1:], 1 / np.arange(1, len(_FREQUENCIES))
        amplitudes /= np.linalg.norm(amplitudes)
        waves = np.hstack([np.cos(phases) * amplitudes, np.sin(phases) * amplitudes])
        return np.nan_to_num(waves).astype(np.float32)


@dataclass(frozen=True)
class EmbeddingView:
    """Frozen sentence embeddings, less their mean."""

    source: Input
    embedder: Embedder
    centre: Floats

    @classmethod
    def fit(cls, source: Input, embedder: Embedder, samples: Samples) -> "EmbeddingView":
        return cls(source, embedder, embedder.embed(source.texts(samples), True).mean(axis=0))

    def features(self, samples: Samples, quick: bool = False) -> Features:
        texts = self.source.texts(samples)
        return (self.embedder.embed(texts, quick) - self.centre) * (texts != "")[:, None]


def fit_views(source: Input, samples: Samples) -> Iterator[tuple[View, Features]]:
    """The cheap views that suit what `source` holds, each with its features for `samples`."""
    texts = source.texts(samples)
    distinct = pd.unique(texts[texts != ""])
    if len(distinct) < 2:
        return
    if source.numeric:
        view = NumberView.fit(source, samples.rows.numbers[source.name])
        yield view, view.features(samples)
    for terms in _suitable_terms(source, distinct, len(texts)):
        yield TermView.fit(source, terms, texts)


def _suitable_terms(source: Input, distinct: Texts, rows: int) -> list[str]:
    terms = ["values"] if len(distinct) < 0.8 * rows else []
    if source.numeric or (terms and len(distinct) <= _FEW_VALUES):
        return terms
    length = np.mean([text.count(" ") + 1 for text in distinct[:1000]])
    if length > _PROSE_WORDS:
        return [*terms, "words", "stems", "opening"]
    return [*terms, "characters", *(["words"] if length > 1.5 else []), "prefixes"]


def _count(terms: str, texts: Texts) -> sparse.csr_matrix:
    codes, distinct = pd.factorize(texts)
    return _VECTORISERS[terms]([text[:_MAX_COUNTED_CHARACTERS] for text in distinct])[codes]
