"""Doubt a label that the rest of its row, or an outside source, all but rules out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prpmi.audit.suspects.forecasts import Forecast
from prpmi.audit.suspects.records import LEAST_CHANCE, LIKELY, Suspect
from prpmi.choose.records import Choices
from prpmi.shared.arrays import Floats, Ints, Texts
from prpmi.shared.text import match_key

_SWAPS = 0.005
"""The prior chance that a cell holds another row's value."""
_SWAPS_AGAINST_SOURCE = 0.1
"""The same where an outside source, which is usually right, states something else."""
_RULED_OUT = 0.2
"""A value that keeps more of its usual chance in this row is merely rare."""
_LEAST_REPEATS = 0.1
_LEAST_SURPRISE = 1e-4


@dataclass(frozen=True)
class Labels:
    """A column that is no number, with how often it holds each value."""

    name: str
    cells: Texts
    counts: Counter[str]

    @classmethod
    def of(cls, name: str, cells: Texts) -> "Labels":
        """Count the known cells."""
        return cls(name, cells, Counter(filter(None, cells)))

    def count(self, values: Texts) -> Floats:
        """How many cells hold each of `values`."""
        found = [self.counts[value] for value in values.ravel()]
        return np.array(found, dtype=float).reshape(values.shape)

    def rarity(self, counts: Floats) -> Floats:
        """The share of the cells whose values occur so many times at most."""
        ranked = np.sort([0, *self.counts.values()])
        shares = ranked.cumsum() / ranked.sum()
        return np.asarray(shares[np.searchsorted(ranked, counts, "right") - 1])

    def expect(self, choices: Choices, cells: Ints, values: Texts, rows: Floats) -> Floats:
        """The chance of a value for each of `cells`, given the number of `rows` that hold it.

        Values that the forecast does not name share what it leaves over, by their frequency.
        """
        named, chances = choices.values[cells], choices.confidences[cells]
        left = np.maximum(1 - chances.sum(axis=1), _LEAST_SURPRISE)
        unnamed = np.maximum(self.counts.total() - self.count(named).sum(axis=1), 1)
        matches = named == values[:, None]
        shared = left * np.minimum(rows / unnamed, 1)
        return np.where(matches.any(axis=1), (chances * matches).sum(axis=1), shared)


def doubt_swaps(labels: Labels, forecast: Forecast) -> Iterator[Suspect]:
    """A swapped-in value is as likely as it is common. A right one is as likely as forecast."""
    choices, values = forecast.choices, labels.cells[forecast.rows]
    cells = np.flatnonzero((choices.values[:, 0] != values) & (choices.confidences[:, 0] > LIKELY))
    counts = labels.count(values[cells])
    right = labels.expect(choices, cells, values[cells], counts)
    rivals = np.maximum(labels.counts.total() - labels.count(choices.values[cells, 0]), 1)
    swapped = choices.confidences[cells, 0] * counts / rivals
    swapped[right >= _RULED_OUT * counts / labels.counts.total()] = 0
    # Where right values seldom repeat, one that another row holds was probably copied from it.
    swapped[counts > 1] /= max(1 - labels.rarity(np.ones(1))[0], _LEAST_REPEATS)
    for cell, if_right, if_swapped in zip(cells.tolist(), right, swapped, strict=True):
        value, suggestion = values[cell], choices.values[cell, 0]
        if _chance(_SWAPS_AGAINST_SOURCE * if_swapped, if_right) < LEAST_CHANCE:
            continue
        method, cited = choices.explain(cell)
        chance = _chance(
            (_SWAPS_AGAINST_SOURCE if cited.outside else _SWAPS) * if_swapped, if_right
        )
        if chance >= LEAST_CHANCE and match_key(value) != match_key(suggestion):
            row = int(forecast.rows[cell]) + 1
            yield Suspect(
                row, labels.name, value, suggestion, chance, method, cited.source, cited.quote
            )


def _chance(wrong: float, right: float) -> float:
    return float(wrong / (wrong + right))
