"""Run a join: find the lake rows that belong to each of our rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from prpmi import Options
from prpmi.shared.arrays import Floats, Ints
from prpmi_plugins.lake.cells import NO_KEY, Cells
from prpmi_plugins.lake.fuzzy import Encode, Found, FuzzyKeys
from prpmi_plugins.lake.learned import LearnedKeys
from prpmi_plugins.lake.profile import Table


class Matching(StrEnum):
    """How first keys are compared where the lake has none that is the same."""

    EXACT = "exact"
    FUZZY = "fuzzy"
    EMBEDDING = "embedding"
    LEARNED = "learned"
    AS_OF = "as-of"
    """The first key is a date, and meets the latest on or before it among the other keys' rows."""


class Join(Options):
    """A way to find a row's partners in one lake table."""

    table: str
    keys: tuple[tuple[str, str], ...]
    """Pairs of our column and the lake's. Further pairs narrow the first."""
    matching: Matching = Matching.EXACT
    common_words: tuple[tuple[str, float], ...] = ()
    """The frequent words in our first key, with their shares."""
    weights: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    """What each similarity counts in a learned match."""
    date_formats: tuple[tuple[str, str], ...] = ()
    """Our keys that hold dates, each with the format that reads them."""
    least_score: float = 0.0
    """Matches no better than this told nothing about the known cells."""


class Lookup(Options):
    """A joined column that tells something about one of ours."""

    join: Join
    column: str
    direct: bool
    """Whether it holds the very values sought."""
    coverage: float
    """The share of sampled rows for which it has a value."""
    inexact: float
    """The share of those rows whose key the lake spells in another way."""
    agreement: float | None
    """How often it gives a known cell's value, copied or mapped. None with no known cells."""
    decimal_comma: bool = False
    """Whether its numbers go to a column that has decimal commas."""
    via: "Lookup | None" = None
    """The lookup whose values are this one's key, in a chain of two joins."""


MAX_PARTNERS = 30
"""A key that more lake rows share is represented by this many, evenly spread."""
RIVAL_SHARE = 0.9
"""A match is dropped unless it scores this share of its row's best."""
SECOND_KEY_UNKNOWN = 0.8
SECOND_KEY_DIFFERS = 0.5
EARLIER_DATE, STALE_DATE = 0.95, 0.5
"""The second is the score of a date that is older than the lake's longest pause explains."""
MAX_REMEMBERED = 200_000

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Matches:
    """Pairs of one of our rows and a lake row, ordered by our row and then best first."""

    ours: Ints
    theirs: Ints
    scores: Floats

    def best(self, size: int) -> tuple[Ints, Floats]:
        """For each of our `size` rows, the best lake row (or -1) and its score."""
        rows, scores = np.full(size, -1), np.zeros(size)
        matched, first = np.unique(self.ours, return_index=True)
        rows[matched], scores[matched] = self.theirs[first], self.scores[first]
        return rows, scores


