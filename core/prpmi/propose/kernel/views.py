"""Views of a row: each turns one column or piece of evidence into a unit vector."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from prpmi.propose.inputs import Input
from prpmi.propose.kernel import grams
from prpmi.propose.kernel.embeddings import Embedder
from prpmi.propose.records import Questions
from prpmi.shared.arrays import Floats, Ints, Texts

Features: TypeAlias = sparse.csr_matrix | Floats

_COUNTERS = {
    "characters": grams.character_grams,
    "words": grams.word_grams,
    "stems": grams.stems,
    "opening": grams.opening_stems,
    "prefixes": grams.prefixes,
    "values": grams.whole_values,
}
_MOST_CHARACTERS = 1000
_FEW_VALUES = 30
_PROSE_WORDS = 20
_WAVES = np.linspace(0, 4 * np.pi, 7)


class View(Protocol):
    """One way to compare rows."""

    @property
    def source(self) -> Input:
        """What it reads."""

    def features(self, questions: Questions, quick: bool = False) -> Features:
        """One row for each question. `quick` allows a less exact result, for training."""


@dataclass(frozen=True)
class TermView:
    """TF-IDF over one kind of term."""

    source: Input
    terms: str
    buckets: Ints
    """The hashed terms seen in training, sorted."""
    rarity: Floats
    """Their weights, followed by the weight of an unseen term."""

    @classmethod
    def fit(cls, source: Input, terms: str, texts: Texts) -> tuple["TermView", Features]:
        """Learn the terms' weights, and return the features of `texts` too."""
        counts = _count(terms, texts)
        rows = pd.Series(counts.indices).value_counts(sort=False).sort_index()
        buckets = rows.index.to_numpy()
        rarity = np.log((1 + len(texts)) / (1 + np.append(rows, 1))) + 1
        view = cls(source, terms, buckets, rarity.astype(np.float32))
        return view, view._weigh(counts)

    def features(self, questions: Questions, quick: bool = False) -> Features:
        return self._weigh(_count(self.terms, self.source.texts(questions)))

    def _weigh(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        unseen = len(self.buckets)
        codes, distinct = pd.factorize(counts.indices)
        places = np.searchsorted(self.buckets, distinct).astype(np.int32)
        places = np.where(np.append(self.buckets, -1)[places] == distinct, places, unseen)[codes]
        weights = (1 + np.log(counts.data)) * self.rarity[places]
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows].astype(np.float32)
        shape = (counts.shape[0], unseen + 1)
        return sparse.csr_matrix((weights, places, counts.indptr), shape=shape)[:, :unseen]


@dataclass(frozen=True)
class NumberView:
    """Waves over a number's rank, whose products fall off smoothly with distance."""

    source: Input
    quantiles: Floats
    ranks: Floats

    @classmethod
    def fit(cls, source: Input, numbers: Floats) -> "NumberView":
        """Learn the ranks of the known `numbers`."""
        values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        return cls(source, values, (np.cumsum(counts) - counts / 2) / counts.sum())

    def features(self, questions: Questions, quick: bool = False) -> Features:
        ranks = np.interp(questions.rows.numbers[self.source.name], self.quantiles, self.ranks)
        phases, strengths = ranks[:, None] * _WAVES[1:], 1 / np.arange(1, len(_WAVES))
        strengths /= np.linalg.norm(strengths)
        waves = np.hstack([np.cos(phases) * strengths, np.sin(phases) * strengths])
        return np.nan_to_num(waves).astype(np.float32)


@dataclass(frozen=True)
class MeaningView:
    """Frozen sentence embeddings, less their mean."""

    source: Input
    embedder: Embedder
    centre: Floats

    @classmethod
    def fit(cls, source: Input, embedder: Embedder, questions: Questions) -> "MeaningView":
        """Learn the mean embedding."""
        return cls(source, embedder, embedder.embed(source.texts(questions), True).mean(axis=0))

    def features(self, questions: Questions, quick: bool = False) -> Features:
        texts = self.source.texts(questions)
        return (self.embedder.embed(texts, quick) - self.centre) * (texts != "")[:, None]


def fit_views(source: Input, questions: Questions) -> Iterator[tuple[View, Features]]:
    """The cheap views that suit what `source` holds, each with its features for `questions`."""
    texts = source.texts(questions)
    distinct = pd.unique(texts[texts != ""])
    if len(distinct) < 2:
        return
    if source.numeric:
        view = NumberView.fit(source, questions.rows.numbers[source.name])
        yield view, view.features(questions)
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
    return _COUNTERS[terms]([text[:_MOST_CHARACTERS] for text in distinct])[codes]
