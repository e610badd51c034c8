"""Tell how much each known row says about a record, from whichever fields that has.

The rows are narrowed one field at a time, and each step's frequencies are smoothed with those of
the step before. The fields and the smoothing are chosen by leaving out each row in turn, with just
the given fields to go on, so the chances hold for any subset. With none they are the frequencies.
"""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats, Ints

_BANDS = (0, 3, 9, 27)
"""The ways to match a number."""
_SMOOTHING = 2 ** np.arange(-4, 11, dtype=np.float32)
"""The choices for how many rows the step before is worth."""
_LEAST_GAIN = 2.0
"""What a step must add to the log-likelihood of the rows that are left out."""
_TUNING_ROWS = 2_000
_MOST_KEYS = 6
_RARE_TWINS = 0.02
"""Fields identify a row if no more than this share of the rows have them in common with another."""
_CACHED = 4_096

Record = Mapping[str, Any]
"""The given fields: a number's value, or else the tidy text."""


class Key(NamedTuple):
    """A column, read exactly or in so many bands of equal frequency."""

    name: str
    bands: int = 0


class _Step(NamedTuple):
    gain: float
    smoothing: float
    groups: Ints
    """A number for each set of tuning rows that agree in the keys so far."""
    chances: Floats
    """What the other rows give each tuning row's own value."""


class Matcher:
    """The known rows, with what has been worked out about them so far."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._coding, self._start = cache(self._code), cache(self._frequencies)
        self._gain = cache(lambda target, key: self._narrow(target, self._start(target), key).gain)
        self._plan = lru_cache(_CACHED)(self._choose_steps)
        self._identify = lru_cache(_CACHED)(self._are_identifying)

    def codes(self, key: Key) -> Ints:
        """A number from 0 for each row's value or band, and -1 where it is unknown."""
        return self._coding(key)[0]

    def twins(self, record: Record) -> Bools:
        """The rows that are this very record, since they have all its fields as hardly two do."""
        same = np.full(len(self.rows), bool(record))
        for name in record:
            same &= self.like(Key(name), record)
        return same & (same.any() and self._identify(tuple(record)))

    def weights(self, target: Key, record: Record, twins: Bools) -> Floats:
        """Each row's share in the chance of the record's `target`. The rest is for new values."""
        keys = [
            Key(name, bands)
            for name in record
            for bands in (_BANDS if name in self.rows.numbers else (0,))
            if self._coding(Key(name, bands))[1](record[name]) >= 0
        ]
        keys = sorted(keys, key=lambda key: -self._gain(target, key))[:_MOST_KEYS]
        labels = self.codes(target)
        group = known = labels >= 0
        weights = known * _seen_share(labels[known]) / known.sum()
        for key, smoothing in self._plan(target, tuple(keys)):
            group = group & self.like(key, record)
            weights = _smoothed(group, group.sum(), weights, smoothing)
        return _smoothed(twins & known, (twins & known).sum(), weights, _SMOOTHING[0])

    def _code(self, key: Key) -> tuple[Ints, Callable[[Any], int]]:
        """The rows' codes, and what gives those of other values."""
        cells = self.rows.numbers.get(key.name, self.rows.text[key.name])
        known = self.rows.known(key.name)
        if key.bands and known.any():
            edges = np.unique(np.quantile(cells[known], np.arange(1, key.bands) / key.bands))
            return np.where(known, edges.searchsorted(cells), -1), lambda v: edges.searchsorted(v)
        places = {value: code for code, value in enumerate(pd.unique(cells[known]))}
        codes = np.array([places.get(value, -1) for value in cells], dtype=int)
        return codes, lambda value: places.get(value, -1)

    def like(self, key: Key, record: Record) -> Bools:
        """The rows that agree with the record in `key`."""
        codes, code_of = self._coding(key)
        return (codes == code_of(record[key.name])) & (codes >= 0)

    def _are_identifying(self, names: tuple[str, ...]) -> bool:
        groups = np.zeros(len(self.rows), dtype=int)
        for name in names:
            groups = _split(groups, self.codes(Key(name)))
        comparable = np.all([self.rows.known(name) for name in names], axis=0).sum()
        return bool(np.count_nonzero(_peers(groups)) + 1 <= _RARE_TWINS * comparable)

    def _choose_steps(self, target: Key, keys: tuple[Key, ...]) -> list[tuple[Key, float]]:
        """The keys that pay, the best first, each with its smoothing."""
        last, steps = self._start(target), []
        while trials := {key: self._narrow(target, last, key) for key in keys}:
            best = max(trials, key=lambda key: trials[key].gain)
            if (last := trials.pop(best)).gain < _LEAST_GAIN:
                break
            steps.append((best, last.smoothing))
            keys = tuple(key for key, step in trials.items() if step.gain > 0)
        return steps

    def _tuning(self, target: Key, key: Key) -> Ints:
        return self.codes(key)[self.codes(target) >= 0][:_TUNING_ROWS]

    def _frequencies(self, target: Key) -> _Step:
        labels = self._tuning(target, target)
        chances = (_peers(labels) + 1e-6) * _seen_share(labels) / len(labels)
        return _Step(0, 0, np.zeros_like(labels), chances)

    def _narrow(self, target: Key, last: _Step, key: Key) -> _Step:
        groups = _split(last.groups, self._tuning(target, key))
        peers, agreeing = _peers(groups), _peers(_split(groups, self._tuning(target, target)))
        lifts, sizes = np.array([agreeing / last.chances, peers], dtype=np.float32)[:, peers > 0]
        gains = np.log(_smoothed(lifts, sizes, 1, _SMOOTHING[:, None])).sum(axis=1)
        smoothing = float(_SMOOTHING[gains.argmax()])
        chances = _smoothed(agreeing, peers, last.chances, smoothing)
        return _Step(float(gains.max()), smoothing, groups, chances)


def _smoothed(hits: Any, count: Any, before: Any, smoothing: Any) -> Floats:
    return np.asarray((hits + smoothing * before) / (count + smoothing))


def _split(groups: Ints, codes: Ints) -> Ints:
    """Divide groups by `codes`. A row without a code is then on its own."""
    pairs = groups * (codes.max() + 1) + codes
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), pairs))[0]


def _peers(groups: Ints) -> Ints:
    """How many other rows are in each row's group."""
    return np.bincount(groups)[groups] - 1


def _seen_share(labels: Ints) -> float:
    """The chance that a further row holds one of these values, by Good and Turing's estimate."""
    return 1 - (np.count_nonzero(_peers(labels) == 0) + 1) / (len(labels) + 2)