class Joiner:
    """Runs joins on the lake's tables, keeping the indexes that it builds."""

    def __init__(self, tables: Mapping[str, Table], device: str) -> None:
        self.tables = tables
        self._device = device
        self._sorted: dict[tuple[str, ...], tuple[Ints, Ints]] = {}
        self._fuzzy: dict[tuple[Cells, object], tuple[FuzzyKeys, dict[str, Found]]] = {}
        self._learned: dict[tuple[Cells, object], LearnedKeys] = {}
        self._vectors: dict[Cells, Floats] = {}

    def run(self, join: Join, keys: Sequence[Cells]) -> Matches:
        """Match the rows whose key columns are `keys`. No row's matches depend on another's."""
        if join.matching is Matching.AS_OF:
            ours, hashes, scores = self._latest(join, keys)
        else:
            ours, hashes, scores = self._first_key(join, keys[0])
        names = [theirs for _, theirs in join.keys]
        order, starts, counts = self._ranges(join.table, names[:1], hashes)
        if len(keys) > 1:
            both = _mixed([hashes, *(key.row_keys[ours] for key in keys[1:])])
            narrow, narrow_starts, narrow_counts = self._ranges(join.table, names, both)
            agrees = (narrow_counts > 0) & keys[1].known[ours]
            doubt = np.where(keys[1].known[ours], SECOND_KEY_DIFFERS, SECOND_KEY_UNKNOWN)
            # A name that is only alike, in a row that differs in its second key, is no match.
            doubt[keys[1].known[ours] & (scores < 1)] = 0
            scores = np.where(agrees, scores, scores * doubt)
            starts = np.where(agrees, narrow_starts + len(order), starts)
            counts = np.where(agrees, narrow_counts, counts)
            order = np.concatenate([order, narrow])
        best = np.zeros(len(keys[0].codes))
        np.maximum.at(best, ours, scores)
        kept = (scores > join.least_score) & (scores >= RIVAL_SHARE * best[ours])
        taken = np.minimum(counts, MAX_PARTNERS) * kept
        ranked = np.lexsort((starts, -scores, ours))
        pairs = ranked.repeat(taken[ranked])
        steps = np.arange(len(pairs)) - (taken[ranked].cumsum() - taken[ranked]).repeat(
            taken[ranked]
        )
        theirs = order[starts[pairs] + steps * counts[pairs] // taken[pairs]]
        return Matches(ours[pairs], theirs, scores[pairs])

    def learned_keys(self, join: Join) -> LearnedKeys:
        """The search of a learned join."""
        column = self.tables[join.table].columns[join.keys[0][1]]
        embedded = "meaning" in join.weights
        if (identity := (column, (join.common_words, embedded))) not in self._learned:
            fuzzy = FuzzyKeys(column, dict(join.common_words))
            self._learned[identity] = LearnedKeys(column, fuzzy, self._encode if embedded else None)
        return self._learned[identity]

    def _first_key(self, join: Join, key: Cells) -> tuple[Ints, Ints, Floats]:
        """Triples of our row, a lake key that it matches, and the score."""
        column = self.tables[join.table].columns[join.keys[0][1]]
        exact = self._ranges(join.table, [column.name], key.row_keys)[2] > 0
        rows = np.flatnonzero(key.known & exact)
        if join.matching is Matching.EXACT:
            return rows, key.row_keys[rows], np.ones(len(rows))
        left = np.flatnonzero(key.known & ~exact)
        found = self._inexact(join, column, key.texts(left))
        return (
            np.concatenate([rows, left.repeat([len(keys) for keys in found])]),
            np.array([*key.row_keys[rows], *(k for keys in found for k, _ in keys)], np.uint64),
            np.array([1.0] * len(rows) + [score for keys in found for _, score in keys]),
        )

    def _latest(self, join: Join, keys: Sequence[Cells]) -> tuple[Ints, Ints, Floats]:
        """As `_first_key`, with the latest lake date that is not after ours."""
        theirs = [self.tables[join.table].columns[name] for _, name in join.keys]
        history = _by_date(theirs).assign(since=lambda rows: rows["time"])
        met = pd.merge_asof(_by_date(keys), history, on="time", by="group").dropna()
        pause = history.groupby("group")["time"].diff().max()
        age = (met["time"] - met["since"]).to_numpy()
        scores = np.select([age == 0, age > 2 * pause], [1.0, STALE_DATE], EARLIER_DATE)
        return met["row_x"].to_numpy(), theirs[0].row_keys[met["row_y"].astype(int)], scores

    def _inexact(self, join: Join, column: Cells, texts: Sequence[str]) -> list[Found]:
        if join.matching is Matching.LEARNED:
            return self.learned_keys(join).search(texts, join.weights)
        identity = (column, (join.matching, join.common_words))
        if identity not in self._fuzzy or len(self._fuzzy[identity][1]) > MAX_REMEMBERED:
            self._fuzzy[identity] = FuzzyKeys(column, dict(join.common_words)), {}
        search, remembered = self._fuzzy[identity]
        if new := [text for text in dict.fromkeys(texts) if text not in remembered]:
            found = dict(zip(new, search.by_spelling(new), strict=True))
            left = [text for text in new if not found[text]]
            if left and join.matching is Matching.EMBEDDING:
                if column not in self._vectors:
                    self._vectors[column] = self._encode(column.values.to_pylist())
                meant = search.by_meaning(left, self._encode, self._vectors[column])
                found.update(zip(left, meant, strict=True))
            # Sorted by score, so that a key which was found in two ways keeps its better one.
            for text, keys in found.items():
                remembered[text] = list(dict(sorted(keys, key=lambda pair: pair[1])).items())
        return [remembered[text] for text in texts]

    def _ranges(self, table: str, columns: Sequence[str], hashes: Ints) -> tuple[Ints, Ints, Ints]:
        """The table's rows in key order, then where each hash starts and how many rows it has."""
        identity = (table, *columns)
        if identity not in self._sorted:
            keys = _mixed([self.tables[table].columns[name].row_keys for name in columns])
            known = np.flatnonzero(self.tables[table].columns[columns[0]].known)
            order = known[np.argsort(keys[known], kind="stable")]
            self._sorted[identity] = order, keys[order]
        rows, ordered = self._sorted[identity]
        starts = np.searchsorted(ordered, hashes)
        return rows, starts, np.searchsorted(ordered, hashes, side="right") - starts

    @cached_property
    def _encode(self) -> Encode:
        from prpmi.shared.models import SentenceEncoder

        return SentenceEncoder(device=self._device).encode


def _mixed(keys: Sequence[Ints]) -> Ints:
    """One hash for each row's keys."""
    return reduce(lambda hashes, more: hashes * _MIXER + more, keys)


def _by_date(keys: Sequence[Cells]) -> pd.DataFrame:
    """The rows that have all keys, in the order of the first, grouped by the others."""
    times = keys[0].row_times
    groups = _mixed([np.full(len(times), NO_KEY), *(key.row_keys for key in keys[1:])])
    rows = pd.DataFrame({"row": np.arange(len(times)), "time": times, "group": groups})
    return rows[~np.isnan(times) & np.all([key.known for key in keys], axis=0)].sort_values("time")


MAX_VALUES = 3
MIN_MATCH = 0.1
SHARPNESS = 25
"""Partners count by this power of their score, so that a slightly better match prevails."""


def stated_values(matches: Matches, column: Cells, least: float = MIN_MATCH) -> Matches:
    """One lake row for each of the commonest values among each row's partners.

    A value's score is its best match times its share of the partners, so that partners who
    disagree lower each other's scores.
    """
    present = column.known[matches.theirs]
    ours, theirs, scores = matches.ours[present], matches.theirs[present], matches.scores[present]
    values, distinct = pd.factorize(column.row_keys[theirs])
    _, first, groups = np.unique(
        ours * len(distinct) + values, return_index=True, return_inverse=True
    )
    weights = scores**SHARPNESS
    shares = np.bincount(groups, weights) / np.bincount(ours, weights)[ours[first]]
    ours, theirs, scores = ours[first], theirs[first], (scores[first] * shares).round(4)
    order = np.lexsort((theirs, -scores, ours))
    ranks = np.arange(len(order)) - np.searchsorted(ours[order], ours[order])
    kept = order[(ranks < MAX_VALUES) & (scores[order] >= least)]
    return Matches(ours[kept], theirs[kept], scores[kept])
