"""Out-of-fold predictions: each known cell is predicted by a model that has not seen its fold."""

import math
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np

from prpmi.shared.arrays import Bools, Ints
from prpmi.types import (
    N_FOLDS,
    Candidates,
    Citation,
    Estimates,
    FitResult,
    LabeledSamples,
    Prediction,
    Predictor,
    Samples,
    TrainingData,
    concatenate,
)

ENOUGH_ROWS = 500
"""With so many rows held out, scoring a further fold is not worth a further fit."""
ENOUGH_CELLS = 20_000
"""The same for a wide table, whose fits are slow."""
MAX_SCORED = 2_500
"""The out-of-fold cells of one fold that are scored."""


def cross_fit(
    examples: LabeledSamples,
    fit: Callable[[Bools], Predictor],
    whole: Predictor | None = None,
    folds: Ints | None = None,
    **more: Any,
) -> FitResult:
    """`fit` to all examples, unless `whole` is that already, and to all but each of `folds`."""
    folds = np.unique(examples.folds) if folds is None else folds
    predictors = {fold: fit(examples.folds != fold) for fold in folds.tolist()}
    return from_folds(examples, whole or fit(np.ones(len(examples), bool)), predictors, **more)


def from_folds(
    examples: LabeledSamples,
    whole: Predictor,
    predictors: Mapping[int, Predictor],
    most: int | None = None,
    **more: Any,
) -> FitResult:
    """The result of predicting up to `most` cells of each fold with its entry in `predictors`."""
    folds = np.full(len(examples), -1)
    for fold in predictors:
        folds[np.flatnonzero(examples.folds == fold)[:most]] = fold

    def predict(samples: Samples, cells: Ints) -> Prediction:
        return predict_out_of_fold(predictors, samples, folds[cells])

    oof = predict(examples.samples, np.arange(len(examples)))
    return FitResult(examples.name, whole, oof, folds >= 0, predict_copies=predict, **more)


def predict_out_of_fold(
    predictors: Mapping[int, Predictor], samples: Samples, folds: Ints
) -> Prediction:
    """Predict each sample with the predictor of its fold, or not at all if there is none."""
    held = [(np.flatnonzero(folds == fold), one) for fold, one in predictors.items()]
    parts = [(cells, one.predict(samples.take(cells))) for cells, one in held if len(cells)]
    if isinstance(parts[0][1], Candidates):
        return concatenate(cast(list[tuple[Ints, Candidates]], parts))
    means, spreads = np.full((2, len(samples)), np.nan)
    for cells, part in cast(list[tuple[Ints, Estimates]], parts):
        means[cells], spreads[cells] = part.means, np.nan if part.spreads is None else part.spreads
    return Estimates(means, lambda _: Citation(), None if np.isnan(spreads).all() else spreads)


def folds_to_score(data: TrainingData, examples: LabeledSamples) -> Ints:
    """The folds that a slow method scores: all if the column has few cells, or few groups."""
    folds = np.unique(examples.folds)
    few = examples.grouped or len(examples) < min(ENOUGH_ROWS, len(data.rows) / 3)
    return folds if few else folds[: count_folds(data)]


def count_folds(data: TrainingData) -> int:
    """How many folds to hold out in turn, starting with fold 0: fewer as the table grows."""
    wanted = min(ENOUGH_ROWS, ENOUGH_CELLS / len(data.columns))
    return min(N_FOLDS, math.ceil(wanted * N_FOLDS / max(len(data.rows), 1)))
