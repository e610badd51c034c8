"""Count the contexts of known answers in text, and the words that predict each known value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from rapidfuzz.distance import Prefix
from rapidfuzz.process import cpdist

from prpmi.methods.spans.texts import Corpus, combined, hashed, phrase_key, plain_words, stem_key
from prpmi.shared.arrays import Bools, Floats, Ints, Texts

PRIOR_HITS = 0.5
"""Additive smoothing, which shrinks the lift of a rare context towards 0."""
WINDOW = 6
"""How many words on either side of an answer are its context."""
COMMON = 6
"""A word that occurs this often is common."""
EDGE = 8
"""Words further than this from a text's ends are all in its middle."""
MAX_SHARING = 6
"""A stem in more values than this predicts none of them."""
MIN_CUE = 0.15
"""The least share of a word's rows that must have a value, for the word to imply it."""


@dataclass(frozen=True)
class LiftTable:
    """For each context, the log lift: its observed hits over those expected by chance."""

    keys: Ints
    lifts: Floats

    @classmethod
    def count(cls, keys: Ints, hits: Bools) -> "LiftTable":
        codes, distinct = pd.factorize(keys)
        expected = np.bincount(codes) * hits.sum() / max(len(hits), 1)
        lifts = np.log((np.bincount(codes, hits) + PRIOR_HITS) / (expected + PRIOR_HITS))
        informative = np.abs(lifts) > 0.05
        return cls(distinct[informative], lifts[informative].astype(np.float32))

    def of(self, keys: Ints) -> Floats:
        """The lift of each context, or 0 for a new one."""
        return np.append(self.lifts, np.float32(0))[self._index.get_indexer(keys)]

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)


@dataclass(frozen=True)
class BoundaryScorer:
    """Scores where answers start and end, by the lifts of the words in and around them."""

    contexts: dict[str, LiftTable]
    common: Ints
    """The frequent words, which form a text's template, unlike the names in it."""
    lengths: Floats
    """The log share of answers of each length in words, from 1."""

    @classmethod
    def fit(cls, corpus: Corpus, answers: Ints) -> "BoundaryScorer":
        """Count the contexts of the phrases whose key is their cell's entry in `answers`."""
        answer_keys = answers[corpus["cell"], None]
        first, extra = np.nonzero((corpus.phrases == answer_keys) & (answer_keys != 0))
        last = first + extra
        size = len(answer_keys)
        hits = {
            "start": _covered(first, first, size),
            "end": _covered(last, last, size),
            "inside": _covered(first, last, size),
            "join": _covered(first + 1, last, size),
            "ahead": _covered(first - corpus["position"][first].clip(max=WINDOW), first - 1, size),
            "behind": _covered(last + 1, last + corpus["remaining"][last].clip(max=WINDOW), size),
        }
        uses = corpus.tokens["word"].value_counts()
        common = np.sort(uses.index[uses >= COMMON].to_numpy())
        contexts = {
            name: LiftTable.count(keys, hits[name.partition("_")[0]])
            for name, keys in _contexts(corpus, common).items()
        }
        lengths = np.bincount(extra, minlength=corpus.longest) + PRIOR_HITS
        return cls(contexts, common, np.log(lengths / lengths.sum()))

    def lifts(self, corpus: Corpus) -> dict[str, Floats]:
        """For each word, the lifts of its contexts, named by the role that they predict."""
        contexts = _contexts(corpus, self.common)
        lifts = {name: self.contexts[name].of(keys) for name, keys in contexts.items()}
        ahead, behind = lifts.pop("ahead"), lifts.pop("behind")
        lifts["start_window"] = _window_mean(ahead, corpus["position"], 1)
        lifts["end_window"] = _window_mean(behind, corpus["remaining"], -1)
        return lifts

    def scores(self, corpus: Corpus, lifts: dict[str, Floats]) -> Floats:
        """(words, longest): a rough score for each phrase, good enough to draw up a shortlist."""
        starts, ends, joins = (
            np.sum([lift for name, lift in lifts.items() if name.startswith(role)], axis=0)
            for role in ("start", "end", "join")
        )
        running = starts + 2 * np.log(corpus["relevance"] + 0.01)
        scores = []
        for step, prior in enumerate(self.lengths):
            if step:  # a usual pair of adjacent words costs nothing, and an odd one is penalised
                running = running + np.roll(np.minimum(joins, 0), -step)
            scores.append(running + np.roll(ends, -step) + 2 * prior)
        return np.where(corpus.phrases != 0, np.column_stack(scores), -np.inf)


