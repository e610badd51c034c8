"""Numbers that a source states. They are taken as they stand or not at all, never averaged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from prpmi.choose.records import RANKS, Choices
from prpmi.choose.scale import Scale
from prpmi.choose.uncertainty import Uncertainty
from prpmi.choose.values import ValueChooser, learn_value_chooser
from prpmi.profile.forms import Form
from prpmi.propose.records import Candidates, Examples, Learned, Proposal, Questions
from prpmi.shared.arrays import Bools, Floats, Texts

Proposals = Sequence[tuple[str, Proposal]]


@dataclass(frozen=True)
class Fills:
    """One way to fill some cells."""

    values: Floats
    """NaN where it has none."""
    confidences: Floats
    bounds: Floats


@dataclass(frozen=True)
class Stated:
    """Chooses among stated values, and knows how far off they tend to be."""

    chooser: ValueChooser
    uncertainty: Uncertainty
    scale: Scale

    @classmethod
    def fit(
        cls,
        examples: Examples,
        learned: Sequence[Learned],
        usable: Bools,
        scale: Scale,
        seed: int,
    ) -> "Stated | None":
        """Learn from the `usable` examples, if any method states values."""
        sources = [
            replace(one, scored=usable if one.scored is None else usable & one.scored)
            for one in learned
            if isinstance(one.held_back, Candidates)
        ]
        if not sources:
            return None
        chooser, _ = learn_value_chooser(examples, sources, seed)
        proposals = [(one.proposer.method, one.held_back) for one in sources]
        values, signs = _read(chooser.choose(examples.questions, proposals), examples.questions)
        cells, numbers = usable & ~np.isnan(values), cast(Floats, examples.numbers)
        means = scale.standardise(values[cells])
        return cls(chooser, Uncertainty.fit(means, signs[cells], numbers[cells], scale), scale)

    def offer(self, questions: Questions, proposals: Proposals) -> tuple[Choices, Fills]:
        """The stated values by their chance of being exact, and the best of them as a fill."""
        candidates = [(method, one) for method, one in proposals if isinstance(one, Candidates)]
        choices, scale = self.chooser.choose(questions, candidates), self.scale
        values, signs = _read(choices, questions)
        close, widths = self.uncertainty.assess(signs)
        low, high = scale.restore(scale.standardise(values) + widths * np.array([[-1], [1]]))
        bounds = np.column_stack([np.fmin(low, values), np.fmax(high, values)])
        return choices, Fills(values, np.maximum(close, choices.confidences[:, 0]), bounds)


def rank_stated(values: Texts, confidences: Floats, stated: Choices, wins: Bools) -> None:
    """Put the stated values in place of each estimate where the best one `wins`, else after it."""
    for cell in np.flatnonzero(~wins & (stated.values[:, 0] != "")):
        others = np.flatnonzero(stated.values[cell] != values[cell, 0])[: RANKS - 1]
        values[cell, 1 : len(others) + 1] = stated.values[cell, others]
        confidences[cell, 1 : len(others) + 1] = stated.confidences[cell, others]
    values[wins], confidences[wins] = stated.values[wins], stated.confidences[wins]


def _read(choices: Choices, questions: Questions) -> tuple[Floats, Floats]:
    """Each cell's best stated value, and as a sign of doubt its chance of being wrong."""
    values = cast(Form, questions.column.form).parse(choices.values[:, 0])
    return values, np.log(1.01 - choices.confidences[:, :1])
