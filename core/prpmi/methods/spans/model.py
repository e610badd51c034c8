"""The fitted span method: shortlist, rank, spell and cite."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from prpmi.methods.spans.shortlist import Finder
from prpmi.methods.spans.texts import SENTENCE_END, Text, read
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.shared.threads import parallel_map
from prpmi.types import Candidates, Citation, Samples, batches
from prpmi.values.casing import caseless
from prpmi.values.column import Vocabulary

ROUNDS = 80
RISING = (
    "score",
    "support",
    "trust",
    "precision",
    "cue",
    "cover",
    "likeness",
    "start",
    "end",
    "followers",
)
"""The beginnings of the names of features that can only speak for a value."""
START = -3.0
"""Every value's score before the first tree. "None of these" scores 0."""


@dataclass(frozen=True)
class Ranker:
    """A LightGBM model in its text form, or "" if there was nothing to learn from."""

    trees: str

    @classmethod
    def learn(cls, features: pd.DataFrame, cells: Ints, right: Bools, seed: int) -> "Ranker":
        """Maximise the likelihood of each cell's right value, or of none."""
        import lightgbm

        def slopes(scores: Floats, _: Any) -> tuple[Floats, Floats]:
            chances = _chances(scores, cells)
            return chances - right, chances * (1 - chances)

        if not right.any():
            return cls("")
        options = {
            "objective": slopes,
            "learning_rate": 0.15,
            "num_leaves": 8,
            "min_data_in_leaf": 5,
            "min_sum_hessian_in_leaf": 0.3,
            "lambda_l2": 3.0,
            "max_delta_step": 4.0,
            "feature_fraction": 0.25,
            "max_bin": 31,
            "monotone_constraints": [int(name.startswith(RISING)) for name in features],
            "feature_pre_filter": False,
            "deterministic": True,
            "force_col_wise": True,
            "seed": seed,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(features.to_numpy(np.float32), right)
        return cls(lightgbm.train(options, data, ROUNDS).model_to_string())

    def chances(self, features: pd.DataFrame, cells: Ints) -> Floats:
        """Each value's probability. A cell's add up to less than 1."""
        if not self.trees or not len(cells):
            return np.zeros(len(cells))
        return _chances(self._booster.predict(features.to_numpy(np.float32)), cells)

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)


def cross_fit_ranker(
    features: pd.DataFrame, cells: Ints, right: Bools, parts: Ints, seed: int
) -> tuple[Ranker, Floats]:
    """The ranker of all lines, and each line's chance by one that has not seen its part."""

    def learn(lines: Bools) -> Ranker:
        return Ranker.learn(features[lines], cells[lines], right[lines], seed)

    held = [parts == part for part in np.unique(parts)]
    used = [np.ones(len(cells), dtype=bool), *(~lines for lines in held)]
    whole, *others = parallel_map(learn, used, boosts=True)
    chances = np.zeros(len(cells))
    for lines, ranker in zip(held, others, strict=True):
        chances[lines] = ranker.chances(features[lines], cells[lines])
    return whole, chances


def _chances(scores: Floats, cells: Ints) -> Floats:
    odds = np.exp(scores + START)
    return odds / (1 + np.bincount(cells, odds))[cells]


BATCH = 2_000
"""Samples read at once, which bounds memory."""
BEST = 5
MIN_CHANCE = 0.003
FULL_SUPPORT = 0.5
"""Evidence less likely than this to be about the row scales down the chance of what it states."""
QUOTE_REACH = 150
_SIGNS = re.compile(r"[^\w\s,;.]{1,3}(?!\w)")


@dataclass(frozen=True)
class SpanPredictor:
    """Proposes the values that a cell's row and evidence state."""

    method: ClassVar[str] = "span"
    origins: tuple[str, ...]
    longest: int
    finder: Finder
    vocabulary: Vocabulary
    ranker: Ranker

    def predict(self, samples: Samples) -> Candidates:
        """The best few values for each sample."""
        found = []
        for cells in batches(len(samples), BATCH) or [np.arange(0)]:
            reading = read(samples.take(cells), self.origins, self.longest)
            places, features = self.finder.shortlist(reading)
            chances = self.ranker.chances(features, places["cell"].to_numpy())
            best = best_of(places, chances, reading.texts)
            found.append(best.assign(cell=cells[best["cell"]]))
        return candidates(pd.concat(found), self.vocabulary)


def best_of(places: pd.DataFrame, chances: Floats, texts: Sequence[Text]) -> pd.DataFrame:
    """The likeliest `places` of each cell, best first, with their texts and chances."""
    trust = np.minimum(places["support"].to_numpy() / FULL_SUPPORT, 1)
    ranked = places.assign(chance=chances * trust)
    ranked = ranked[ranked["chance"] >= MIN_CHANCE]
    ranked = ranked.sort_values(["cell", "chance"], ascending=[True, False])
    best = ranked.groupby("cell").head(BEST)
    return best.assign(text=pd.Series([texts[i] for i in best["text"]], best.index, object))


def candidates(best: pd.DataFrame, vocabulary: Vocabulary) -> Candidates:
    """Spell the lines of `best_of`, and turn them into a prediction."""
    values = [
        (_copied(line.text.text, line.begin, line.end, vocabulary) if line.stated else "")
        or line.known
        for line in best.itertuples()
    ]
    best = best.assign(value=pd.Series(values, best.index, object))
    best = best[best["value"] != ""]
    best = best.assign(chance=best.groupby(["cell", "value"])["chance"].transform("sum"))
    best = best.drop_duplicates(["cell", "value"])

    lines = list(
        zip(*(best[name].tolist() for name in ("text", "begin", "end", "stated")), strict=True)
    )

    def cite(entry: int) -> Citation:
        text, begin, end, stated = lines[entry]
        quote = _sentence(text.text, begin, end)
        if stated:
            return Citation(text.source, quote, text.outside)
        return Citation(text.source, f'inferred from "{text.text[begin:end]}" in: {quote}')

    features = np.column_stack([best["stated"], best["known"] == "", best["support"].clip(upper=1)])
    return Candidates(
        best["cell"].to_numpy(int),
        best["value"].to_numpy(object),
        best["chance"].to_numpy(float),
        cite,
        features.astype(float),
    )


def _copied(text: str, begin: int, end: int, vocabulary: Vocabulary) -> str:
    """A phrase as the column would spell it, with the signs that belong to it, or ""."""
    phrase = text[begin:end]
    signs = _SIGNS.match(text, end)
    for length in range(len(signs[0]) if signs else 0, 0, -1):  # "C++" is not "C"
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
