"""One network for all columns, and the search for neighbours that builds on it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from prpmi.methods.features import FeatureSpec, by_importance, target_of
from prpmi.methods.network.mlp import Trainer
from prpmi.methods.network.model import PROBES, Network, NetworkColumn, OnePass
from prpmi.methods.network.neighbours import NEIGHBOURS, Memory, Neighbours
from prpmi.shared.arrays import Floats
from prpmi.shared.threads import one_blas_thread
from prpmi.types import (
    Coverage,
    FitResult,
    LabeledSamples,
    TrainingData,
    each_column,
)
from prpmi.validation.cross_fit import MAX_SCORED, count_folds, folds_to_score, from_folds
from prpmi.values.scale import winsorize

MIN_ROWS = 200
MIN_FEATURES = 3
MAX_CLASSES = 64
MAX_MEMORY = 20_000
TRIAL_CELLS = 800
MIN_GAIN = 0.015
"""Neighbours are kept for a column if they take this share off the network's squared error."""
AMPLE_ROWS = 2_500
"""With so many rows, trees add little to the network."""


def served_columns(data: TrainingData, layout: FeatureSpec) -> list[str]:
    """The columns for which a network pays. It needs some rows, and numbers or categories."""
    features = layout.structured(MAX_CLASSES).sources
    if len(data.rows) < MIN_ROWS or len(features) < MIN_FEATURES:
        return []
    return [
        name
        for name, examples in data.examples.items()
        if name in features
        and data.covered.get(name) is not Coverage.ALL
        and np.array_equal(folds_to_score(data, examples), np.arange(count_folds(data)))
        and target_of(examples, MAX_CLASSES)
    ]


def fit_network(data: TrainingData) -> Iterable[FitResult]:
    """Train the network, and add neighbours for the columns where they improve on it."""
    layout = FeatureSpec.of(data.rows, data.columns).structured(MAX_CLASSES)
    if not (served := served_columns(data, layout)):
        return
    trainer = Trainer(data, layout)
    with one_blas_thread():
        first, last = trainer.train(0)
        later = [next(trainer.train(fold)) for fold in range(1, count_folds(data))]
    *tested, final = (Network(layout, trainer.coding, mlp) for mlp in (first, *later, last))
    memories = [network.remember(trainer.values[:MAX_MEMORY]) for network in tested]

    def learn(name: str) -> list[FitResult]:
        return list(_learn_column(data.examples[name], trainer.values, final, tested, memories))

    yield from each_column(learn, served, "Scoring the network")


def _learn_column(
    examples: LabeledSamples,
    values: Floats,
    final: Network,
    tested: Sequence[Network],
    memories: Sequence[Memory],
) -> Iterable[FitResult]:
    """Score one column with the network and the memory that have not seen each fold."""
    name, rows, layout = examples.samples.column.name, examples.samples.rows, final.layout
    feature = layout.sources.index(name)
    classes = next((c.values for c in layout.categories if c.name == name), None)
    shares = tested[0].importances(values[examples.positions[:PROBES]], feature)
    importances = {
        source: share
        for source, share in zip(layout.sources, shares.tolist(), strict=True)
        if share
    }
    relies_on = by_importance(importances)
    columns = [NetworkColumn(network, feature, classes, relies_on) for network in (*tested, final)]
    result = from_folds(
        examples, columns.pop(), dict(enumerate(columns)), MAX_SCORED, importances=importances
    )
    covers = Coverage.STRUCTURED if len(values) >= AMPLE_ROWS else Coverage.NONE
    yield replace(result, covers=covers, one_pass=OnePass.of(examples, result))

    remembered = examples.positions < MAX_MEMORY
    members = [examples.positions[remembered & (examples.folds != f)] for f in range(len(tested))]
    if min(map(len, members)) <= NEIGHBOURS or not importances:
        return
    whole = Neighbours(
        memories[0], examples.positions[remembered], feature, shares, classes, relies_on
    )
    by_fold = [
        replace(whole, memory=m, members=some) for m, some in zip(memories, members, strict=True)
    ]
    trials = [np.flatnonzero(examples.folds == fold)[:TRIAL_CELLS] for fold in range(len(tested))]
    parts = [rows.view(cells) for cells in trials]
    outputs = np.concatenate([tested[f].predict(part, feature) for f, part in enumerate(parts)])
    votes = np.concatenate([by_fold[f].vote(part)[0] for f, part in enumerate(parts)])
    numbers = examples.numbers
    labels = values[examples.positions, feature] if numbers is None else winsorize(numbers)
    if _gain(outputs, votes, labels[np.concatenate(trials)], bool(classes)) >= MIN_GAIN:
        yield from_folds(
            examples, whole, dict(enumerate(by_fold)), MAX_SCORED, importances=importances
        )


def _gain(outputs: Floats, votes: Floats, labels: Floats, classes: bool) -> float:
    """The share of the network's squared error that the best mix with `votes` takes off."""
    truth = labels[:, None] == np.arange(outputs.shape[1]) if classes else labels[:, None]
    width = truth.shape[1]
    both = ~np.isnan(outputs[:, 0] + votes[:, 0])
    errors = (truth - outputs[:, :width])[both].ravel()
    shifts = (votes - outputs)[both, :width].ravel()
    agreement = float(errors @ shifts)
    return agreement**2 / float((errors @ errors) * (shifts @ shifts)) if agreement > 0 else 0.0
