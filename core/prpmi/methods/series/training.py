"""Pose a column's known cells with their neighbours hidden as those of its real gaps are."""

from dataclasses import dataclass

import numpy as np

from prpmi.methods.boosting import Boosting, Forest
from prpmi.methods.series.history import Covariates, History, Window
from prpmi.profile.schema import Rows
from prpmi.profile.timeline import Runs
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.types import LabeledSamples, TrainingData

FEWEST_CELLS = 6
MOST_CELLS, MOST_CELLS_TO_CHOOSE = 12_000, 3_000
"""How many cells train the model, and how many choose its covariates."""
PARTS = 3
EXTRA_SHARE = 0.25
"""The share of cells that are posed once more in assorted runs, for gaps of shapes yet unseen."""
ENDS, LONGEST_RUN = 0.2, 20
"""Among assorted runs: the share that reach each end of a series, and the longest."""
FEWEST_ALONE, SHARE_ALONE = 100, (0.03, 0.9)
"""At least so many cells, or that share, are posed without neighbours, and at most that share."""


@dataclass(frozen=True)
class MaskedSeries:
    """Known cells that have neighbours: first as the real gaps have, then some in other runs."""

    examples: LabeledSamples
    history: History
    cells: Ints
    """Each posed cell's position among the examples."""
    rows: Rows
    neighbours: Window
    parts: Ints
    """Stretches of the history for cross-validation. Except at their joins, a cell's neighbours lie
    in its own part, so that its value is no input to the model that is graded on it."""
    trains: Bools
    shown: Bools
    """Which give out-of-fold predictions. The other examples stand for gaps with no neighbour."""
    effort: float
    seed: int

    @classmethod
    def of(cls, data: TrainingData, name: str, covariates: Covariates) -> "MaskedSeries | None":
        """Pose the column's examples, unless its gaps or its known cells have no neighbours."""
        timeline, examples, settings = data.timeline, data.examples[name], data.settings
        if timeline is None or name in (*timeline.time, *timeline.entity):
            return None
        table = data.whole or data
        wanted = table.wanted.get(name, np.zeros(len(table.rows), dtype=bool))
        runs, past_only = Runs.of(table.rows, name, wanted, timeline), settings.gaps.past_only
        if past_only:
            runs = runs.take(np.isfinite(runs.before))
        history = History.of(table.rows, name, timeline, past_only, covariates)
        if len(history.rows) < FEWEST_CELLS or (wanted.any() and not len(runs)):
            return None
        history = History.of(table.rows, name, timeline, past_only, _chosen(history))
        alone = 1 - len(runs) / wanted.sum() if wanted.any() else 0
        return cls._pose(examples, history, runs, alone, settings)

    @classmethod
    def _pose(
        cls,
        examples: LabeledSamples,
        history: History,
        runs: Runs,
        alone: float,
        settings: Settings,
    ) -> "MaskedSeries | None":
        """Hide neighbours as in `runs`, and all of them for about the share `alone` of cells."""
        rng, count = np.random.default_rng(settings.seed), len(examples)
        extra = int(EXTRA_SHARE * min(count, MOST_CELLS))
        real = runs.draw(count, rng) if len(runs) else Runs(np.zeros(count), np.zeros(count))
        hidden = Runs(*np.hstack([[real.before, real.after], _assorted(extra, rng)]))
        cells, first = np.r_[:count, :extra], np.arange(count + extra) < count
        rows = examples.samples.rows.take(cells)
        neighbours = history.around(rows, hidden)
        shown = first & (rng.random(len(cells)) >= share_alone(alone, count))

        kept = np.flatnonzero(neighbours.found)
        if first[kept].sum() < FEWEST_CELLS:
            return None
        neighbours = neighbours.take(kept)
        beside = np.where(neighbours.before >= 0, neighbours.before, neighbours.after)[:, 0]
        return cls(
            examples,
            history,
            cells[kept],
            rows.take(kept),
            neighbours,
            beside * PARTS // len(history.rows),
            cells[kept] < MOST_CELLS,
            shown[kept],
            settings.denoiser.effort,
            settings.seed,
        )

    def boosted(
        self, features: Floats, labels: Floats, cells: Ints, classes: int
    ) -> tuple[Forest, Floats]:
        """Trees for entries about the posed `cells`, and each entry's output without its part."""
        trains, parts = self.trains[cells], self.parts[cells]
        size = len(np.unique(self.cells[cells][trains]))
        boosting = Boosting(
            features, labels, [], classes, size, self.effort, self.seed, brief=False
        )
        outputs, rounds = np.full(len(labels), labels.mean()), 0
        for part in np.unique(parts):
            train, check = trains & (parts != part), parts == part
            if train.any():
                if not rounds:
                    trial = boosting.grow_until_no_gain(train, check & trains)
                    rounds = trial.booster.current_iteration()
                outputs[check] = boosting.grow(train, rounds).predict(features[check])[:, 0]
        return boosting.grow(trains, max(rounds, 1)), outputs


def share_alone(real_share: float, count: int) -> float:
    """The share of `count` known cells to pose as if the rest of their group were unknown."""
    return float(np.clip(real_share, min(SHARE_ALONE[0], FEWEST_ALONE / count), SHARE_ALONE[1]))


def _assorted(count: int, rng: np.random.Generator) -> Floats:
    """Runs of all lengths (2, count), some of which reach an end of their series."""
    runs = np.floor(LONGEST_RUN ** rng.random((2, count))) - 1
    ends = rng.random(count)
    runs[0, ends < ENDS] = runs[1, ends > 1 - ENDS] = np.inf
    return runs


def _chosen(history: History) -> Covariates:
    """The covariates that change from one known cell to the next when the column does."""
    cells = np.arange(len(history.rows))[:: len(history.rows) // MOST_CELLS_TO_CHOOSE + 1]
    before = history.around(history.rows.take(cells)).before[:, 0]
    cells, before = cells[before >= 0], before[before >= 0]
    encode = history.covariates.encode
    changes = encode(history.rows.take(cells)) - encode(history.rows.take(before))
    if (numbers := history.rows.numbers.get(history.column)) is not None:
        own = numbers[cells] - numbers[before]
    else:
        own, changes = 1.0 * (history.texts[cells] != history.texts[before]), np.abs(changes)
    return history.covariates.moving_with(history.column, changes, own)
