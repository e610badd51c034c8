"""The fitted span method: shortlist, rank, spell and cite."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from prpmi.methods.spans.shortlist import Shortlister
from prpmi.methods.spans.texts import JOINER, SENTENCE_END, Text, numbers_apart, read
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.types import Basis, Candidates, Citation, Samples, batches
from prpmi.values.casing import caseless
from prpmi.values.column import Vocabulary
from prpmi.values.numbers import NumberNotation, is_known_unit, split_numeral

ROUNDS = 80
MONOTONE = re.compile("score|support|relevance|precision|cue|cover|similarity|start|end|followers")
"""Features whose names begin so can only raise a value's score."""
INITIAL_SCORE = -3.0
"""Every value's score before the first tree. "None of these" scores 0."""
BATCH = 2_000
"""Samples read at once, which bounds memory."""
BEST = 5
MIN_PROBABILITY = 0.003
FULL_SUPPORT = 0.5
"""Evidence with less relevance than this scales down the probability of what it states."""
QUOTE_REACH = 150
_UNIT = re.compile(rf"[\s{JOINER}-]?([^\W\d_]+)")
_SYMBOLS = re.compile(r"[^\w\s,;.]{1,3}(?!\w)")


@dataclass(frozen=True)
class Ranker:
    """A LightGBM model in its text form, or "" if there was nothing to fit from."""

    trees: str

    @classmethod
    def fit(cls, features: pd.DataFrame, cells: Ints, right: Bools, seed: int) -> "Ranker":
        """Maximise the likelihood of each cell's right value, or of none."""
        import lightgbm

        def gradients(scores: Floats, _: Any) -> tuple[Floats, Floats]:
            probs = _softmax(scores, cells)
            return probs - right, probs * (1 - probs)

        if not right.any():
            return cls("")
        options = {
            "objective": gradients,
            "learning_rate": 0.15,
            "num_leaves": 8,
            "min_data_in_leaf": 5,
            "min_sum_hessian_in_leaf": 0.3,
            "lambda_l2": 3.0,
            "max_delta_step": 4.0,
            "feature_fraction": 0.25,
            "max_bin": 31,
            "monotone_constraints": [int(bool(MONOTONE.match(name))) for name in features],
            "feature_pre_filter": False,
            "deterministic": True,
            "force_col_wise": True,
            "seed": seed,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(features.to_numpy(np.float32), right)
        return cls(lightgbm.train(options, data, ROUNDS).model_to_string())

    def predict_proba(self, features: pd.DataFrame, cells: Ints) -> Floats:
        """Each value's probability. A cell's add up to less than 1."""
        if not self.trees or not len(cells):
            return np.zeros(len(cells))
        return _softmax(self._booster.predict(features.to_numpy(np.float32)), cells)

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)


def _softmax(scores: Floats, cells: Ints) -> Floats:
    odds = np.exp(scores + INITIAL_SCORE)
    return odds / (1 + np.bincount(cells, odds))[cells]


@dataclass(frozen=True)
class SpanPredictor:
    """Predicts the values that a cell's row and evidence state."""

    method: ClassVar[str] = "span"
    origins: tuple[str, ...]
    longest: int
    shortlister: Shortlister
    vocabulary: Vocabulary
    ranker: Ranker
    splits_units: bool = False

    def predict(self, samples: Samples) -> Candidates:
        found, samples = [], numbers_apart(samples, self.origins) if self.splits_units else samples
        for cells in batches(len(samples), BATCH) or [np.arange(0)]:
            corpus = read(samples.take(cells), self.origins, self.longest)
            spans, features = self.shortlister.shortlist(corpus)
            probs = self.ranker.predict_proba(features, spans["cell"].to_numpy())
            best = top_spans(spans, probs, corpus.texts)
            found.append(best.assign(cell=cells[best["cell"]]))
        return candidates(pd.concat(found), self.vocabulary, self.splits_units)


