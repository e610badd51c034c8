"""Match keys with a conditional logit over character, word and embedding similarities.

Each name has a few candidate keys, and the option that none is right. The weights start from a
prior, and the known cells move them.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import JaroWinkler
from scipy.optimize import minimize
from scipy.special import softmax

from prpmi.shared.arrays import Floats, Ints
from prpmi.values.text import match_key
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.fuzzy import (
    ASIDE,
    MAX_NAME_LENGTH,
    MAX_SIMILARITY,
    Encode,
    Found,
    FuzzyKeys,
)

PRIOR = {  # without embeddings, and with them
    "characters": (2.8, 1.5),
    "characters outside brackets": (2.5, 2.1),
    "words": (3.5, 3.5),
    "other numerals": (1.1, 1.1),
    "our words found": (3.4, 2.7),
    "rarest shared word": (-2.2, -2.5),
    "rival keys": (-0.85, -0.8),
    "crowding": (-4.2, -2.4),
    "meaning": (0, 4.5),
    "crowding by meaning": (0, -4.9),
    "no match": (2.5, 1.4),
}
"""The weights before any known cell, fitted to renamed titles of an encyclopedia."""
MAX_KEYS = 50_000
MAX_EMBEDDED = 10_000
BY_CHARACTERS, BY_MAIN_PART, BY_MEANING = 16, 4, 5
"""How many candidates each search gives."""
NEIGHBOURS = 5
BLOCK = 200
LEAST_LIKENESS = 0.75
"""The Jaro-Winkler similarity from which a word partly stands for another."""
MIN_CHANCE = 0.01
PENALTY, NO_MATCH_PENALTY = 10.0, 0.3
"""How firmly the weights keep to the prior. How many names a lake lacks varies far more."""
MISSTATED = 0.1
"""The chance that the right partner holds another value than the known cell."""


def prior(embedded: bool) -> dict[str, float]:
    """The starting weights."""
    return {name: weights[embedded] for name, weights in PRIOR.items() if weights[embedded]}


@dataclass(frozen=True)
class Candidates:
    """The candidates for one name. A last row of `features` stands for none of them."""

    codes: Ints
    features: Floats

    def chances(self, weights: Mapping[str, float]) -> Floats:
        """The chance that each candidate is the name's key."""
        return np.asarray(softmax(self.features @ [weights.get(name, 0) for name in PRIOR]))[:-1]


class LearnedKeys:
    """Searches one lake column. Each answer depends on its own name alone."""

    def __init__(self, column: Cells, fuzzy: FuzzyKeys, encode: Encode | None) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._column, self._fuzzy, self._encode = column, fuzzy, encode
        self._codes = np.unique(column.keys, return_index=True)[1]
        texts = column.values.take(self._codes).to_pylist()
        self._texts = [text[:MAX_NAME_LENGTH] for text in texts]
        self._words = [frozenset(match_key(text).split()) for text in self._texts]
        self._holders = Counter(word for some in self._words for word in some)
        self._grams = TfidfVectorizer(
            analyzer="char_wb", ngram_range=(2, 4), preprocessor=match_key, sublinear_tf=True
        )
        self._whole = self._grams.fit_transform(self._texts)
        self._main = self._grams.transform(map(_main_part, self._texts)).T.tocsr()
        self._crowding = np.full((len(self._texts), 2), np.nan)
        self._options: dict[str, Candidates] = {}

    def search(self, texts: Sequence[str], weights: Mapping[str, float]) -> list[Found]:
        """The keys that each text may stand for, with their chances."""
        return [
            [
                (self._column.keys[code], round(chance * MAX_SIMILARITY, 3))
                for code, chance in zip(one.codes, one.chances(weights).tolist(), strict=True)
                if chance >= MIN_CHANCE
            ]
            for one in self.candidates(texts)
        ]

    def candidates(self, texts: Sequence[str]) -> list[Candidates]:
        """Each text's candidates. Those of the last call are kept, as a fit asks again."""
        found = {text: self._options[text] for text in texts if text in self._options}
        new = [text for text in dict.fromkeys(texts) if text not in found]
        for start in range(0, len(new), BLOCK):
            block = new[start : start + BLOCK]
            found.update(zip(block, self._block([t[:MAX_NAME_LENGTH] for t in block]), strict=True))
        self._options = found
        return [found[text] for text in texts]

    def _block(self, texts: list[str]) -> list[Candidates]:
        whole = (self._grams.transform(texts) @ self._whole.T).toarray()
        main = (self._grams.transform(map(_main_part, texts)) @ self._main).toarray()
        meant = self._encode(texts) @ self._vectors.T if self._encode else np.zeros_like(whole)
        searches = (whole, BY_CHARACTERS), (main, BY_MAIN_PART), (meant, BY_MEANING)
        near = [
            np.unique(np.concatenate([_top(scores[at], count) for scores, count in searches]))
            for at in range(len(texts))
        ]
        self._measure_crowding(np.unique(np.concatenate(near)))
        options = []
        for at, (text, keys) in enumerate(zip(texts, near, strict=True)):
            features = np.zeros((len(keys) + 1, len(PRIOR)))
            features[-1, -1], crowding = 1, self._crowding[keys].T
            columns = whole[at, keys], main[at, keys], *self._by_words(text, keys), crowding[0]
            features[:-1, :-1] = np.column_stack([*columns, meant[at, keys], crowding[1]])
            options.append(Candidates(self._codes[keys], features))
        return options

    def _by_words(self, text: str, keys: Ints) -> Floats:
        """Five features of each key. Shared words say little if other candidates have them too."""
        name, ours = self._fuzzy.parse(text), frozenset(match_key(text).split())
        candidates = [self._words[key] for key in keys]
        rarity = {w: 1 - math.log1p(self._holders[w]) / math.log1p(len(self._words)) for w in ours}
        features = []
        for key, theirs in zip(keys, candidates, strict=True):
            other, shared = self._fuzzy.name(self._codes[key]), ours & theirs
            lost = math.fsum(rarity[w] * _unlikeness(w, theirs - ours) for w in ours - theirs)
            found = 1 - lost / (math.fsum(rarity.values()) or 1)
            rarest = max(map(rarity.__getitem__, shared), default=0)
            rivals = math.log(sum(shared <= some for some in candidates))
            alike = name.similarity(other), name.numbered_apart(other)
            features.append((*alike, found, rarest, rivals))
        return np.reshape(features, (len(keys), 5)).T

    def _measure_crowding(self, keys: Ints) -> None:
        """Where a key has near neighbours among the lake's own, being near it says less."""
        new = keys[np.isnan(self._crowding[keys, 0])]
        for block in np.split(new, range(BLOCK, len(new), BLOCK)) if len(new) else ():
            spelt = (self._whole[block] @ self._whole.T).toarray()
            meant = self._vectors[block] @ self._vectors.T if self._encode else np.zeros_like(spelt)
            for at, scores in enumerate((spelt, meant)):
                nearest = np.sort(scores)[:, -NEIGHBOURS - 1 : -1]
                self._crowding[block, at] = nearest.sum(axis=1) / NEIGHBOURS

    @cached_property
    def _vectors(self) -> Floats:
        assert self._encode
        return self._encode(self._texts)


