"""Find the keys of a lake column that are spelt like a given name, or mean the same."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from scipy import sparse

from prpmi.shared.arrays import Floats
from prpmi.values.text import heading_words, words
from prpmi_plugins.lake.cells import Cells

ASIDE_WEIGHT = 0.25
"""How much a word in brackets counts: it qualifies the name."""
TYPO_LENGTHS = (5, 12)
"""The lengths from which a word may hold one typo, and two."""
ABBREVIATION_SIMILARITY = 0.75
REORDERED = 0.9
"""What is left of a score when the words come in another order."""

ASIDE = re.compile(r"[(\[][^()\[\]]*[)\]]")
_ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx"
_SPELT = "one two three four five six seven eight nine ten"
_NUMERALS = {
    word: str(number)
    for series in (_ROMAN, _SPELT)
    for number, word in enumerate(series.split(), start=1)
}


@dataclass(frozen=True, slots=True)
class Name:
    """A key, taken apart for comparison."""

    weights: dict[str, float]
    """How much each word tells, in the order written."""
    numerals: tuple[str, ...]
    aside_numerals: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, weigh: Callable[[str], float]) -> "Name":
        """Split `text` into words, with `weigh` saying how rare each is."""
        main, aside = words(ASIDE.sub(" ", text)), words(" ".join(ASIDE.findall(text)))
        if not main:
            main, aside = aside, []
        # Inside a name, a lone I, V or X is more often an initial than a number.
        read = [w if len(w) == 1 else _NUMERALS.get(w, w) for w in main[:-1]]
        read += [_NUMERALS.get(w, w) for w in main[-1:]]
        weights = {word: weigh(written) for word, written in zip(read, main, strict=True)}
        weights |= {word: ASIDE_WEIGHT * weigh(word) for word in aside if word not in weights}
        return cls(weights, _with_digits(read), _with_digits(aside))

    def numbered_apart(self, other: "Name") -> bool:
        """Whether numerals tell the two apart, as with "Rocky II" and "Rocky III"."""
        if self.numerals == other.numerals:
            asides = self.aside_numerals, other.aside_numerals
            return all(asides) and asides[0] != asides[1]
        return self.numerals + self.aside_numerals != other.numerals + other.aside_numerals

    def similarity(self, other: "Name") -> float:
        """From 0 to 1: the geometric mean of the weight that each name finds in the other."""
        if self.numbered_apart(other):
            return 0.0
        mine, theirs = _fused(self.weights, other.weights), _fused(other.weights, self.weights)
        shared = [word for word in mine if word in theirs]
        pairs = [(word, word, 1.0) for word in shared]
        spare = [word for word in theirs if word not in mine]
        for word in (word for word in mine if word not in theirs):
            for candidate in spare:
                if word[0] == candidate[0] and (alike := _alike(word, candidate, bool(shared))):
                    pairs.append((word, candidate, alike))
                    spare.remove(candidate)
                    break
        if not any(word.isalpha() for word, _, _ in pairs):
            return 0.0
        found = sum(alike * mine[word] for word, _, alike in pairs) / sum(mine.values())
        held = sum(alike * theirs[word] for _, word, alike in pairs) / sum(theirs.values())
        in_order = shared == [word for word in theirs if word in mine]
        return (found * held) ** 0.5 * (1.0 if in_order else REORDERED)


def heading_similarity(first: str, second: str) -> float:
    """From 0 to 1: how alike two column names are, as "zipCode" and "ZIP code" are."""
    mine, theirs = heading_words(first), heading_words(second)
    if "".join(mine) == "".join(theirs):
        return 1.0
    shared = len(set(mine) & set(theirs))
    return shared / len({*mine, *theirs})


def _with_digits(tokens: list[str]) -> tuple[str, ...]:
    return tuple(token.lstrip("0") for token in tokens if not token.isalpha())


def _fused(weights: dict[str, float], other: dict[str, float]) -> dict[str, float]:
    """Fuse each run of words that `other` writes as one: "La Guardia", or "Air Force Base"."""
    for word in other:
        own = list(weights)
        for start, first in enumerate(own if word not in weights else ()):
            if first[0] == word[0] and (run := _run_spelling(word, own[start:], other)):
                rest = {w: weight for w, weight in weights.items() if w not in run[1:]}
                rest[first] = sum(weights[w] for w in run)
                weights = {word if w == first else w: weight for w, weight in rest.items()}
                break
    return weights


def _run_spelling(word: str, following: list[str], other: dict[str, float]) -> list[str]:
    """The first few of `following`, if they or their initials spell `word`."""
    if len(following) > 1 and following[0] + following[1] == word:
        return following[:2]
    run = following[: len(word)]
    spelt = len(word) > 1 and "".join(w[0] for w in run) == word
    return run if spelt and not any(w in other for w in run) else []


def _alike(first: str, second: str, supported: bool) -> float:
    """How surely two words are one. Only other, shared words make an abbreviation credible."""
    short, long = sorted((first, second), key=len)
    typos = sum(len(long) >= length for length in TYPO_LENGTHS)
    if (edits := OSA.distance(short, long, score_cutoff=typos)) <= typos:
        return 1 - edits / len(long)
    letters = iter(long)
    contracted = short[-1] == long[-1] and all(letter in letters for letter in short)
    return ABBREVIATION_SIMILARITY if supported and (long.startswith(short) or contracted) else 0.0


Found = list[tuple[int, float]]
"""Keys, as hashes, each with how well it matches."""
Encode = Callable[[Sequence[str]], Floats]

MIN_SIMILARITY = 0.5
MAX_SIMILARITY = 0.95
"""Only an exact match scores more."""
PART_SIMILARITY = 0.8
"""The score of a key that is one whole part of a name, as in "Lyon, France"."""
MIN_COSINE = 0.55
MIN_COSINE_LEAD = 0.03
EMBEDDING_SIMILARITY = 0.8
"""The score of a cosine of 1."""
RESCORED = 8
"""How many keys that share rare word pieces are compared word by word."""
MAX_PIECE_KEYS = 1000
"""A word piece that more keys share is too common to search by."""
PIECE_LENGTH = 4
MAX_NAME_LENGTH = 300
COMMON_SHARE = 0.01
RAREST_SHARE = 0.001
RARITY_POWER = 2
"""A word counts by this power of its inverse document frequency."""
BLOCK = 1000

_PART_BREAK = re.compile(r"[()\[\],;/|]")


def common_words(cells: Cells) -> tuple[tuple[str, float], ...]:
    """The words that recur among a column's values, each with the share that hold it."""
    values = cells.plain.to_pylist()
    counts = Counter(word for value in values for word in dict.fromkeys(value.split()))
    least = max(COMMON_SHARE * len(values), 3)
    return tuple((w, round(n / len(values), 4)) for w, n in sorted(counts.items()) if n >= least)