def top_spans(spans: pd.DataFrame, probs: Floats, texts: Sequence[Text]) -> pd.DataFrame:
    """The likeliest `spans` of each cell, best first, with their texts and probabilities."""
    relevance = np.minimum(spans["support"].to_numpy() / FULL_SUPPORT, 1)
    ranked = spans.assign(probability=probs * relevance)
    ranked = ranked[ranked["probability"] >= MIN_PROBABILITY]
    ranked = ranked.sort_values(["cell", "probability"], ascending=[True, False])
    best = ranked.groupby("cell").head(BEST)
    return best.assign(text=pd.Series([texts[i] for i in best["text"]], best.index, object))


def candidates(best: pd.DataFrame, vocabulary: Vocabulary, splits_units: bool = True) -> Candidates:
    """Spell the rows of `top_spans` as their column does, and turn them into a prediction."""
    values = [
        (
            _copied(line.text.text, line.begin, line.end, vocabulary, splits_units)
            if line.stated
            else ""
        )
        or line.known.replace(JOINER, "")
        for line in best.itertuples()
    ]
    best = best.assign(value=pd.Series(values, best.index, object))
    best = best[best["value"] != ""]
    best = best.assign(probability=best.groupby(["cell", "value"])["probability"].transform("sum"))
    best = best.drop_duplicates(["cell", "value"])

    texts, places = best["text"].tolist(), best[["begin", "end", "stated"]].to_numpy(int)

    def cite(entry: int) -> Citation:
        text, (begin, end, stated) = texts[entry], places[entry]
        quote = _sentence(text.text, begin, end).replace(JOINER, "")
        if stated:
            return Citation(text.source, quote, text.rank > 0, Basis.QUOTED)
        clue = text.text[begin:end].replace(JOINER, "")
        return Citation(text.source, f'inferred from "{clue}" in: {quote}')

    features = np.column_stack([best["stated"], best["known"] == "", best["support"].clip(upper=1)])
    return Candidates(
        best["cell"].to_numpy(int),
        best["value"].to_numpy(object),
        best["probability"].to_numpy(float),
        cite,
        features.astype(float),
    )


def _copied(text: str, begin: int, end: int, vocabulary: Vocabulary, splits_units: bool) -> str:
    """A phrase as the column would spell it, with the symbols that belong to it, or ""."""
    phrase = text[begin:end].replace(JOINER, "")
    if vocabulary.form and splits_units and (unit := _UNIT.match(text, end)):
        numeral = split_numeral(measure := f"{phrase} {unit[1]}")
        notation = vocabulary.form.notation
        if (
            isinstance(notation, NumberNotation)
            and notation.unit
            and numeral
            and is_known_unit(numeral.unit)
        ):
            phrase = measure  # "7.5 lb" is converted or refused, and never taken for 7.5 oz
    symbols = _SYMBOLS.match(text, end)
    for length in range(len(symbols[0]) if symbols else 0, 0, -1):  # "C++" is not "C"
        if known := vocabulary.spellings.get(caseless(text[begin : end + length])):
            return known
    for opening, closing in ("()", "[]"):
        if closing in phrase.partition(opening)[0]:  # it starts inside brackets and ends outside
            return ""
        if phrase.count(opening) > phrase.count(closing):
            phrase += closing
    return vocabulary.spell(phrase) or ""


def _sentence(text: str, begin: int, end: int) -> str:
    """The sentence around a phrase, cut at a word where it runs on."""
    before = SENTENCE_END.split(text[:begin])[-1]
    stop = SENTENCE_END.search(text, end)
    after = text[end : stop.start() if stop else None]
    if len(before) > QUOTE_REACH:
        before = "…" + before[-QUOTE_REACH:].split(" ", 1)[-1]
    if len(after) > QUOTE_REACH:
        after = after[:QUOTE_REACH].rsplit(" ", 1)[0] + "…"
    return before + text[begin:end] + after
