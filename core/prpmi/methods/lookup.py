"""Propose the values that known rows hold: overall, and where another cell is the same."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from prpmi.profile.groups import Repeats, codes_of
from prpmi.profile.schema import Rows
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
_LEAST_NUMBER_GAIN = 0.15
_COMMON = 0.2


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
    positions: Ints | None = None
    """One of the training rows that each entry counts. Format 1 has none."""

    @classmethod
    def count(cls, key: str, keys: Texts, answers: Texts, positions: Ints) -> "Lookup":
        """Count the answers under each key that is not a gap."""
        (key_codes, names), (codes, values) = (
            pd.factorize(texts[keys != ""], sort=True) for texts in (keys, answers)
        )
        pairs, firsts, counts = np.unique(
            key_codes * len(values) + codes, return_index=True, return_counts=True
        )
        owners, codes = np.divmod(pairs, max(len(values), 1))
        order = np.lexsort((-counts, owners))
        kept = order[np.arange(len(order)) - np.searchsorted(owners, owners) < _MOST_VALUES]
        totals = np.bincount(key_codes)[owners[kept]]
        examples = positions[keys != ""][firsts[kept]]
        return cls(key, names[owners[kept]], values[codes[kept]], counts[kept], totals, examples)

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
        quote = f"{share} rows with {self.key} {self.keys[entry]} have {self.answers[entry]}"
        example = None if self.positions is None else self.positions[entry]
        return Citation("known rows", quote, example=example)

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
        share = f"{self.counts[entry]} of {self.totals[entry]}"
        return Citation(quote=f"{share} known rows have {self.answers[entry]}")


def fit_lookups(data: TrainingData) -> Iterator[FitResult]:
    """Fit the commonest values, and a lookup by each column that nearly settles the answer."""
    codes = {name: codes_of(cells[:_SCREENED_ROWS]) for name, cells in data.rows.text.items()}
    repeats = {name: Repeats(keys) for name, keys in codes.items()}
    for name, examples in data.examples.items():
        numeric = examples.numbers is not None
        if not numeric or _is_common(codes[name]):
            yield _learn(Commonest, "", examples, data.rows)
        chance = Repeats(np.zeros_like(codes[name])).agreement(codes[name])[0]
        least = chance + _LEAST_NUMBER_GAIN if numeric else max(_LEAST_PURITY, (1 + chance) / 2)
        scores = {key: repeats[key].agreement(codes[name]) for key in codes if key != name}
        gains = {
            key: (pure - numeric * chance) * pairs
            for key, (pure, pairs) in scores.items()
            if pure >= least and pairs >= _LEAST_REACH * len(codes[name])
        }
        for key in sorted(gains, key=lambda key: -gains[key])[:_MOST_KEYS]:
            yield _learn(Lookup, key, examples, data.rows)


def _learn(kind: type[Lookup], key: str, examples: LabeledSamples, rows: Rows) -> FitResult:
    """Count on the whole rows, although an example may hide its key as the real gaps do."""
    keys = kind.keys_of(key, replace(examples.samples, rows=rows.view(examples.positions)))
    return cross_fit(
        examples,
        lambda train: kind.count(
            key, keys[train], examples.answers[train], examples.positions[train]
        ),
        importances={key: 1.0} if key else {},
    )


def _is_common(codes: Ints) -> bool:
    counts = np.bincount(codes[codes >= 0], minlength=1)
    return bool(counts.max() >= max(_COMMON * counts.sum(), 2))
