"""Find the keys of a lake column that are spelt like a given name, or mean the same."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import sparse

from prpmi.shared.arrays import Floats
from prpmi.shared.text import words
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.similarity import Name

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
        self._name = lru_cache(maxsize=2**16)(self._parse_key)

    def by_spelling(self, texts: Sequence[str]) -> list[Found]:
        """The keys that each text resembles, or holds as one of its parts."""
        found = self._by_part(texts)
        for start in range(0, len(texts), BLOCK):
            block = [text[:MAX_NAME_LENGTH] for text in texts[start : start + BLOCK]]
            for offset, (text, near) in enumerate(zip(block, self._near(block), strict=True)):
                name = Name.parse(text, self._weigh)
                scores = ((code, name.similarity(self._name(code))) for code in near)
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
                apart = Name.parse(text, self._weigh).numbered_apart(self._name(code))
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
        return Name.parse(self._column.values[code].as_py()[:MAX_NAME_LENGTH], self._weigh)


def _pieces(word: str) -> tuple[str, str, str]:
    """The word, its start and its end: a typo or an abbreviation leaves one of them whole."""
    return word, f"^{word[:PIECE_LENGTH]}", f"{word[-PIECE_LENGTH:]}$"
