"""What a stacker returns: each cell's ranked values, and their cross-validated scores."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, cast

import numpy as np
import pandas as pd

from prpmi.plugins.protocols import Field
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.types import Basis, Candidates, Citation, Prediction, Samples

RANKS = 5
LEAST_STATED = 0.15
"""Where a source knows most values, even its doubtful one tells more than an estimate does."""
LIKELY = 0.5
"""Above this confidence, a value is more likely right than wrong."""
_Z = 1.645
_FEW_FILLS = 30


@dataclass(frozen=True)
class Choices:
    """The best values for each of a column's samples."""

    values: Texts
    """(cells, RANKS), best first, with "" past the last."""
    confidences: Floats
    """(cells, RANKS): the chance that each value is right as written."""
    explain: Callable[[int], tuple[str, Citation]]
    """Gives the method and citation of a cell's best value."""
    bounds: Floats | None = None
    """(cells, 2): a 90% interval, in a numeric column."""

    def take(self, cells: Ints) -> "Choices":
        """The choices for the samples at `cells`."""
        bounds = None if self.bounds is None else self.bounds[cells]
        return Choices(
            self.values[cells], self.confidences[cells], lambda at: self.explain(cells[at]), bounds
        )


class Stacker(Protocol):
    """Picks among the predictions for one column."""

    @property
    def shares(self) -> tuple[float, ...]:
        """Each predictor's weight in the result."""

    def choose(self, samples: Samples, predictions: Sequence[tuple[str, Prediction]]) -> Choices:
        """Choose for each sample, given each predictor's method and prediction."""


def wilson_interval(share: float, count: float, z: float) -> tuple[float, float]:
    """The interval of a proportion among `count` trials, which need not be a whole number."""
    widening = z**2 / count
    centre = (share + widening / 2) / (1 + widening)
    half = np.sqrt(widening * (share * (1 - share) + widening / 4)) / (1 + widening)
    return float(centre - half), float(centre + half)


@dataclass(frozen=True)
class CVScores:
    """How a stacker did on out-of-fold cells that it had not learned from."""

    confidences: Floats
    right: Bools
    errors: Floats | None = None
    """Fill less truth, in a numeric column."""
    fills: Floats | None = None
    widths: Floats | None = None
    """Half the width of each fill's interval."""

    def where(self, cells: Bools | Ints) -> "CVScores":
        """The scores of some cells."""
        return CVScores(*(None if one is None else one[cells] for one in vars(self).values()))  # type: ignore[arg-type]

    def within(self, tolerance: Callable[[Floats], Floats], step: float) -> "CVScores":
        """The scores if an error up to the `tolerance` of a fill counts as right."""
        errors, fills, widths = cast(list[Floats], [self.errors, self.fills, self.widths])
        allowed = tolerance(fills)
        confidences = self.widen(self.confidences, widths, allowed, step)
        right = self.right | (np.abs(errors) <= allowed * (1 + 1e-9))
        return replace(self, confidences=confidences, right=right)

    def widen(self, confidences: Floats, widths: Floats, allowed: Floats, step: float) -> Floats:
        """Add to each confidence the chance of a miss by no more than is `allowed`."""
        errors, known_widths = cast(list[Floats], [self.errors, self.widths])
        near = np.zeros(len(confidences))
        reach = (np.floor(allowed / step + 1e-9) * step + step / 2) / (widths + step / 2)
        for sure in (False, True):
            missed, cells = ~self.right & ((known_widths == 0) == sure), (widths == 0) == sure
            misses = np.sort(np.abs(errors[missed]) / (known_widths[missed] + step / 2))
            near[cells] = np.searchsorted(misses, reach[cells]) / (len(misses) + 1)
        return confidences + (1 - confidences) * near * (allowed >= step * (1 - 1e-9))

    def __len__(self) -> int:
        return len(self.right)

    def accuracy(self) -> float:
        """The share that was right."""
        return float(self.right.mean()) if len(self) else 0.0

    def interval(self, fills: float = np.inf) -> tuple[float, float]:
        """A 90% Wilson interval for the accuracy of so many `fills` like these cells.

        For a handful of fills that would span nearly everything, so it is for the long run.
        """
        count = len(self) if fills < _FEW_FILLS else 1 / (1 / len(self) + 1 / fills)
        return wilson_interval(self.accuracy(), count, _Z)

    def threshold(self, precision: float) -> float:
        """The lowest confidence whose fills reach `precision`; infinite if none does.

        They must reach it both as counted, with one more wrong fill thrown in, and as their
        confidences promise, so that a lucky handful sets no threshold.
        """
        order = np.argsort(-self.confidences, kind="stable")
        ranked, counts = self.confidences[order], np.arange(1, len(self) + 1)
        counted = np.cumsum(self.right[order]) / (counts + 1)
        promised = np.cumsum(ranked) / counts
        last_of_tie = np.append(np.diff(ranked) < 0, True)[: len(self)]
        reached = ranked[(np.minimum(counted, promised) >= precision) & last_of_tie]
        return float(reached[-1]) if len(reached) else np.inf


