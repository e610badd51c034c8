"""Stack a cell that is unlike the known ones with a stacker of its own.

Where every known row had a join, a span or a key, the usual stacker has never seen a row without.
So copies of known cells are made to lack those, and a second stacker learns from the copies.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.stacking.choices import Choices, CVScores, Stacker, merge_choices
from prpmi.types import (
    Candidates,
    FitResult,
    Input,
    LabeledSamples,
    Prediction,
    Predictions,
    Samples,
)
from prpmi.validation.copies import degraded_copies
from prpmi.values.distinct import factorize
from prpmi.values.text import words

COPIES = 240
_FEWEST_CELLS = 20
_SAMPLED_CELLS = 1_000
_MANY_SCORED = 300
_ENOUGH_UNLIKE = 25
"""With so many known cells that lack as much, the usual stacker does better than copies teach."""
_UNSURE = 0.1
_READ_ROWS, _READ, _WORDS = 10_000, 200, 10_000
"""The most rows, characters of a cell and distinct words that `Familiar` takes in."""
_LEAST_LACK = 0.25
_BLANKS = 0.25
"""The weight of the share of blank inputs, beside that of the inputs that matter."""

Fit = Callable[[LabeledSamples, Sequence[FitResult]], tuple[Stacker, CVScores]]


@dataclass(frozen=True)
class Familiar:
    """The words that a text input holds in the known rows."""

    words: tuple[str, ...]
    usual: int
    """How many of them nearly every row shares with another."""

    @classmethod
    def of(cls, texts: Texts) -> "tuple[Familiar, Familiar] | None":
        """One for new rows, and one for the known rows, which leaves out a row's own words."""
        rows = [set(words(text[:_READ])) for text in texts[:_READ_ROWS] if text]
        counts = dict(Counter(word for row in rows for word in sorted(row)).most_common(_WORDS))
        shared = [sum(counts.get(word, 0) > 1 for word in row) for row in rows]
        usual = int(np.quantile(shared or [0], _UNSURE))
        repeated = tuple(word for word, count in counts.items() if count > 1)
        return (cls(tuple(counts), usual), cls(repeated, usual)) if usual else None

    def lack(self, texts: Texts) -> Floats:
        """From 0 to 1: how far each text falls short of the usual number of known words."""
        distinct, positions = factorize(texts)
        found = [len(self._known.intersection(words(text[:_READ]))) for text in distinct]
        return (1 - np.array(found) / self.usual).clip(0)[positions]

    @cached_property
    def _known(self) -> set[str]:
        return set(self.words)


@dataclass(frozen=True)
class GatedStacker:
    """Two stackers over the same methods, and the measure that routes a cell to one."""

    usual: Stacker
    unlike: Stacker
    inputs: tuple[Input, ...]
    importances: Floats
    """(methods, inputs)."""
    tops: Floats
    """What each method's highest probability reaches in nearly all cells. NaN for an estimate."""
    familiar: dict[str, Familiar]
    """For the text columns that matter: a new payee tells no more than a blank one."""
    threshold: float = _LEAST_LACK

    @property
    def shares(self) -> tuple[float, ...]:
        return self.usual.shares

    def choose(self, samples: Samples, predictions: Predictions) -> Choices:
        """Choose for each sample, given each method's name and prediction."""
        choices = self.usual.choose(samples, predictions)
        if not len(cells := np.flatnonzero(self.is_unlike(samples, predictions))):
            return choices
        some = [(name, one.of_cells(cells)) for name, one in predictions]
        others = self.unlike.choose(samples.take(cells), some)
        return merge_choices([(np.arange(len(samples)), choices), (cells, others)])

    def is_unlike(self, samples: Samples, predictions: Predictions) -> Bools:
        return self.lack(samples, predictions) > self.threshold

    def lack(self, samples: Samples, predictions: Predictions) -> Floats:
        """From 0 to 1: how much each sample lacks of the inputs and answers that usually decide."""
        blank = np.array([one.texts(samples) == "" for one in self.inputs], dtype=float)
        strange = [
            self.familiar[one.name].lack(one.texts(samples)) if one.name in self.familiar else lacks
            for one, lacks in zip(self.inputs, blank, strict=True)
        ]
        tops = np.array([_tops(one, len(samples)) for _, one in predictions])
        with np.errstate(all="ignore"):
            silence = np.where(
                np.isnan(self.tops)[:, None], 1 - tops, 1 - tops / self.tops[:, None]
            )
        lacks = np.fmax(self.importances @ np.array(strange), silence).clip(0, 1)
        weights = np.array(self.shares) / (sum(self.shares) or 1)
        return ((1 - _BLANKS) * weights @ lacks + _BLANKS * blank.mean(axis=0)).round(3)


