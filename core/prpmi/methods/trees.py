"""Gradient-boosted trees for each column, trained on the rows and on masked copies of them."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from prpmi.methods.boosting import EXTRA_ROUNDS, Boosting, Forest
from prpmi.methods.features import (
    Classes,
    FeatureSpec,
    Target,
    as_prediction,
    by_importance,
    target_of,
)
from prpmi.profile.sample import repeat_numbers
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.types import (
    Coverage,
    FitResult,
    LabeledSamples,
    Prediction,
    Samples,
    TrainingData,
    each_column,
)
from prpmi.validation.cross_fit import MAX_SCORED, folds_to_score, from_folds
from prpmi.validation.masking import Masker, copies_of

MAX_CLASSES = 30
MAX_COPIES = 3
COPIED_CELLS = 60_000
"""By default, masked copies top up a table that has gaps everywhere to about so many cells."""
FEW_GAPS = 0.02
BRIEF_CLASSES = 8
FIELD_DROPOUT = 0.5
SPIKE = 0.1
"""A number that this share of the cells holds gets trees that tell where it stands."""
MANY_COLUMNS, KEPT_COLUMNS = 40, 32
"""Of many columns, the trees read only those that a trial on a few rows relies on most."""
FEWEST_TRIAL_ROWS, TRIAL_ROWS = 500, 3_000
AMPLE_ROWS = 20_000
"""With so many known cells, trees that stopped early gain nothing from the held-out fold."""


@dataclass(frozen=True)
class Trees:
    """The trees of one column."""

    method: ClassVar[str] = "trees"

    layout: FeatureSpec
    fields: FeatureSpec
    target: Target
    forest: Forest
    spreads: Forest | None
    relies_on: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    """In format 1: a row that has none of these gets no number."""

    def predict(self, samples: Samples) -> Prediction:
        """Estimates of a number, or the likeliest classes."""
        outputs, rows = self.outputs(_encode(self.layout, self.fields, samples)), samples.rows
        if self.needs:
            outputs[~np.any([rows.known(name) for name in self.needs], axis=0)] = np.nan
        return as_prediction(outputs, self.target.values, rows, self.relies_on)

    def outputs(self, features: Floats) -> Floats:
        """The outputs that `as_prediction` takes."""
        outputs = self.forest.predict(features)
        if self.target.classes is None:
            outputs = outputs * self.target.scale + self.target.centre
            if self.spreads:
                outputs = np.hstack([outputs, self.spreads.predict(features)])
        elif outputs.shape[1] == 1:
            outputs = np.hstack([1 - outputs, outputs])
        outputs[np.isnan(features).all(axis=1)] = np.nan
        return outputs


def fit_trees(data: TrainingData) -> Iterable[FitResult]:
    """Fit trees to each number column, and to each category with few enough classes."""
    if not data.examples:
        return ()
    layout, masker = FeatureSpec.of(data.rows, data.columns), Masker.of(data)
    copies = _draw_copies(data, masker)
    fitters = {
        name: fitter for name in data.examples if (fitter := _TreeFitter.of(data, name, layout))
    }

    def learn(name: str) -> list[FitResult]:
        fitter = fitters[name]
        spike = _spike(fitter.examples)
        also = [replace(fitter, target=spike, brief=True)] if spike else []
        return [one.screen().learn(masker, copies) for one in (fitter, *also)]

    return each_column(learn, list(fitters), "Growing trees", boosts=True)


@dataclass(frozen=True)
class _TreeFitter:
    """Fits the trees of one column."""

    data: TrainingData
    examples: LabeledSamples
    layout: FeatureSpec
    fields: FeatureSpec
    target: Target
    brief: bool
    screened: bool = False

    @classmethod
    def of(cls, data: TrainingData, name: str, layout: FeatureSpec) -> "_TreeFitter | None":
        """A fitter, unless trees cannot serve the column or add to an earlier method."""
        examples, others, covered = (
            data.examples[name],
            layout.without(name),
            data.covered.get(name),
        )
        target = target_of(examples, MAX_CLASSES)
        if target is None or covered is Coverage.ALL or not examples.can_cross_fit:
            return None
        fields = FeatureSpec.of_fields(examples.samples.evidence)
        structured = others.numbers or others.categories or fields.sources
        if not structured and not (others.texts and target.classes is None):
            return None
        brief = covered is Coverage.STRUCTURED and not others.texts and not fields.sources
        if brief and target.count(examples) > BRIEF_CLASSES:
            return None
        return cls(data, examples, others, fields, target, brief)

    def screen(self) -> "_TreeFitter":
        """A fitter that reads the best of many columns, chosen on rows that are never scored."""
        examples, held = self.examples, folds_to_score(self.data, self.examples)
        cells, names = np.flatnonzero(~np.isin(examples.folds, held)), set(self.layout.sources)
        if len(names) <= MANY_COLUMNS or len(cells) < FEWEST_TRIAL_ROWS:
            return self
        # The values take turns, so that a rare one has a say.
        turns = repeat_numbers(self.target.encode(examples)[cells])
        cells = cells[np.argsort(turns, kind="stable")[:TRIAL_ROWS]]
        features = _encode(self.layout, self.fields, examples.samples.take(cells))
        importances = self._importances(self._boosting(features, cells).grow_trial())
        layout = self.layout.only(
            [n for n in by_importance(importances) if n in names][:KEPT_COLUMNS]
        )
        return replace(self, layout=layout, screened=True) if layout.sources else self

    def learn(self, masker: Masker, copies: tuple[Ints, Bools]) -> FitResult:
        examples = self.examples
        boosting, folds = self._training_set(masker, copies)
        original = np.arange(len(folds)) < len(examples)
        held = folds_to_score(self.data, examples)
        first = boosting.grow_until_no_gain(folds != held[0], original & (folds == held[0]))
        rounds = first.booster.current_iteration()

        by_fold = {}
        for fold in held.tolist():
            forest = first if fold == held[0] else boosting.grow(folds != fold, rounds)
            spreads = boosting.grow_spreads(forest, folds != fold)
            by_fold[fold] = Trees(self.layout, self.fields, self.target, forest, spreads)
        saturated = len(held) == 1 and len(examples) >= AMPLE_ROWS and rounds < boosting.max_rounds
        if self.brief or saturated:
            forest = first
        elif len(held) == 1:
            forest = boosting.grow_on_all(math.ceil(rounds * EXTRA_ROUNDS), start=first)
        else:
            forest = boosting.grow_on_all(rounds)
        importances = self._importances(forest)
        whole = replace(by_fold[held[-1]], forest=forest, relies_on=by_importance(importances))
        return from_folds(examples, whole, by_fold, MAX_SCORED, importances=importances)

    def _training_set(self, masker: Masker, copies: tuple[Ints, Bools]) -> tuple[Boosting, Ints]:
        """The examples, then their masked copies, and the fold of each."""
        examples, settings = self.examples, self.data.settings
        origins, hidden = copies_of(examples, masker, copies, self.layout.sources)
        features = _encode(self.layout, self.fields, examples.samples)[origins]
        width = hidden.shape[1]
        features[:, :width][hidden] = np.nan
        dropped = np.random.default_rng(settings.seed).random(len(origins)) < FIELD_DROPOUT
        features[dropped & (np.arange(len(origins)) >= len(examples)), width:] = np.nan
        return self._boosting(features, origins), examples.folds[origins]

    def _boosting(self, features: Floats, cells: Ints) -> Boosting:
        """Training rows with these `features`, each of which stands for one of the examples."""
        width, settings = len(self.layout.sources), self.data.settings
        return Boosting(
            features,
            self.target.encode(self.examples)[cells],
            [*self.layout.categorical, *(width + i for i in self.fields.categorical)],
            self.target.count(self.examples),
            min(len(cells), len(self.examples)),
            settings.denoiser.effort,
            settings.seed,
            self.brief,
            self.screened,
        )

    def _importances(self, forest: Forest) -> dict[str, float]:
        gains = forest.booster.feature_importance("gain")
        shares: Counter[str] = Counter()
        for name, gain in zip(self.layout.sources + self.fields.sources, gains, strict=True):
            if gain > 0:
                shares[name] += gain / gains.sum()
        return {name: float(share) for name, share in shares.items()}


def _spike(examples: LabeledSamples) -> Target | None:
    """The value that many cells of a number column share, such as zero, as a class."""
    if examples.numbers is None:
        return None
    counts = Counter(examples.answers).most_common()
    if len(counts) > 2 and counts[0][1] >= max(SPIKE * len(examples), 3 * counts[1][1]):
        return Target(Classes(examples.name, (counts[0][0],)))
    return None


def _draw_copies(data: TrainingData, masker: Masker) -> tuple[Ints, Bools]:
    """Masked copies for all columns. A table's own gaps teach the same, so it then needs fewer."""
    rng = np.random.default_rng(data.settings.seed)
    if copies := data.settings.denoiser.copies:
        return masker.draw(copies, rng)
    rows, hidden = masker.draw(MAX_COPIES, rng)
    count = max(COPIED_CELLS // len(masker.columns) - len(data.rows), 0)
    if masker.known.mean(axis=0).max() > 1 - FEW_GAPS:
        count = max(count, len(data.rows) // 2)
    return rows[:count], hidden[:count]


def _encode(layout: FeatureSpec, fields: FeatureSpec, samples: Samples) -> Floats:
    return np.hstack([layout.encode(samples.rows), fields.encode_fields(samples.evidence)])
