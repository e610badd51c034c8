"""Split a column of a small table into training data and samples, as the pipeline does."""

import numpy as np

from prpmi.plugins.registry import Runtime
from prpmi.profile.schema import infer_schema
from prpmi.settings import Settings
from prpmi.types import N_FOLDS, LabeledSamples, Samples, TrainingData


def training_data(table, target, evidence=None):
    """The known cells of `target` as training data, and the samples for its empty ones."""
    cells = {name: np.array(values, dtype=object) for name, values in table.items()}
    schema = infer_schema(cells, Settings())
    rows, _ = schema.parse(cells)
    everywhere = np.ones(len(rows), bool)
    samples = Samples(
        schema.columns[target], rows.hide({target: everywhere}), evidence or [()] * len(rows)
    )
    known, gaps = np.flatnonzero(rows.known(target)), np.flatnonzero(~rows.known(target))
    folds = np.arange(len(rows)) % N_FOLDS
    examples = LabeledSamples.of(samples.take(known), rows, known, folds[known])
    data = TrainingData(rows, folds, schema.columns, {target: examples}, Settings(), Runtime())
    return data, samples.take(gaps)


def invented_words(count, seed=0):
    """Distinct pronounceable words."""
    rng = np.random.default_rng(seed)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstz" for vowel in "aeiou"]
    words = dict.fromkeys("".join(rng.choice(syllables, 3)).title() for _ in range(2 * count))
    return list(words)[:count]