def learn(
    options: Sequence[Candidates], explained: Sequence[Floats], start: Mapping[str, float]
) -> dict[str, float]:
    """The weights near `start` that best explain some known cells, given their `likelihoods`."""
    features = np.concatenate([one.features for one in options])
    features = features[:, [list(PRIOR).index(name) for name in start]]
    cells = np.arange(len(options)).repeat([len(one.features) for one in options])
    explains, first = np.concatenate(explained), np.array(list(start.values()))
    firmness = np.array([PENALTY if name != "no match" else NO_MATCH_PENALTY for name in start])

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds, moved = np.exp((features @ weights).clip(-300, 300)), weights - first
        total, fitting = np.bincount(cells, odds), np.bincount(cells, odds * explains)
        slope = features.T @ (odds / total[cells] - odds * explains / fitting[cells])
        return np.log(total / fitting).sum() + firmness @ moved**2 / 2, slope + firmness * moved

    weights = minimize(loss, first, jac=True, method="L-BFGS-B").x
    return dict(zip(start, weights.round(3).tolist(), strict=True))


def likelihoods(
    options: Sequence[Candidates], known: Ints, keys: Cells, values: Cells
) -> list[Floats]:
    """For each `known` value, its chance under each option, in a table of `keys` and `values`."""
    stated = set(zip(keys.row_keys.tolist(), values.row_keys.tolist(), strict=True))
    counts, found = Counter(values.row_keys[values.known].tolist()), []
    for value, one in zip(known.tolist(), options, strict=True):
        by_luck = max(counts[value], 1) / np.count_nonzero(values.known)
        right = np.array([(key, value) in stated for key in keys.keys[one.codes].tolist()])
        found.append(np.append((1 - MISSTATED) * right + MISSTATED * by_luck, by_luck))
    return found


def _main_part(text: str) -> str:
    return ASIDE.sub(" ", text)


def _top(scores: Floats, count: int) -> Ints:
    """The places of the highest scores above zero. Of equals, the first."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else 0
    places = np.flatnonzero((scores >= least) & (scores > 0))
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def _unlikeness(word: str, others: frozenset[str]) -> float:
    """From 0 to 1: how far a word is from being one of `others`, misspelt or inflected."""
    spelt = [other for other in others if other.isalpha()] if word.isalpha() else []
    likeness = max((JaroWinkler.similarity(word, other) for other in spelt), default=0)
    return min((1 - likeness) / (1 - LEAST_LIKENESS), 1)