class FuzzyKeys:
    """Searches one lake column. Each answer depends on its own name alone."""

    def __init__(self, column: Cells, common: Mapping[str, float]) -> None:
        """`common` are the frequent words on the asking side, which count for as little."""
        self._column = column
        self._common = common
        self.name = lru_cache(maxsize=2**16)(self._parse_key)

    def parse(self, text: str) -> Name:
        """A name with its words weighed for this column."""
        return Name.parse(text, self._weigh)

    def by_spelling(self, texts: Sequence[str]) -> list[Found]:
        """The keys that each text resembles, or holds as one of its parts."""
        found = self._by_part(texts)
        for start in range(0, len(texts), BLOCK):
            block = [text[:MAX_NAME_LENGTH] for text in texts[start : start + BLOCK]]
            for offset, (text, near) in enumerate(zip(block, self._near(block), strict=True)):
                name = self.parse(text)
                scores = ((code, name.similarity(self.name(code))) for code in near)
                found[start + offset] += [
                    (self._column.keys[code], score * MAX_SIMILARITY)
                    for code, score in scores
                    if score >= MIN_SIMILARITY
                ]
        return found

    def by_meaning(self, texts: Sequence[str], encode: Encode, vectors: Floats) -> list[Found]:
        """The key whose embedding, among `vectors`, is clearly the nearest to each text's."""
        found: list[Found] = []
        for start in range(0, len(texts), BLOCK):
            block = texts[start : start + BLOCK]
            for text, cosines in zip(block, encode(block) @ vectors.T, strict=True):
                code = int(cosines.argmax())
                key = self._column.keys[code]
                rival = cosines[self._column.keys != key].max(initial=0)
                sure = cosines[code] >= max(MIN_COSINE, rival + MIN_COSINE_LEAD)
                apart = self.parse(text).numbered_apart(self.name(code))
                score = EMBEDDING_SIMILARITY * float(cosines[code])
                found.append([(key, score)] if sure and not apart else [])
        return found

    def _by_part(self, texts: Sequence[str]) -> list[Found]:
        pairs = [
            (position, part)
            for position, text in enumerate(texts)
            if _PART_BREAK.search(text)
            for part in _PART_BREAK.split(text)
            if any(map(str.isalpha, part))
        ]
        keys = Cells.of("", [part for _, part in pairs]).row_keys
        found: list[Found] = [[] for _ in texts]
        for (position, _), key in zip(pairs, keys, strict=True):
            if key in self._keys:
                found[position].append((key, PART_SIMILARITY))
        return found

    def _near(self, texts: Sequence[str]) -> list[list[int]]:
        """The few keys that share the most telling word pieces with each text."""
        numbering, postings = self._pieces
        asked = [
            sorted({numbering[p] for word in words(text) for p in _pieces(word) if p in numbering})
            for text in texts
        ]
        starts = np.cumsum([0, *map(len, asked)])
        pieces = np.fromiter((piece for row in asked for piece in row), np.int64)
        shape = (len(texts), postings.shape[0])
        scores = sparse.csr_array((np.ones(len(pieces)), pieces, starts), shape) @ postings
        return [
            scores.indices[start:end][np.argsort(-scores.data[start:end])[:RESCORED]].tolist()
            for start, end in pairwise(scores.indptr)
        ]

    @cached_property
    def _keys(self) -> pd.Index:
        return pd.Index(self._column.keys).unique()

    @cached_property
    def _pieces(self) -> tuple[dict[str, int], sparse.csr_array]:
        """A number for each word piece, and the keys that hold it, weighted by its rarity."""
        owners, word_codes, vocabulary = self._column.word_pairs
        numbering: dict[str, int] = {}
        of_word = np.array(
            [
                [numbering.setdefault(piece, len(numbering)) for piece in _pieces(word)]
                for word in vocabulary.to_pylist()
            ]
        )
        size = len(self._column.keys)
        places = (of_word[word_codes].ravel(), owners.repeat(of_word.shape[1]))
        held = sparse.csr_array((np.ones(len(places[0]), bool), places), (len(numbering), size))
        counts = np.diff(held.indptr)
        weights = np.log1p(size / counts) ** 2
        lengths = np.sqrt(held.T @ weights)
        searched = sparse.diags_array(weights * (counts <= MAX_PIECE_KEYS))
        return numbering, sparse.csr_array(searched @ held @ sparse.diags_array(1 / lengths))

    @cached_property
    def _shares(self) -> dict[str, float]:
        _, word_codes, vocabulary = self._column.word_pairs
        shares = (np.bincount(word_codes) - 1) / len(self._column.keys)
        frequent = shares > RAREST_SHARE
        own = dict(zip(pc.filter(vocabulary, frequent).to_pylist(), shares[frequent], strict=True))
        return own | {word: max(share, own.get(word, 0)) for word, share in self._common.items()}

    def _weigh(self, word: str) -> float:
        return math.log1p(1 / self._shares.get(word, RAREST_SHARE)) ** RARITY_POWER

    def _parse_key(self, code: int) -> Name:
        return self.parse(self._column.values[code].as_py()[:MAX_NAME_LENGTH])


def _pieces(word: str) -> tuple[str, str, str]:
    """The word, its start and its end: a typo or an abbreviation leaves one of them whole."""
    return word, f"^{word[:PIECE_LENGTH]}", f"{word[-PIECE_LENGTH:]}$"
