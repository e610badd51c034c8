"""Propose the values that known rows hold: overall, and where another cell is the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from prpmi.shared.arrays import Ints, Texts
from prpmi.types import (
    Candidates,
    Citation,
    FitResult,
    LabeledSamples,
    Samples,
    TrainingData,
)
from prpmi.validation.cross_fit import cross_fit

_MOST_KEYS = 2
_MOST_VALUES = 4
_SCREENED_ROWS = 20_000
_LEAST_REACH = 0.05
_LEAST_PURITY = 0.5
_LEAST_NUMBER_PURITY = 0.9


@dataclass(frozen=True)
class Lookup:
    """The commonest answers for each value of a key column."""

    method: ClassVar[str] = "lookup"

    key: str
    keys: Texts
    answers: Texts
    counts: Ints
    totals: Ints
    """The known rows with each entry's key."""

    @classmethod
    def count(cls, key: str, keys: Texts, answers: Texts) -> "Lookup":
        """Count the answers under each key that is not a gap."""
        (key_codes, names), (codes, values) = (
            pd.factorize(texts[keys != ""], sort=True) for texts in (keys, answers)
        )
        pairs, counts = np.unique(key_codes * len(values) + codes, return_counts=True)
        owners, codes = np.divmod(pairs, max(len(values), 1))
        order = np.lexsort((-counts, owners))
        kept = order[np.arange(len(order)) - np.searchsorted(owners, owners) < _MOST_VALUES]
        totals = np.bincount(key_codes)[owners[kept]]
        return cls(key, names[owners[kept]], values[codes[kept]], counts[kept], totals)

    @staticmethod
    def keys_of(key: str, samples: Samples) -> Texts:
        """Each sample's key."""
        return samples.rows.text[key]

    def predict(self, samples: Samples) -> Candidates:
        """The answers of the known rows that share each sample's key."""
        keys = self.keys_of(self.key, samples)
        found = [self._entries.get(key, ()) for key in keys]
        cells = np.repeat(np.arange(len(found)), [len(entries) for entries in found])
        entries = np.array([entry for entries in found for entry in entries], dtype=int)
        counts, totals = self.counts[entries], self.totals[entries]
        return Candidates(
            cells,
            self.answers[entries],
            counts / (totals + 1),
            lambda entry: self._cite(entries[entry]),
            (counts == totals)[:, None].astype(float),
        )

    def _cite(self, entry: int) -> Citation:
        share = f"{self.counts[entry]} of {self.totals[entry]}"
        return Citation("known rows", f"{share} with {self.key} = {self.keys[entry]} have it")

    @cached_property
    def _entries(self) -> dict[str, list[int]]:
        entries: dict[str, list[int]] = {}
        for entry, key in enumerate(self.keys):
            entries.setdefault(key, []).append(entry)
        return entries


@dataclass(frozen=True)
class Commonest(Lookup):
    """The column's commonest answers, whatever the row says."""

    method: ClassVar[str] = "most common value"

    @staticmethod
    def keys_of(key: str, samples: Samples) -> Texts:
        """One key for all."""
        return np.full(len(samples), "*", dtype=object)

    def _cite(self, entry: int) -> Citation:
        return Citation(quote=f"{self.counts[entry]} of {self.totals[entry]} known rows have it")


def fit_lookups(data: TrainingData) -> Iterator[FitResult]:
    """Fit the commonest values, and a lookup by each column that nearly settles the answer."""
    codes = {name: _codes(cells[:_SCREENED_ROWS]) for name, cells in data.rows.text.items()}
    repeats = {name: _repeats(keys) for name, keys in codes.items()}
    for name, examples in data.examples.items():
        numeric = examples.numbers is not None
        if not numeric:
            yield _learn(Commonest, "", examples)
        chance = _purity(*_repeats(np.zeros_like(codes[name])), codes[name])[0]
        least = max(_LEAST_NUMBER_PURITY if numeric else _LEAST_PURITY, (1 + chance) / 2)
        scores = {key: _purity(*repeats[key], codes[name]) for key in codes if key != name}
        gains = {
            key: pure * reach
            for key, (pure, reach) in scores.items()
            if pure >= least and reach >= _LEAST_REACH
        }
        for key in sorted(gains, key=lambda key: -gains[key])[:_MOST_KEYS]:
            yield _learn(Lookup, key, examples)


def _learn(kind: type[Lookup], key: str, examples: LabeledSamples) -> FitResult:
    keys = kind.keys_of(key, examples.samples)
    return cross_fit(
        examples,
        lambda train: kind.count(key, keys[train], examples.answers[train]),
        importances={key: 1.0} if key else {},
    )


def _codes(cells: Texts) -> Ints:
    return np.where(cells == "", -1, pd.factorize(cells)[0]).astype(np.int32)


def _repeats(keys: Ints) -> tuple[Ints, Ints]:
    """The rows whose key another row has too, sorted by key, and those keys."""
    rows = np.flatnonzero((keys >= 0) & (np.bincount(keys + 1)[keys + 1] > 1))
    rows = rows[np.argsort(keys[rows], kind="stable")]
    return rows, keys[rows]


def _purity(rows: Ints, keys: Ints, answers: Ints) -> tuple[float, float]:
    """How often a row agrees with the previous one of its key, and the share that has one."""
    found = answers[rows]
    keys, found = keys[found >= 0], found[found >= 0]
    follows = keys[1:] == keys[:-1]
    pairs = int(np.count_nonzero(follows))
    agree = int(np.count_nonzero(follows & (found[1:] == found[:-1])))
    return agree / max(pairs, 1), pairs / len(answers)