def ranked(offer: Candidates, count: int) -> tuple[Texts, Floats]:
    """The best values of each of `count` cells, and their chances, as (cells, RANKS)."""
    # Equal chances go by spelling, so that the batch cannot decide a tie.
    spelling = pd.factorize(offer.values, sort=True)[0]
    order = np.lexsort((spelling, -offer.probabilities.round(6), offer.cells))
    cells = offer.cells[order]
    ranks = np.arange(len(cells)) - np.searchsorted(cells, cells)
    kept = ranks < RANKS
    values, chances = np.full((count, RANKS), "", dtype=object), np.zeros((count, RANKS))
    values[cells[kept], ranks[kept]] = offer.values[order][kept]
    chances[cells[kept], ranks[kept]] = offer.probabilities[order][kept]
    return values, chances


def backing(offer: Candidates, chosen: Texts) -> Ints:
    """Each cell's entry for its chosen value, or -1."""
    entries = np.full(len(chosen), -1)
    matches = np.flatnonzero(offer.values == chosen[offer.cells])
    entries[offer.cells[matches]] = matches
    return entries


_METHOD = "retrieved field"


def choose_direct(samples: Samples) -> Choices:
    """The value with the most support among the fields that claim to be this column."""
    values = np.full((len(samples), RANKS), "", dtype=object)
    citations = [Citation()] * len(samples)
    for cell, evidence in enumerate(samples.evidence):
        fields = [item for item in evidence if isinstance(item, Field) and item.direct]
        support: Counter[str] = Counter()
        for field in fields:
            support.update({field.value: field.match})
        if best := max(fields, key=lambda field: support[field.value], default=None):
            values[cell, 0] = best.value.strip()
            citations[cell] = Citation(
                best.source, f"{best.name} = {best.value}", True, Basis.QUOTED
            )
    return Choices(values, np.full(values.shape, np.nan), lambda cell: (_METHOD, citations[cell]))


@dataclass(frozen=True)
class PassThrough:
    """Passes on a lone predictor's probabilities, uncalibrated."""

    shares: tuple[float, ...] = (1.0,)

    def choose(self, samples: Samples, predictions: Sequence[tuple[str, Prediction]]) -> Choices:
        """Rank the predictor's candidates."""
        [(method, prediction)] = predictions
        offer = cast(Candidates, prediction)
        values, chances = ranked(offer, len(samples))
        entries = backing(offer, values[:, 0])
        return Choices(values, chances, lambda cell: (method, offer.cite(entries[cell])))


def merge_choices(parts: Sequence[tuple[Ints, Choices]]) -> Choices:
    """The choices for several sets of cells, in the order of the cells. Later parts win."""
    cells = np.concatenate([cells for cells, _ in parts])
    order = len(cells) - 1 - np.unique(cells[::-1], return_index=True)[1]
    owners = [(choices, place) for cells, choices in parts for place in range(len(cells))]
    bounds = [choices.bounds for _, choices in parts if choices.bounds is not None]

    def explain(cell: int) -> tuple[str, Citation]:
        choices, place = owners[order[cell]]
        return choices.explain(place)

    return Choices(
        np.concatenate([choices.values for _, choices in parts])[order],
        np.concatenate([choices.confidences for _, choices in parts])[order],
        explain,
        np.concatenate(bounds)[order] if bounds else None,
    )