def _contexts(corpus: Corpus, common: Ints) -> dict[str, Ints]:
    word, shape, origin = corpus["word"], corpus["shape"], corpus["origin"]
    before, after = corpus["before"], corpus["after"]
    previous, following = corpus.neighbour(word, -1), corpus.neighbour(word, 1)
    usual = corpus.tokens["word"].isin(common).to_numpy()
    # The frame of a text is the text with its rare words replaced by their shapes.
    frame = {step: corpus.neighbour(np.where(usual, word, shape), step) for step in range(-2, 3)}
    rarity = {step: corpus.neighbour(usual + 1, step) for step in range(-1, 2)}
    return {
        "start_frame": combined(frame[-2], frame[-1], before, rarity[0], origin),
        "start_rarity": combined(rarity[-1], before, rarity[0], rarity[1], origin),
        "end_frame": combined(frame[2], frame[1], after, rarity[0], origin),
        "end_rarity": combined(rarity[1], after, rarity[0], rarity[-1], origin),
        "start_word": word,
        "start_previous": combined(previous, before, origin),
        "start_pair": combined(corpus.neighbour(word, -2), previous),
        "start_shape": combined(corpus.neighbour(shape, -1), before, shape, corpus["in_row"]),
        "start_place": combined(origin, np.minimum(corpus["position"], EDGE)),
        "end_word": word,
        "end_next": combined(following, after, origin),
        "end_pair": combined(corpus.neighbour(word, 2), following),
        "end_shape": combined(corpus.neighbour(shape, 1), after, shape, corpus["in_row"]),
        "end_place": combined(origin, np.minimum(corpus["remaining"], EDGE)),
        "inside_word": word,
        "inside_after": combined(previous, word),
        "inside_before": combined(word, following),
        "join_word": word,
        "join_shape": combined(corpus.neighbour(shape, -1), before, shape),
        "ahead": corpus["stem"],
        "behind": corpus["stem"],
    }


def _covered(firsts: Ints, lasts: Ints, size: int) -> Bools:
    """Which of `size` positions lie in any of the ranges."""
    opened = np.bincount(firsts, minlength=size + 1) - np.bincount(lasts + 1, minlength=size + 1)
    return opened.cumsum()[:size] > 0


def _window_mean(values: Floats, room: Ints, direction: int) -> Floats:
    shifted = (np.roll(values, direction * step) * (room >= step) for step in range(1, WINDOW + 1))
    return sum(shifted, np.zeros_like(values)) / WINDOW


