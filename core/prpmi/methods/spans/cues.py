"""Count what surrounds known answers in text, and which words point to each known value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from rapidfuzz.distance import Prefix
from rapidfuzz.process import cpdist

from prpmi.methods.spans.texts import Reading, combined, hashed, phrase_key, plain_words, stem_key
from prpmi.shared.arrays import Bools, Floats, Ints, Texts

PRIOR_HITS = 0.5
"""Pulls the lift of a rare context towards none."""
WINDOW = 6
"""The words on either side of an answer that count as its surroundings."""
COMMON = 6
"""The uses from which a word counts as common."""
EDGE = 8
"""Words further than this from a text's ends are all in its middle."""


@dataclass(frozen=True)
class Lifts:
    """For each context: the log of its hits over the hits that chance would give it."""

    keys: Ints
    lifts: Floats

    @classmethod
    def count(cls, keys: Ints, hits: Bools) -> "Lifts":
        """Count how often the words in each context are hits."""
        codes, distinct = pd.factorize(keys)
        expected = np.bincount(codes) * hits.sum() / max(len(hits), 1)
        lifts = np.log((np.bincount(codes, hits) + PRIOR_HITS) / (expected + PRIOR_HITS))
        telling = np.abs(lifts) > 0.05
        return cls(distinct[telling], lifts[telling].astype(np.float32))

    def of(self, keys: Ints) -> Floats:
        """The lift of each context, or 0 for a new one."""
        return np.append(self.lifts, np.float32(0))[self._index.get_indexer(keys)]

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)


@dataclass(frozen=True)
class Boundaries:
    """What the words of stated answers, and those around them, look like."""

    contexts: dict[str, Lifts]
    common: Ints
    """The words that texts are built from, as against the names that they hold."""
    lengths: Floats
    """The log share of answers of each length in words, from 1."""

    @classmethod
    def learn(cls, reading: Reading, answers: Ints) -> "Boundaries":
        """Count the contexts of the phrases whose key is their cell's entry in `answers`."""
        wanted = answers[reading["cell"], None]
        first, extra = np.nonzero((reading.phrases == wanted) & (wanted != 0))
        last = first + extra
        size = len(wanted)
        hits = {
            "start": _covered(first, first, size),
            "end": _covered(last, last, size),
            "inside": _covered(first, last, size),
            "join": _covered(first + 1, last, size),
            "ahead": _covered(first - _reach(reading["position"][first]), first - 1, size),
            "behind": _covered(last + 1, last + _reach(reading["remaining"][last]), size),
        }
        uses = reading.tokens["word"].value_counts()
        common = np.sort(uses.index[uses >= COMMON].to_numpy())
        contexts = {
            name: Lifts.count(keys, hits[name.partition("_")[0]])
            for name, keys in _contexts(reading, common).items()
        }
        lengths = np.bincount(extra, minlength=reading.longest) + PRIOR_HITS
        return cls(contexts, common, np.log(lengths / lengths.sum()))

    def signs(self, reading: Reading) -> dict[str, Floats]:
        """For each word: the lifts of its contexts, named by the role that they suggest."""
        contexts = _contexts(reading, self.common)
        signs = {name: self.contexts[name].of(keys) for name, keys in contexts.items()}
        ahead, behind = signs.pop("ahead"), signs.pop("behind")
        signs["start_window"] = _window_mean(ahead, reading["position"], 1)
        signs["end_window"] = _window_mean(behind, reading["remaining"], -1)
        return signs

    def scores(self, reading: Reading, signs: dict[str, Floats]) -> Floats:
        """(words, longest): a rough score for each phrase, good enough to draw up a shortlist."""
        starts, ends, joins = (
            np.sum([lift for name, lift in signs.items() if name.startswith(role)], axis=0)
            for role in ("start", "end", "join")
        )
        running = starts + 2 * np.log(reading["trust"] + 0.01)
        scores = []
        for step, prior in enumerate(self.lengths):
            if step:  # a join that is usual costs nothing, and an odd one counts against
                running = running + np.roll(np.minimum(joins, 0), -step)
            scores.append(running + np.roll(ends, -step) + 2 * prior)
        return np.where(reading.phrases != 0, np.column_stack(scores), -np.inf)


def _contexts(reading: Reading, common: Ints) -> dict[str, Ints]:
    word, shape, origin = reading["word"], reading["shape"], reading["origin"]
    before, after = reading["before"], reading["after"]
    previous, following = reading.neighbour(word, -1), reading.neighbour(word, 1)
    usual = reading.tokens["word"].isin(common).to_numpy()
    # The frame of a text is what is left when its rare words give way to their shapes.
    frame = {step: reading.neighbour(np.where(usual, word, shape), step) for step in range(-2, 3)}
    rarity = {step: reading.neighbour(usual + 1, step) for step in range(-1, 2)}
    return {
        "start_frame": combined(frame[-2], frame[-1], before, rarity[0], origin),
        "start_rarity": combined(rarity[-1], before, rarity[0], rarity[1], origin),
        "end_frame": combined(frame[2], frame[1], after, rarity[0], origin),
        "end_rarity": combined(rarity[1], after, rarity[0], rarity[-1], origin),
        "start_word": word,
        "start_previous": combined(previous, before, origin),
        "start_pair": combined(reading.neighbour(word, -2), previous),
        "start_shape": combined(reading.neighbour(shape, -1), before, shape, reading["in_row"]),
        "start_place": combined(origin, np.minimum(reading["position"], EDGE)),
        "end_word": word,
        "end_next": combined(following, after, origin),
        "end_pair": combined(reading.neighbour(word, 2), following),
        "end_shape": combined(reading.neighbour(shape, 1), after, shape, reading["in_row"]),
        "end_place": combined(origin, np.minimum(reading["remaining"], EDGE)),
        "inside_word": word,
        "inside_after": combined(previous, word),
        "inside_before": combined(word, following),
        "join_word": word,
        "join_shape": combined(reading.neighbour(shape, -1), before, shape),
        "ahead": reading["stem"],
        "behind": reading["stem"],
    }


def _reach(room: Ints) -> Ints:
    return np.minimum(room, WINDOW)


def _covered(firsts: Ints, lasts: Ints, size: int) -> Bools:
    """Which of `size` places lie in any of the ranges."""
    opened = np.bincount(firsts, minlength=size + 1) - np.bincount(lasts + 1, minlength=size + 1)
    return opened.cumsum()[:size] > 0


def _window_mean(values: Floats, room: Ints, direction: int) -> Floats:
    shifted = (np.roll(values, direction * step) * (room >= step) for step in range(1, WINDOW + 1))
    return sum(shifted, np.zeros_like(values)) / WINDOW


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
