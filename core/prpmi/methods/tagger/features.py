"""What the tagger knows of each word: its spelling and neighbours, and an encoder's reading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from prpmi.methods.kernel.views import Embedder
from prpmi.methods.spans.texts import Corpus, checksum, combined, hashed, tokenize
from prpmi.shared.arrays import Floats, Ints

MOST_WORDS = 80
"""Only so many words of a text are read."""
_DENSE_NORM = 5.0
_DIGITS = re.compile(r"\d+")
_BREAK = re.compile(r"[,;]\s|\s[-|–]\s")


def words_of(texts: Sequence[str]) -> pd.DataFrame:
    """The table of `tokenize`, cut to the words that are read."""
    tokens = tokenize(texts)
    tokens = tokens[tokens["position"] < MOST_WORDS].reset_index(drop=True)
    return tokens.assign(
        remaining=np.minimum(tokens["remaining"], MOST_WORDS - 1 - tokens["position"])
    )


@dataclass(frozen=True)
class WordFeatures:
    """Turns words into sparse and dense features."""

    keys: Ints
    embedder: Embedder | None
    centre: Floats
    scale: Floats

    @classmethod
    def fit(
        cls, texts: Sequence[str], tokens: pd.DataFrame, embedder: Embedder | None
    ) -> "WordFeatures":
        keys, counts = np.unique(_keys(texts, tokens), return_counts=True)
        states = _states(texts, tokens, embedder)
        scale = _DENSE_NORM / (states.std(axis=0) + 1e-3) / np.sqrt(max(states.shape[1], 1))
        return cls(keys[counts > 1], embedder, states.mean(axis=0), scale.astype(np.float32))

    def of(self, texts: Sequence[str], tokens: pd.DataFrame) -> tuple[sparse.csr_matrix, Floats]:
        keys = _keys(texts, tokens)
        columns = self._index.get_indexer(keys.ravel()).reshape(keys.shape)
        places = np.nonzero(columns >= 0)[0], columns[columns >= 0]
        ones = np.ones(len(places[0]), dtype=np.float32)
        lexical = sparse.csr_matrix((ones, places), shape=(len(tokens), len(self.keys)))
        return lexical, (_states(texts, tokens, self.embedder) - self.centre) * self.scale

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)


def _keys(texts: Sequence[str], tokens: pd.DataFrame) -> Ints:
    """(words, features): a hash of each feature's value."""
    words = Corpus([], tokens, 0)
    near, shape, before, after = words.neighbour, words["shape"], words["before"], words["after"]
    codes, spellings = pd.factorize(tokens["spelling"])
    ending = hashed(spellings, lambda word: checksum(word[-3:]))[codes]
    word = hashed(spellings, lambda word: checksum(_DIGITS.sub("0", word)))[codes]
    starts = zip(words["text"].tolist(), words["begin"].tolist(), strict=True)
    clause = np.array([len(_BREAK.findall(texts[text], 0, begin)) for text, begin in starts], int)
    features = [
        *(words["word"], words["stem"], ending, word, shape, before, after, 0 * word),
        *(near(word, step) for step in (-2, -1, 1, 2)),
        *(near(shape, -1), near(shape, 1)),
        *(words["position"].clip(max=6), words["remaining"].clip(max=4), clause.clip(max=4)),
        *(combined(near(word, -1), word), combined(word, near(word, 1))),
        *(combined(before, shape, near(shape, -1)), combined(after, shape, near(shape, 1))),
    ]
    return np.column_stack([combined(np.full(len(word), n), one) for n, one in enumerate(features)])


def _states(texts: Sequence[str], tokens: pd.DataFrame, embedder: Embedder | None) -> Floats:
    if embedder is None or not len(tokens):
        return np.zeros((len(tokens), 0 if embedder is None else 1), dtype=np.float32)
    owners, firsts = np.unique(tokens["text"], return_index=True)
    offsets = np.split(tokens[["begin", "end"]].to_numpy(), firsts[1:])
    return np.concatenate(embedder.embed_words([texts[text] for text in owners], offsets))
