"""Train LightGBM on one column's features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from prpmi.shared.arrays import Bools, Floats, Ints

SPREAD_ROUNDS = 16
MIN_SPREAD_ROWS = 200
MAX_SPREAD_ROWS = 8_000
MIN_STOPPING_ROWS = 20
"""Fewer out-of-fold rows cannot tell when to stop."""
PATIENCE = 6
MANY_FEATURES = 40
"""With so many, the search for splits costs more than finer bins are worth."""
BINNED_CELLS = 400_000
BRIEF_RATE = 0.25
BRIEF_ROUNDS = 32
EXTRA_ROUNDS = 0.15
"""The rounds added on all rows, as a share of those trained without the out-of-fold ones."""


@dataclass(frozen=True)
class Forest:
    """Boosted trees in LightGBM's text format."""

    text: str

    @cached_property
    def booster(self) -> Any:
        """The trees, ready to predict."""
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def predict(self, features: Floats) -> Floats:
        """The outputs for each row (rows, outputs)."""
        return self.booster.predict(features).reshape(len(features), -1)


@dataclass(frozen=True)
class Boosting:
    """One column's training rows, and the ways to grow trees on some of them."""

    features: Floats
    labels: Floats
    """Standardised numbers, or class codes."""
    categorical: list[int]
    classes: int
    """0 for numbers."""
    distinct_rows: int
    effort: float
    seed: int
    brief: bool
    """Whether another method does most of the work, so that a few coarse trees are enough."""
    screened: bool = False
    """Whether the features are the best of many, so that a tree needs few of them."""

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        copies = len(self.labels) / self.distinct_rows
        leaf = round(np.clip(self.distinct_rows / 25, 1, 20) * copies**0.5)
        small = self.distinct_rows < 2_000
        sampled = 14 if self.screened else 24  # the features that a tree may split on
        wide = self.screened or self.features.shape[1] > MANY_FEATURES
        parameters = {
            "objective": "l2",
            "learning_rate": 0.12,
            "num_leaves": 12 if small else 31,
            "min_data_in_leaf": leaf,
            "min_data_per_group": 2 * leaf,
            "min_data_in_bin": 1,
            "cat_smooth": min(leaf, 10),
            "lambda_l2": leaf / 10,
            "max_bin": 63 if small or wide else 255,
            "bin_construct_sample_cnt": BINNED_CELLS // self.features.shape[1],
            "feature_pre_filter": False,
            "feature_fraction": np.clip(sampled / self.features.shape[1], 0.2, 1),
            "force_col_wise": True,
            "deterministic": True,
            "seed": self.seed % 2**31,
            "verbosity": -1,
        }
        if self.classes == 2:
            parameters |= {"objective": "binary"}
        elif self.classes:
            parameters |= {"objective": "multiclass", "num_class": self.classes}
            parameters |= {"learning_rate": 0.2, "num_leaves": 12, "max_delta_step": 3}
        if self.brief:
            parameters |= {"learning_rate": BRIEF_RATE}
        return parameters

    @property
    def max_rounds(self) -> int:
        """Each class costs a tree a round, so many classes get few rounds."""
        rounds = 120 if self.classes <= 2 else np.clip(300 / self.classes, 15, 60)
        if self.brief:
            rounds = min(rounds, BRIEF_ROUNDS)
        return max(1, round(rounds * self.effort))

    def grow(self, train: Bools, rounds: int) -> Forest:
        """Grow trees on the `train` rows."""
        return self._train(self._parameters, self._subset(np.flatnonzero(train)), rounds)

    def grow_trial(self) -> Forest:
        """Grow a few coarse trees, which show the features that matter."""
        parameters = self._parameters | {
            "learning_rate": BRIEF_RATE,
            "num_leaves": 8 if self.classes > 2 else 16,
            "feature_fraction": 0.4,
        }
        rounds = np.clip(2 * BRIEF_ROUNDS // max(self.classes, 1), 4, BRIEF_ROUNDS)
        return self._train(parameters, self._binned, int(rounds))

    def grow_on_all(self, rounds: int, start: Forest | None = None) -> Forest:
        """Grow trees on all rows, perhaps on top of others. Nothing may be grown after that."""
        return self._train(self._parameters, self._binned, rounds, start and start.booster)

    def grow_until_no_gain(self, train: Bools, check: Bools) -> Forest:
        """Grow trees on the `train` rows while the loss on the `check` rows falls."""
        import lightgbm

        if check.sum() < MIN_STOPPING_ROWS:
            return self.grow(train, max(1, self.max_rounds // 3))
        return self._train(
            self._parameters,
            self._subset(np.flatnonzero(train)),
            self.max_rounds,
            valid_sets=[self._subset(np.flatnonzero(check))],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )

    def grow_spreads(self, forest: Forest, train: Bools) -> Forest | None:
        """Grow a few trees that tell the size of `forest`'s errors, given enough rows."""
        unneeded = self.brief and len(self.labels) == self.distinct_rows  # no masked copies
        if self.classes or unneeded or self.distinct_rows < MIN_SPREAD_ROWS:
            return None
        rows = np.flatnonzero(train)
        rows = rows[:: 1 + len(rows) // MAX_SPREAD_ROWS]
        errors = np.abs(forest.predict(self.features[rows])[:, 0] - self.labels[rows])
        parameters = self._parameters | {
            "objective": "poisson",
            "poisson_max_delta_step": 0.1,
            "learning_rate": 0.25,
            "num_leaves": 8,
            "min_data_in_leaf": 40,
        }
        sizes = errors / (errors.mean() or 1) + 0.01
        return self._train(
            parameters, self._subset(rows).construct().set_label(sizes), SPREAD_ROUNDS
        )

    @cached_property
    def _binned(self) -> Any:
        """All rows in LightGBM's bins, which every fit shares."""
        import lightgbm

        return lightgbm.Dataset(
            self.features,
            self.labels,
            categorical_feature=self.categorical,
            params=self._parameters,
            free_raw_data=False,
        )

    def _subset(self, rows: Ints) -> Any:
        subset = self._binned.subset(rows.tolist())
        subset.free_raw_data = True
        return subset

    def _train(
        self, parameters: dict[str, Any], data: Any, rounds: int, start: Any = None, **options: Any
    ) -> Forest:
        import lightgbm

        booster = lightgbm.train(
            parameters, data, rounds, init_model=start, keep_training_booster=True, **options
        )
        return Forest(booster.model_to_string())
