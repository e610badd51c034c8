"""Training cells for series, with their neighbours masked as those of the real gaps are."""

from dataclasses import dataclass

import numpy as np

from prpmi.methods.boosting import Boosting, Forest
from prpmi.methods.series.history import Covariates, History, Window
from prpmi.profile.schema import Rows
from prpmi.profile.timeline import Runs
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.types import LabeledSamples, TrainingData

FEWEST_CELLS = 6
MOST_CELLS, MOST_CELLS_TO_CHOOSE = 12_000, 3_000
"""How many cells train the model, and how many choose its covariates."""
BLOCKS = 3
EXTRA_SHARE = 0.25
"""The share of cells that get a second, random mask, for runs of gaps not yet seen."""
ENDS, LONGEST_RUN = 0.2, 20
"""Among random masks: the share that reach each end of a series, and the longest run."""
MIN_ISOLATED, ISOLATED_SHARE = 100, (0.03, 0.9)
"""At least so many cells, or that share, get no neighbours, and at most that share."""


@dataclass(frozen=True)
class MaskedSeries:
    """Known cells that have neighbours: masked as the real gaps are, then some at random."""

    examples: LabeledSamples
    history: History
    cells: Ints
    """Each masked cell's position among the examples."""
    rows: Rows
    neighbours: Window
    blocks: Ints
    """Contiguous folds of the history. Except at their edges, a cell's neighbours lie in its own
    block, so that its value is no feature of the model that is scored on it."""
    trains: Bools
    scored: Bools
    """Which give out-of-fold predictions. The other examples stand for gaps with no neighbour."""
    effort: float
    seed: int

    @classmethod
    def of(cls, data: TrainingData, name: str, covariates: Covariates) -> "MaskedSeries | None":
        """Mask the column's examples, unless its gaps or its known cells have no neighbours."""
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
        history = History.of(table.rows, name, timeline, past_only, _select_covariates(history))
        isolated = 1 - len(runs) / wanted.sum() if wanted.any() else 0
        rng, count = np.random.default_rng(settings.seed), len(examples)
        extra = int(EXTRA_SHARE * min(count, MOST_CELLS))
        real = runs.draw(count, rng) if len(runs) else Runs(np.zeros(count), np.zeros(count))
        hidden = Runs(*np.hstack([[real.before, real.after], _random_runs(extra, rng)]))
        cells, first = np.r_[:count, :extra], np.arange(count + extra) < count
        rows = examples.samples.rows.take(cells)
        neighbours = history.around(rows, hidden)
        scored = first & (rng.random(len(cells)) >= isolated_share(isolated, count))

        kept = np.flatnonzero(neighbours.found)
        if first[kept].sum() < FEWEST_CELLS:
            return None
        neighbours = neighbours.take(kept)
        return cls(
            examples,
            history,
            cells[kept],
            rows.take(kept),
            neighbours,
            neighbours.nearest * BLOCKS // len(history.rows),
            cells[kept] < MOST_CELLS,
            scored[kept],
            settings.denoiser.effort,
            settings.seed,
        )

    def cross_fit_trees(
        self, features: Floats, labels: Floats, cells: Ints, classes: int
    ) -> tuple[Forest, Floats]:
        """Boosted trees for entries about `cells`, and each entry's out-of-block prediction."""
        trains, blocks = self.trains[cells], self.blocks[cells]
        size = len(np.unique(self.cells[cells][trains]))
        boosting = Boosting(
            features, labels, [], classes, size, self.effort, self.seed, brief=False
        )
        outputs, rounds = np.full(len(labels), labels.mean()), 0
        for block in np.unique(blocks):
            train, check = trains & (blocks != block), blocks == block
            if train.any():
                if not rounds:
                    trial = boosting.grow_until_no_gain(train, check & trains)
                    rounds = trial.booster.current_iteration()
                outputs[check] = boosting.grow(train, rounds).predict(features[check])[:, 0]
        return boosting.grow(trains, max(rounds, 1)), outputs


def isolated_share(real_share: float, count: int) -> float:
    """The share of `count` known cells to treat as if the rest of their group were unknown."""
    return float(
        np.clip(real_share, min(ISOLATED_SHARE[0], MIN_ISOLATED / count), ISOLATED_SHARE[1])
    )


def _random_runs(count: int, rng: np.random.Generator) -> Floats:
    """Runs of all lengths (2, count), some of which reach an end of their series."""
    runs = np.floor(LONGEST_RUN ** rng.random((2, count))) - 1
    ends = rng.random(count)
    runs[0, ends < ENDS] = runs[1, ends > 1 - ENDS] = np.inf
    return runs


def _select_covariates(history: History) -> Covariates:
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
    return history.covariates.select(history.column, changes, own)