@dataclass(frozen=True)
class Lexicon:
    """The known values by phrase key, and the words that go with them."""

    keys: Ints
    values: Texts
    """The commonest value with each key."""
    counts: Ints
    stated: Ints
    """In how many cells' texts each value occurs, as the answer or not."""
    stated_rightly: Ints
    cue_words: Ints
    cue_keys: Ints
    cue_strengths: Floats
    """P(value | word), shrunk towards 0 where the word is rare."""

    @classmethod
    def fit(cls, corpus: Corpus, answers: Texts, answer_keys: Ints) -> "Lexicon":
        """`answers` are all known values, and `answer_keys` those of the corpus's cells."""
        spellings = pd.Series(answers, dtype=object).value_counts().sort_index()
        spellings = spellings.sort_values(ascending=False, kind="stable")
        known = pd.DataFrame({"key": hashed(spellings.index, phrase_key), "n": spellings})
        known = known[known["key"] != 0].reset_index(names="value")
        known = known.groupby("key").agg(value=("value", "first"), n=("n", "sum"))
        entries = known.index.get_indexer(corpus.phrases.ravel()).reshape(corpus.phrases.shape)
        first, extra = np.nonzero(entries >= 0)
        pairs = np.unique(corpus["cell"][first] * len(known) + entries[first, extra])
        cells, entry = np.divmod(pairs, max(len(known), 1))
        keys = known.index.to_numpy()
        return cls(
            keys,
            known["value"].to_numpy(object),
            known["n"].to_numpy(),
            np.bincount(entry, minlength=len(known)),
            np.bincount(entry[keys[entry] == answer_keys[cells]], minlength=len(known)),
            *_cues(corpus, answer_keys),
        )

    def find(self, keys: Ints) -> Ints:
        """Each key's entry, or -1."""
        return self._index.get_indexer(keys.ravel()).reshape(keys.shape)

    def similar_words(self, corpus: Corpus) -> pd.DataFrame:
        """Words that begin as a word of a value does ("Italian", "Italy"), or are its initials.

        `similarity` is how much of the two words agrees, and `cover` how much of the value the
        cell's texts hold in this way.
        """
        found = _first_uses(corpus, "stem", "spelling").merge(self._value_words, on="stem")
        found["similarity"] = cpdist(
            found["spelling"].tolist(), found["part"].tolist(), scorer=Prefix.normalized_similarity
        )
        found["cover"] = found["similarity"] * found["share"]
        found = found.sort_values(["cover", "first"], ascending=[False, True])
        found = found.drop_duplicates(["cell", "key", "part"])
        found["cover"] = found.groupby(["cell", "key"])["cover"].transform("sum").clip(upper=1)
        best = found.drop_duplicates(["cell", "key"])
        return best[["cell", "key", "first", "similarity", "cover", "sharing"]]

    def cue_matches(self, corpus: Corpus) -> pd.DataFrame:
        """Words that went with a value in the known cells, such as "French" with "France".

        `cue` is the strongest word's strength, and `cues` adds up those of all.
        """
        cues = {"word": self.cue_words, "key": self.cue_keys, "cue": self.cue_strengths}
        found = _first_uses(corpus, "relevance").merge(pd.DataFrame(cues), on="word")
        found["cue"] *= found["relevance"]
        found = found.sort_values(["cue", "first"], ascending=[False, True])
        found["cues"] = (found["cue"] ** 2).groupby([found["cell"], found["key"]]).transform("sum")
        return found.drop_duplicates(["cell", "key"])[["cell", "key", "first", "cue", "cues"]]

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)

    @cached_property
    def _value_words(self) -> pd.DataFrame:
        """The distinctive words of the values, each with its share of its value's letters."""
        shares = list(map(_word_shares, self.values))
        parts = [part for some in shares for part in some]
        table = pd.DataFrame(
            {
                "key": self.keys.repeat(list(map(len, shares))),
                "stem": hashed(parts, stem_key),
                "part": pd.Series(parts, dtype=object),
                "share": np.array([share for some in shares for share in some.values()], float),
            }
        )
        table["sharing"] = table.groupby("stem")["key"].transform("nunique")
        return table[table["sharing"] <= MAX_SHARING]


def _word_shares(value: str) -> dict[str, float]:
    words = plain_words(value)
    letters = sum(map(len, words))
    parts = {word: len(word) / letters for word in words if len(word) > 1}
    if len(words) > 1:
        main = [word for word in value.split() if word[0].isupper()] or words
        parts.setdefault("".join(word[0] for word in main).lower(), 0.5)
    return parts


def _first_uses(corpus: Corpus, *columns: str) -> pd.DataFrame:
    """The first use of each word in each cell's texts."""
    table = corpus.tokens[["cell", "word", *columns]]
    return table.assign(first=np.arange(len(table))).drop_duplicates(["cell", "word"])


def _cues(corpus: Corpus, answer_keys: Ints) -> tuple[Ints, Ints, Floats]:
    used = _first_uses(corpus)
    used["key"] = answer_keys[used["cell"].to_numpy()]
    used["uses"] = used.groupby("word")["cell"].transform("size")
    pairs = used.groupby(["word", "key"], sort=False)["uses"].agg(["size", "first"]).reset_index()
    strength = pairs["size"] / (pairs["first"] + 2)
    strong = (strength >= MIN_CUE) & (pairs["key"] != 0)
    return (
        pairs["word"][strong].to_numpy(),
        pairs["key"][strong].to_numpy(),
        strength[strong].to_numpy(np.float32),
    )
