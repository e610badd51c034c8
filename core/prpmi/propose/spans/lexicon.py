"""Find a column's known values in text: stated outright, in another form, or implied by a word."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from rapidfuzz.distance import Prefix
from rapidfuzz.process import cpdist

from prpmi.propose.spans.reading import Reading
from prpmi.propose.spans.tokens import hashed, phrase_key, plain_words, stem_key
from prpmi.shared.arrays import Floats, Ints, Texts

MAX_SHARING = 6
"""A stem in more values than this points to none of them."""
MIN_CUE = 0.15
"""The least share of a word's rows that must have a value, for the word to imply it."""


@dataclass(frozen=True)
class Lexicon:
    """The known values by phrase key, and the words that go with them."""

    keys: Ints
    values: Texts
    """The commonest value with each key."""
    counts: Ints
    stated: Ints
    """In how many cells' texts each value stands, rightly or not."""
    stated_rightly: Ints
    cue_words: Ints
    cue_keys: Ints
    cue_strengths: Floats
    """The share of the cells with the word that have the value, shrunk where they are few."""

    @classmethod
    def learn(cls, reading: Reading, answers: Texts, wanted: Ints) -> "Lexicon":
        """Learn from the known `answers`. `wanted` holds the key of each read cell's answer."""
        spellings = pd.Series(answers, dtype=object).value_counts().sort_index()
        spellings = spellings.sort_values(ascending=False, kind="stable")
        known = pd.DataFrame({"key": hashed(spellings.index, phrase_key), "n": spellings})
        known = known[known["key"] != 0].reset_index(names="value")
        known = known.groupby("key").agg(value=("value", "first"), n=("n", "sum"))
        entries = known.index.get_indexer(reading.phrases.ravel()).reshape(reading.phrases.shape)
        first, extra = np.nonzero(entries >= 0)
        pairs = np.unique(reading["cell"][first] * len(known) + entries[first, extra])
        cells, entry = np.divmod(pairs, max(len(known), 1))
        keys = known.index.to_numpy()
        return cls(
            keys,
            known["value"].to_numpy(object),
            known["n"].to_numpy(),
            np.bincount(entry, minlength=len(known)),
            np.bincount(entry[keys[entry] == wanted[cells]], minlength=len(known)),
            *_cues(reading, wanted),
        )

    def find(self, keys: Ints) -> Ints:
        """Each key's entry, or -1."""
        return self._index.get_indexer(keys.ravel()).reshape(keys.shape)

    def resemblances(self, reading: Reading) -> pd.DataFrame:
        """Words that begin as a word of a value does ("Italian", "Italy"), or are its initials.

        `likeness` is how much of the two words agrees, and `cover` how much of the value the
        cell's texts hold in this way.
        """
        found = _words(reading, "stem", "spelling").merge(self._parts, on="stem")
        found["likeness"] = cpdist(
            found["spelling"].tolist(), found["part"].tolist(), scorer=Prefix.normalized_similarity
        )
        found["cover"] = found["likeness"] * found["share"]
        found = found.sort_values(["cover", "first"], ascending=[False, True])
        found = found.drop_duplicates(["cell", "key", "part"])
        found["cover"] = found.groupby(["cell", "key"])["cover"].transform("sum").clip(upper=1)
        best = found.drop_duplicates(["cell", "key"])
        return best[["cell", "key", "first", "likeness", "cover", "sharing"]]

    def implications(self, reading: Reading) -> pd.DataFrame:
        """Words that went with a value in the known cells, such as "French" with "France".

        `cue` is the strongest word's strength, and `cues` adds up those of all.
        """
        cues = {"word": self.cue_words, "key": self.cue_keys, "cue": self.cue_strengths}
        found = _words(reading, "word", "trust").merge(pd.DataFrame(cues), on="word")
        found["cue"] *= found["trust"]
        found = found.sort_values(["cue", "first"], ascending=[False, True])
        found["cues"] = (found["cue"] ** 2).groupby([found["cell"], found["key"]]).transform("sum")
        return found.drop_duplicates(["cell", "key"])[["cell", "key", "first", "cue", "cues"]]

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)

    @cached_property
    def _parts(self) -> pd.DataFrame:
        """The telling words of the values, each with its share of its value."""
        entries, parts, shares = [], [], []
        for entry, value in enumerate(self.values):
            for part, share in _parts_of(value).items():
                entries.append(entry)
                parts.append(part)
                shares.append(share)
        table = pd.DataFrame(
            {
                "key": self.keys[np.array(entries, int)],
                "stem": hashed(parts, stem_key),
                "part": pd.Series(parts, dtype=object),
                "share": np.array(shares, float),
            }
        )
        table["sharing"] = table.groupby("stem")["key"].transform("nunique")
        return table[table["sharing"] <= MAX_SHARING]


def _parts_of(value: str) -> dict[str, float]:
    words = plain_words(value)
    letters = sum(map(len, words))
    parts = {word: len(word) / letters for word in words if len(word) > 1}
    if len(words) > 1:
        main = [word for word in value.split() if word[0].isupper()] or words
        parts.setdefault("".join(word[0] for word in main).lower(), 0.5)
    return parts


def _words(reading: Reading, *traits: str) -> pd.DataFrame:
    """The first use of each word in each cell's texts."""
    table = reading.tokens[list({"cell": 0, "word": 0, **dict.fromkeys(traits)})]
    return table.assign(first=np.arange(len(table))).drop_duplicates(["cell", "word"])


def _cues(reading: Reading, wanted: Ints) -> tuple[Ints, Ints, Floats]:
    used = _words(reading)
    used["key"] = wanted[used["cell"].to_numpy()]
    used["uses"] = used.groupby("word")["cell"].transform("size")
    pairs = used.groupby(["word", "key"], sort=False)["uses"].agg(["size", "first"]).reset_index()
    strength = pairs["size"] / (pairs["first"] + 2)
    strong = (strength >= MIN_CUE) & (pairs["key"] != 0)
    return (
        pairs["word"][strong].to_numpy(),
        pairs["key"][strong].to_numpy(),
        strength[strong].to_numpy(np.float32),
    )
