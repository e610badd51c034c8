"""Copies of known cells that lack what usually gives their value away."""

import re
from dataclasses import replace

import numpy as np

from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.types import LabeledSamples, Samples

_LOSS = 0.5
"""The chance that a copy lacks the most important input, if it is not the one drawn to go."""
_NEARLY_ALL = 0.8
_WORD = re.compile(r"[^\W\d_]{3,}")


def degraded_copies(
    examples: LabeledSamples,
    origins: Ints,
    degraded: Bools,
    importances: Floats,
    rng: np.random.Generator,
) -> Samples:
    """The samples at `origins`. The `degraded` lack some of `examples.inputs` that matter.

    A column is blank in some copies. In the rest it no longer states the answer, states it among
    unknown words or, if it never did, holds a value that no row has.
    """
    samples, count = examples.samples.take(origins), len(origins)
    wider = rng.random(count) * (rng.random(count) < 0.5)
    chances = np.maximum(_LOSS * importances / (importances.max() or 1), wider[:, None])
    hidden = rng.random(chances.shape) < np.where(wider[:, None] > _NEARLY_ALL, 1, chances)
    weights = importances + 1e-6
    hidden[np.arange(count), rng.choice(len(weights), count, p=weights / weights.sum())] = True
    hidden &= degraded[:, None]
    text, numbers = dict(samples.rows.text), dict(samples.rows.numbers)
    retrieved = np.zeros(count, dtype=bool)
    for one, mask in zip(examples.inputs, hidden.T, strict=True):
        if one.origin != "column":
            retrieved |= mask
            continue
        cells = text[one.name] = np.where(mask, "", text[one.name])
        if one.numeric:
            numbers[one.name] = np.where(mask, np.nan, numbers[one.name])
            continue
        for cell in np.flatnonzero(mask & (wider == 0)):
            had = samples.rows.text[one.name][cell]
            answer, other = examples.answers[origins[[cell, cell - 1]]]
            decoy = other if cell % 2 and examples.numbers is not None else ""
            left = misstated(had, answer, decoy) if cell % 3 else _estranged(had, answer)
            cells[cell] = left if left != had else had[::-1].swapcase() + "q"
    evidence = [
        () if lost else found for lost, found in zip(retrieved, samples.evidence, strict=True)
    ]
    return replace(samples, rows=samples.rows.changed(text, numbers), evidence=evidence)


def mentions(value: str) -> re.Pattern[str]:
    """Finds `value` as whole words, or as a whole number."""
    before, after = (r"\d" if end.isdigit() else r"\w" for end in (value[0], value[-1]))
    return re.compile(rf"(?<!{before}){re.escape(value)}(?!{after})", re.IGNORECASE)


def _estranged(text: str, value: str) -> str:
    """`text` with its mentions of `value`, if it has any, among words that no row has."""
    parts = mentions(value).split(text)
    return value.join(_WORD.sub(r"\g<0>q", part) for part in parts) if parts[1:] else text


def misstated(text: str, value: str, decoy: str) -> str:
    """`text` without its mentions of `value`. If it had any, it gets `decoy` among its words."""
    left = mentions(value).sub("", text) if value.lower() in text.lower() else text
    if left == text:
        return text
    words = left.split()
    if decoy and decoy != value:
        words.insert(1 + len(text) % max(len(words), 1), decoy)
    return " ".join(words)
