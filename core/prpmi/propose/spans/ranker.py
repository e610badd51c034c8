"""Boosted trees that share out a cell's probability among its values and "none of these"."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.shared.threads import spread

ROUNDS = 80
RISING = (
    "score",
    "support",
    "trust",
    "precision",
    "cue",
    "cover",
    "likeness",
    "start",
    "end",
    "followers",
)
"""The beginnings of the names of features that can only speak for a value."""
START = -3.0
"""Every value's score before the first tree. "None of these" scores 0."""


@dataclass(frozen=True)
class Ranker:
    """A LightGBM model in its text form, or "" if there was nothing to learn from."""

    trees: str

    @classmethod
    def learn(cls, features: pd.DataFrame, cells: Ints, right: Bools, seed: int) -> "Ranker":
        """Maximise the likelihood of each cell's right value, or of none."""
        import lightgbm

        def slopes(scores: Floats, _: Any) -> tuple[Floats, Floats]:
            chances = _chances(scores, cells)
            return chances - right, chances * (1 - chances)

        if not right.any():
            return cls("")
        options = {
            "objective": slopes,
            "learning_rate": 0.15,
            "num_leaves": 8,
            "min_data_in_leaf": 5,
            "min_sum_hessian_in_leaf": 0.3,
            "lambda_l2": 3.0,
            "max_delta_step": 4.0,
            "feature_fraction": 0.25,
            "max_bin": 31,
            "monotone_constraints": [int(name.startswith(RISING)) for name in features],
            "feature_pre_filter": False,
            "deterministic": True,
            "force_col_wise": True,
            "seed": seed,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(features.to_numpy(np.float32), right)
        return cls(lightgbm.train(options, data, ROUNDS).model_to_string())

    def chances(self, features: pd.DataFrame, cells: Ints) -> Floats:
        """Each value's probability. A cell's add up to less than 1."""
        if not self.trees or not len(cells):
            return np.zeros(len(cells))
        return _chances(self._booster.predict(features.to_numpy(np.float32)), cells)

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)


def cross_fit(
    features: pd.DataFrame, cells: Ints, right: Bools, parts: Ints, seed: int
) -> tuple[Ranker, Floats]:
    """The ranker of all lines, and each line's chance by one that has not seen its part."""

    def learn(lines: Bools) -> Ranker:
        return Ranker.learn(features[lines], cells[lines], right[lines], seed)

    held = [parts == part for part in np.unique(parts)]
    used = [np.ones(len(cells), dtype=bool), *(~lines for lines in held)]
    whole, *others = spread(learn, used, boosts=True)
    chances = np.zeros(len(cells))
    for lines, ranker in zip(held, others, strict=True):
        chances[lines] = ranker.chances(features[lines], cells[lines])
    return whole, chances


def _chances(scores: Floats, cells: Ints) -> Floats:
    odds = np.exp(scores + START)
    return odds / (1 + np.bincount(cells, odds))[cells]
