"""The fitted tagger, and its predictions for one column."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prpmi.methods.spans.model import candidates, top_spans
from prpmi.methods.spans.texts import Text, plain_words, split_units
from prpmi.methods.tagger import crf
from prpmi.methods.tagger.features import WordFeatures, words_of
from prpmi.shared.arrays import Floats, Ints, Texts
from prpmi.types import Candidates, Samples, batches, concatenate
from prpmi.values.column import Vocabulary

LONGEST = 14
"""The most words in a value."""
_LEAST_PROBABILITY = 0.003
_UNSTATED = 0.3
"""The weight of a text's stating no value. Known cells, which have one, would make it 0."""
_CACHED_TEXTS = 60_000


def locate(tokens: pd.DataFrame, values: Iterable[Texts]) -> Floats:
    """(words, roles, labels): where each text states each label's value. Longer values go first."""
    wanted = [[plain_words(value) if value else [] for value in cells] for cells in values]
    gold = np.zeros((len(tokens), len(crf.ROLES), len(wanted)), dtype=np.float32)
    spellings, (texts, firsts, counts) = (
        tokens["spelling"].tolist(),
        np.unique(tokens["text"], return_index=True, return_counts=True),
    )
    for text, first, count in zip(texts.tolist(), firsts.tolist(), counts.tolist(), strict=True):
        line = spellings[first : first + count]
        for label in sorted(range(len(wanted)), key=lambda label: -len(wanted[label][text])):
            value = wanted[label][text]
            for at in range(count if value else 0):
                if line[at] == value[0] and line[at : at + len(value)] == value:
                    line[at : at + len(value)] = [None] * len(value)
                    span = gold[first + at : first + at + len(value), :, label]
                    span[0, crf.START] = span[:, crf.INSIDE] = span[-1, crf.END] = 1
                    break
    return gold


@dataclass(frozen=True)
class Tagger:
    """Scores the words of one text column for each of the columns that it states."""

    source: str
    labels: tuple[str, ...]
    splits_units: bool
    features: WordFeatures
    weights: Floats

    def spans(self, cells: Mapping[str, Texts], label: int) -> pd.DataFrame:
        """Each row's likeliest spans for `label`, among the words that no known cell claims."""
        texts, *values = (
            split_units(cells[name]) if self.splits_units else cells[name]
            for name in (self.source, *self.labels)
        )
        tokens = words_of(texts.tolist())
        owners, positions = tokens["text"].to_numpy(), tokens["position"].to_numpy()
        unclaimed = 1 - locate(tokens, values)[:, crf.INSIDE].sum(axis=1, keepdims=True)
        allowed = unclaimed * (np.column_stack(values) == "")[owners]
        lattice = crf.Lattice.of(self._scores(texts.tolist()), owners, positions, allowed)
        probs = lattice.spans(label, LONGEST)
        # A text may state two values or none, but a known cell holds one.
        totals = probs.sum(axis=(0, 1))
        probs /= totals + _UNSTATED * (1 - totals).clip(0) + 1e-12
        extra, position, cell = np.nonzero(probs >= _LEAST_PROBABILITY)
        first = np.searchsorted(owners, cell) + position
        found = {
            "begin": tokens["begin"].to_numpy()[first],
            "end": tokens["end"].to_numpy()[first + extra],
        }
        spans = pd.DataFrame({"cell": cell, "text": cell, **found}).assign(
            stated=True, known="", support=1.0
        )
        origin = f"column {self.source}"
        read = [Text(number, origin, text, origin) for number, text in enumerate(texts)]
        best = top_spans(spans, probs[extra, position, cell], read)
        return best.assign(support=1 + np.log10(totals[best["cell"]]) / 2)

    def _scores(self, texts: Sequence[str]) -> Floats:
        """Every column asks about the same texts, so their scores are kept."""
        cache = self._cache
        if len(cache) > _CACHED_TEXTS:
            cache = vars(self)["_cache"] = {}
        if new := [text for text in dict.fromkeys(texts) if text not in cache]:
            tokens = words_of(new)
            scored = crf.scores(self.weights, *self.features.of(new, tokens))
            ends: Ints = np.searchsorted(tokens["text"], np.arange(1, len(new)))
            cache.update(zip(new, np.split(scored, ends), strict=True))
        return np.concatenate([cache[text] for text in texts])

    @cached_property
    def _cache(self) -> dict[str, Floats]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_cache"}


@dataclass(frozen=True)
class TagPredictor:
    """Predicts one of a tagger's columns."""

    tagger: Tagger
    label: int
    vocabulary: Vocabulary

    @property
    def method(self) -> str:
        return "reader" if self.tagger.features.embedder else "tagger"

    def predict(self, samples: Samples) -> Candidates:
        found = (
            (cells, self.tagger.spans(samples.rows.view(cells).text, self.label))
            for cells in batches(len(samples))
        )
        return concatenate([(cells, candidates(spans, self.vocabulary)) for cells, spans in found])
