"""Pose a column of a small table as examples and questions, as the pipeline does."""

import numpy as np

from prpmi.plugins.runtime import Runtime
from prpmi.profile.schema import infer_schema
from prpmi.propose.records import FOLDS, Examples, Lesson, Questions
from prpmi.settings import Settings


def pose(table, target, evidence=None):
    """A lesson on the known cells of `target`, and the questions for its empty ones."""
    cells = {name: np.array(values, dtype=object) for name, values in table.items()}
    schema = infer_schema(cells, Settings())
    rows, _ = schema.parse(cells)
    everywhere = np.ones(len(rows), bool)
    questions = Questions(
        schema.columns[target], rows.hide({target: everywhere}), evidence or [()] * len(rows)
    )
    known, gaps = np.flatnonzero(rows.known(target)), np.flatnonzero(~rows.known(target))
    folds = np.arange(len(rows)) % FOLDS
    numbers = rows.numbers[target][known] if target in rows.numbers else None
    examples = Examples(
        questions.take(known),
        known,
        rows.text[target][known],
        numbers,
        folds[known],
        everywhere[known],
    )
    lesson = Lesson(rows, folds, schema.columns, {target: examples}, Settings(), Runtime())
    return lesson, questions.take(gaps)


def invented_words(count, seed=0):
    """Distinct pronounceable words."""
    rng = np.random.default_rng(seed)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstz" for vowel in "aeiou"]
    words = dict.fromkeys("".join(rng.choice(syllables, 3)).title() for _ in range(2 * count))
    return list(words)[:count]
