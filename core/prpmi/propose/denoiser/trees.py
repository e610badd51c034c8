"""Gradient-boosted trees for each column, trained on the rows and on masked copies of them."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from prpmi.profile.rows import Rows
from prpmi.propose.denoiser.boosting import EXTRA_ROUNDS, MIN_SPREAD_ROWS, Boosting, Forest
from prpmi.propose.denoiser.copies import Masker, copies_of, held_folds
from prpmi.propose.denoiser.features import Layout
from prpmi.propose.denoiser.network import served_columns
from prpmi.propose.denoiser.proposals import proposal, ranked
from prpmi.propose.denoiser.targets import Target, target_of
from prpmi.propose.records import Examples, Learned, Lesson, Proposal, Questions, each_column
from prpmi.shared.arrays import Bools, Floats, Ints

MAX_CLASSES = 30
MAX_COPIES = 3
COPIED_CELLS = 60_000
"""By default, masked copies top up a table that has gaps everywhere to about so many cells."""
FEW_GAPS = 0.02
BRIEF_ROWS = 2_500
BRIEF_CLASSES = 8
NEEDED_SHARE = 0.8


@dataclass(frozen=True)
class Trees:
    """The trees of one column."""

    method: ClassVar[str] = "trees"

    layout: Layout
    fields: Layout
    target: Target
    forest: Forest
    spreads: Forest | None
    relies_on: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    """A row that has none of these gets no number, since no spread would tell how poor it is."""

    def propose(self, questions: Questions) -> Proposal:
        """Estimates of a number, or the likeliest classes."""
        return self.offer(
            self.predict(_encode(self.layout, self.fields, questions)), questions.rows
        )

    def offer(self, outputs: Floats, rows: Rows) -> Proposal:
        """The proposal for the `outputs` of some rows."""
        if self.needs:
            outputs[~np.any([rows.known(name) for name in self.needs], axis=0)] = np.nan
        return proposal(outputs, self.target.values, rows, self.relies_on)

    def predict(self, features: Floats) -> Floats:
        """The outputs that `proposal` takes."""
        outputs = self.forest.predict(features)
        if self.target.classes is None:
            outputs = outputs * self.target.scale + self.target.centre
            if self.spreads:
                outputs = np.hstack([outputs, self.spreads.predict(features)])
        elif outputs.shape[1] == 1:
            outputs = np.hstack([1 - outputs, outputs])
        outputs[np.isnan(features).all(axis=1)] = np.nan
        return outputs


def learn_trees(lesson: Lesson) -> Iterable[Learned]:
    """Fit trees to each number column, and to each category with few enough classes."""
    if not lesson.examples:
        return ()
    layout, masker = Layout.of(lesson.rows, lesson.columns), Masker.of(lesson)
    copies, seconded = _draw_copies(lesson, masker), _left_to_network(lesson, layout)
    growers = {
        name: grower
        for name in lesson.examples
        if (grower := _Grower.of(lesson, name, layout.without(name), name in seconded))
    }

    def learn(name: str) -> list[Learned]:
        return [growers[name].learn(masker, copies)]

    return each_column(learn, list(growers), "Growing trees", boosts=True)


def _left_to_network(lesson: Lesson, layout: Layout) -> list[str]:
    """The columns where the network will do most of the work, as it does given many rows."""
    if lesson.settings.preset == "default" and len(lesson.rows) >= BRIEF_ROWS:
        return served_columns(lesson, layout)
    return []


@dataclass(frozen=True)
class _Grower:
    """Fits the trees of one column."""

    lesson: Lesson
    examples: Examples
    layout: Layout
    fields: Layout
    target: Target
    brief: bool

    @classmethod
    def of(cls, lesson: Lesson, name: str, others: Layout, seconded: bool) -> "_Grower | None":
        """A grower, unless trees cannot serve the column or add to the network."""
        examples = lesson.examples[name]
        target = target_of(examples, MAX_CLASSES)
        if target is None or len(np.unique(examples.folds)) < 2:
            return None
        fields = Layout.of_fields(examples.questions.evidence)
        structured = others.numbers or others.categories or fields.sources
        if not structured and not (others.texts and target.classes is None):
            return None
        brief = seconded and not others.texts and not fields.sources
        if brief and target.count(examples) > BRIEF_CLASSES:
            return None
        return cls(lesson, examples, others, fields, target, brief)

    def learn(self, masker: Masker, copies: tuple[Ints, Bools]) -> Learned:
        examples = self.examples
        boosting, folds = self._training_set(masker, copies)
        original = np.arange(len(folds)) < len(examples)
        held = held_folds(self.lesson, examples)
        first = boosting.grow_until_no_gain(folds != held[0], original & (folds == held[0]))
        rounds = first.booster.current_iteration()

        outputs = None
        for fold in held:
            train, cells = folds != fold, np.flatnonzero(examples.folds == fold)
            forest = first if fold == held[0] else boosting.grow(train, rounds)
            spreads = boosting.grow_spreads(forest, train)
            trees = Trees(self.layout, self.fields, self.target, forest, spreads)
            part = trees.predict(boosting.features[cells])
            if outputs is None:
                outputs = np.full((len(examples), part.shape[1]), np.nan)
            outputs[cells] = part
        assert outputs is not None

        if self.brief:
            forest = first
        elif len(held) == 1:
            forest = boosting.grow_on_all(math.ceil(rounds * EXTRA_ROUNDS), start=first)
        else:
            forest = boosting.grow_on_all(rounds)
        reliance = self._reliance(forest)
        trees = replace(
            trees, forest=forest, relies_on=ranked(reliance), needs=self._needs(reliance)
        )
        held_back = trees.offer(outputs, examples.questions.rows)
        name = examples.questions.column.name
        return Learned(name, trees, held_back, np.isin(examples.folds, held), reliance)

    def _training_set(self, masker: Masker, copies: tuple[Ints, Bools]) -> tuple[Boosting, Ints]:
        """The examples, then their masked copies, and the fold of each."""
        examples, settings = self.examples, self.lesson.settings
        origins, hidden = copies_of(examples, masker, copies, self.layout.sources)
        features = _encode(self.layout, self.fields, examples.questions)[origins]
        width = hidden.shape[1]
        features[:, :width][hidden] = np.nan
        boosting = Boosting(
            features,
            self.target.encode(examples)[origins],
            [*self.layout.categorical, *(width + i for i in self.fields.categorical)],
            self.target.count(examples),
            len(examples),
            settings.denoiser.effort,
            settings.seed,
            self.brief,
        )
        return boosting, examples.folds[origins]

    def _needs(self, reliance: dict[str, float]) -> tuple[str, ...]:
        if self.target.classes or self.fields.sources or len(self.examples) >= MIN_SPREAD_ROWS:
            return ()
        names = ranked(reliance)
        return names[: 1 + np.searchsorted(np.cumsum([reliance[n] for n in names]), NEEDED_SHARE)]

    def _reliance(self, forest: Forest) -> dict[str, float]:
        gains = forest.booster.feature_importance("gain")
        shares: Counter[str] = Counter()
        for name, gain in zip(self.layout.sources + self.fields.sources, gains, strict=True):
            if gain > 0:
                shares[name] += gain / gains.sum()
        return {name: float(share) for name, share in shares.items()}


def _draw_copies(lesson: Lesson, masker: Masker) -> tuple[Ints, Bools]:
    """Masked copies for all columns. A table's own gaps teach the same, so it then needs fewer."""
    rng = np.random.default_rng(lesson.settings.seed)
    if copies := lesson.settings.denoiser.copies:
        return masker.draw(copies, rng)
    rows, hidden = masker.draw(MAX_COPIES, rng)
    count = max(COPIED_CELLS // len(masker.columns) - len(lesson.rows), 0)
    if masker.known.mean(axis=0).max() > 1 - FEW_GAPS:
        count = max(count, len(lesson.rows) // 2)
    return rows[:count], hidden[:count]


def _encode(layout: Layout, fields: Layout, questions: Questions) -> Floats:
    return np.hstack([layout.encode(questions.rows), fields.encode_fields(questions.evidence)])