def usual(stacker: Stacker) -> Stacker:
    """The stacker of the cells that are like the known ones."""
    return stacker.usual if isinstance(stacker, GatedStacker) else stacker


def gated(
    stacker: Stacker, examples: LabeledSamples, results: Sequence[FitResult], fit: Fit, seed: int
) -> Stacker:
    """`stacker` with another for unlike cells beside it, if there is enough to `fit` one to."""
    masks = [examples.asked if r.scored is None else examples.asked & r.scored for r in results]
    # A costly method that scored few cells must not leave the others only those to learn from.
    many = min(_MANY_SCORED, examples.asked.sum() / 2)
    late = [
        isinstance(r.oof, Candidates) and mask.sum() < many
        for r, mask in zip(results, masks, strict=True)
    ]
    scored = np.all([examples.asked, *compress(masks, np.logical_not(late))], axis=0)
    cells, inputs = np.flatnonzero(scored)[:_SAMPLED_CELLS], tuple(examples.inputs)
    if len(cells) < _FEWEST_CELLS / 2 or not (inputs and results):
        return stacker
    real = [("", one.oof.of_cells(cells)) for one in results]
    importances = np.array([[one.importances.get(i.name, 0.0) for i in inputs] for one in results])
    tops = [
        np.quantile(_tops(one, len(cells)), _UNSURE) if isinstance(one, Candidates) else np.nan
        for _, one in real
    ]
    weights = np.array(stacker.shares) @ importances
    familiar = {
        one.name: known
        for one, weight in zip(inputs, weights, strict=True)
        if weight >= _LEAST_LACK and one.origin == "column" and not one.numeric
        if (known := Familiar.of(one.texts(examples.samples)))
    }
    usual_tops = np.where(late, 0, np.array(tops))
    for_new, for_known = ({name: two[at] for name, two in familiar.items()} for at in (0, 1))
    gate = GatedStacker(stacker, stacker, inputs, importances, usual_tops, for_known)
    lacks = gate.lack(examples.samples.take(cells), real)
    rare = min(_ENOUGH_UNLIKE / scored.sum(), 1)
    gate = replace(
        gate, threshold=float(max(np.median(lacks) + _LEAST_LACK, np.quantile(lacks, 1 - rare)))
    )

    natural = cells[lacks > gate.threshold]
    origins = np.append(natural, np.resize(cells, COPIES))
    degraded = np.arange(len(origins)) >= len(natural)
    copies = degraded_copies(examples, origins, degraded, weights, np.random.default_rng(seed))
    predicted = [_of_copies(one, copies, origins) for one in results]
    kept = np.flatnonzero(gate.is_unlike(copies, [("", one) for one in predicted]))
    if len(kept) < _FEWEST_CELLS:
        return stacker
    unlike = examples.copied(copies.take(kept), origins[kept])
    parts = [
        replace(r, oof=one.of_cells(kept), scored=mask[origins[kept]])
        for r, one, mask in zip(results, predicted, masks, strict=True)
    ]
    return replace(gate, unlike=fit(unlike, parts)[0], familiar=for_new)


def _of_copies(result: FitResult, copies: Samples, origins: Ints) -> Prediction:
    if result.predict_copies is None:
        return result.oof.of_cells(origins)
    return result.predict_copies(copies, origins)


def _tops(prediction: Prediction, count: int) -> Floats:
    """Each cell's highest probability or, for an estimate, whether it has one."""
    if not isinstance(prediction, Candidates):
        return np.isfinite(prediction.means).astype(float)
    tops = np.zeros(count)
    np.maximum.at(tops, prediction.cells, prediction.probabilities)
    return tops
