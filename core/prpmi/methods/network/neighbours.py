"""Estimate a cell from the nearest rows, measured in the columns that the network relies on.

A network smooths over small clusters and near-duplicate rows, and this recovers them. Distances
are sums of whole numbers below 2**24, which single precision adds exactly, so the same rows are
nearest whatever the batch.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from prpmi.methods.features import FeatureSpec, as_prediction
from prpmi.methods.network.coding import FeatureEncoder
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats, Ints
from prpmi.types import Candidates, Citation, Prediction, Samples

NEIGHBOURS = 16
MAX_FEATURES = 16
MAX_DEVIATIONS = 4.0
UNIT = 400.0
"""The whole-number length of one standard deviation."""
SLABS = 16
FAR = 2.0**25
DISTANCES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Memory:
    """Training rows whose gaps the network has filled (rows, features), shared by all columns."""

    layout: FeatureSpec
    coding: FeatureEncoder
    values: Floats
    doubts: Floats
    """0 for a known cell; else a number's variance, or the chance that a class is wrong."""


@dataclass(frozen=True)
class Neighbours:
    """A weighted vote of the nearest rows in which one column is known."""

    method: ClassVar[str] = "neighbours"

    memory: Memory
    members: Ints
    """The rows of the memory that may vote, of which there are more than `NEIGHBOURS`."""
    feature: int
    importances: Floats
    """How much the column depends on each feature."""
    classes: tuple[str, ...] | None
    relies_on: tuple[str, ...]

    def predict(self, samples: Samples) -> Prediction:
        """Estimates of a number, or the likeliest classes."""
        outputs, examples = self.vote(samples.rows)
        found = as_prediction(outputs, self.classes, samples.rows, self.relies_on)

        def cite(entry: int) -> Citation:
            cell, code = entry, 0
            if isinstance(found, Candidates) and self.classes:
                cell, code = found.cells[entry], self.classes.index(found.values[entry])
            if (example := examples[cell, code]) < 0:
                return found.cite(entry)
            return replace(found.cite(entry), source="similar rows", example=example)

        return replace(found, cite=cite)

    def vote(self, rows: Rows) -> tuple[Floats, Ints]:
        """The outputs that `as_prediction` takes, and the nearest row behind each, or -1."""
        queries, squares = self._queries(rows)
        nearest, distances = smallest_products(queries, self._table)
        distances = (distances + squares[:, None]) / UNIT**2 + 1e-4
        closest = distances.min(axis=1)
        votes = (closest[:, None] / distances) ** 2
        votes /= votes.sum(axis=1, keepdims=True)
        labels = self.memory.values[self.members[nearest], self.feature].astype(np.float64)
        each, codes = np.arange(len(rows)), (labels * bool(self.classes)).astype(np.intp)
        examples = np.full((len(rows), len(self.classes or ()) + 1), -1)
        for rank in np.lexsort((-nearest, votes)).T:  # the nearest is written last
            examples[each, codes[each, rank]] = self.members[nearest[each, rank]]
        outputs: Floats
        if self.classes:
            outputs = np.zeros(examples.shape)
            np.add.at(outputs, (each[:, None], codes), votes)
        else:
            means = (votes * labels).sum(axis=1)
            scatter = (votes * np.abs(labels - means[:, None])).sum(axis=1)
            # Far less than the neighbours differ, if the nearest stands out from the rest.
            spreads = np.sqrt((scatter + 0.02) * (labels.std(axis=1) + 0.02))
            spreads *= ((closest + 0.01) / (distances.mean(axis=1) + 0.01)) ** 0.25
            outputs = self.memory.coding.restore(np.column_stack([means, spreads]), self.feature)
        return np.where(queries.any(axis=1, keepdims=True), outputs, np.nan), examples

    @cached_property
    def _axes(self) -> tuple[Ints, Floats, Ints, Floats]:
        """The numbers that are compared and their lengths, then the same for categories."""
        chosen = np.argsort(-self.importances, kind="stable")[:MAX_FEATURES]
        chosen = chosen[self.importances[chosen] > 0]
        weights = self.importances[chosen] ** 0.5
        lengths = UNIT * (weights / weights.sum()) ** 0.5
        numeric = chosen < len(self.memory.layout.numbers)
        return chosen[numeric], lengths[numeric], chosen[~numeric], lengths[~numeric]

    @cached_property
    def _codes(self) -> tuple[Ints, Ints, Floats]:
        """The feature, the code and the length of each class of the categories compared."""
        _, _, categories, lengths = self._axes
        sizes = np.diff(self.memory.coding.starts)[categories - len(self.memory.layout.numbers)]
        codes = np.array([code for size in sizes for code in range(size)], dtype=np.intp)
        return np.repeat(categories, sizes), codes, np.repeat(lengths, sizes)

    def _positions(self, values: Floats) -> Floats:
        numbers, lengths, _, _ = self._axes
        return np.rint(values[:, numbers].clip(-MAX_DEVIATIONS, MAX_DEVIATIONS) * lengths)

    @cached_property
    def _table(self) -> Floats:
        """What a query is multiplied by to give its distances (terms, members)."""
        values, doubts = self.memory.values[self.members], self.memory.doubts[self.members]
        (numbers, lengths, _, _), (features, codes, class_lengths) = self._axes, self._codes
        positions = self._positions(values)
        squares = positions**2 + doubts[:, numbers].clip(0, MAX_DEVIATIONS) * lengths**2
        differ = np.where(values[:, features] == codes, doubts[:, features], 1)
        terms = np.hstack([positions, squares, 2 * differ * class_lengths**2])
        return np.ascontiguousarray(np.rint(terms).T, dtype=np.float32)

    def _queries(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each row's factors for the `_table`, and the constant part of its distances."""
        values = self.memory.coding.standardise(self.memory.layout.encode(rows))
        positions, (features, codes, _) = self._positions(values), self._codes
        shown = ~np.isnan(positions)
        positions = np.where(shown, positions, 0)
        factors = [-2 * positions, shown, values[:, features] == codes]
        return np.concatenate(factors, axis=1, dtype=np.float32), (positions**2).sum(axis=1)


def smallest_products(queries: Floats, table: Floats) -> tuple[Ints, Floats]:
    """The positions and values of the smallest entries in each row of `queries @ table`.

    Selecting is dearer than multiplying. So the row is folded into slabs, and only the columns
    of slabs with the smallest minima are searched.
    """
    members = table.shape[1]
    width = max(-(-members // SLABS), NEIGHBOURS + 1)
    at_once = max(min(DISTANCES_AT_ONCE // members, len(queries)), 1)
    buffer = np.empty((at_once, SLABS * width), dtype=np.float32)
    buffer[:, members:] = FAR
    nearest = np.empty((len(queries), NEIGHBOURS), dtype=np.intp)
    smallest = np.empty(nearest.shape)
    for start in range(0, len(queries), at_once):
        part = slice(start, start + at_once)
        products = buffer[: len(queries[part])]
        np.matmul(queries[part], table, out=products[:, :members])
        each = np.arange(len(products))[:, None]
        minima = products.reshape(len(products), SLABS, width).min(axis=1)
        columns = minima.argpartition(NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        places = (columns[:, :, None] + width * np.arange(SLABS)).reshape(len(products), -1)
        best = products[each, places].argpartition(NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        nearest[part] = places[each, best]
        smallest[part] = products[each, nearest[part]]
    return nearest, smallest
