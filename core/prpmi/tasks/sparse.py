"""Answer a record with few fields from the known rows that match it.

The methods and their confidences are learned on rows as full as the table's. So the emptier a
record is, the less they count beside the matching rows.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from prpmi.pipeline.model import Model
from prpmi.shared.arrays import Bools, Floats
from prpmi.stacking.choices import LIKELY, RANKS, Choices
from prpmi.stacking.uncertainty import COVERAGE
from prpmi.tasks.matching import Key, Matcher, Record
from prpmi.types import Basis, Citation, Samples
from prpmi.values.forms import Form

_FEW_FIELDS = 3
"""With no more, the matching rows answer alone. With more, they and the methods count alike."""
_NEARLY_FULL = 0.7
"""With more than this share of the other fields, the methods answer alone."""
_NEW_FOR_LABEL, _NEW_FOR_NUMBER = 0.1, 0.6
"""They also do if so much of what they rely on is given and new, as a title is."""
_MOST_FIELDS = 8
_MOST_BANDS = 16
_MATCHED = "matching rows", Citation("known rows")


@dataclass(frozen=True)
class SparseRecords:
    """A model, and the rows that it keeps for such records."""

    model: Model
    matcher: Matcher

    def revise(self, samples: Samples, choices: Choices) -> Choices:
        """Pool the methods' `choices` for a single record with those of the matching rows."""
        column, kept, rows = samples.column, self.matcher.rows, samples.rows
        circular = column.transform and column.transform.period
        if column.name not in kept.text or not kept.known(column.name).any() or circular:
            return choices
        given, learned = rows.record(0), self.model.columns[column.name]
        record = {
            name: rows.numbers[name][0] if name in rows.numbers else given[name]
            for name in given
            if name in kept.text
        }
        twins = self.matcher.twins(record) & kept.known(column.name)
        if not twins.any() and len(given) > _NEARLY_FULL * (len(rows.text) - 1):
            return choices
        if learned.scores:  # fewer fields make nothing surer than the surest held-back cell
            surest = learned.scores.confidences.max()
            choices = replace(choices, confidences=choices.confidences.clip(max=surest))
        if not twins.any() and self._is_new(samples, record):
            return choices
        names = sorted(record, key=lambda name: -learned.importances.get(name, 0))[:_MOST_FIELDS]
        share = 0.5 if len(given) > _FEW_FIELDS and not twins.any() else 0.0
        pooled = self._pool(samples, {name: record[name] for name in names}, twins, choices, share)
        is_surer = choices.confidences[0, 0] > max(pooled.confidences[0, 0], LIKELY)
        cited = choices.explain(0)[1] if is_surer else Citation()
        return choices if cited.outside or cited.basis in (Basis.QUOTED, Basis.DERIVED) else pooled

    def _is_new(self, samples: Samples, record: Record) -> bool:
        """Whether the methods rely on something that is given, but that no kept row can match."""
        shares, text = self.model.columns[samples.column.name].importances, samples.rows.text
        given = (n for n in shares if (text[n][0] if n in text else samples.evidence[0]))
        new = (n for n in given if n not in record or not self.matcher.like(Key(n), record).any())
        least = _NEW_FOR_NUMBER if samples.column.form else _NEW_FOR_LABEL
        return sum(shares[name] for name in new) >= least

    def _pool(
        self, samples: Samples, record: Record, twins: Bools, theirs: Choices, share: float
    ) -> Choices:
        """The choices of the matching rows, mixed with a `share` of the methods'."""
        name, form = samples.column.name, samples.column.form
        codes, weights = (
            self.matcher.codes(Key(name)),
            self.matcher.weights(Key(name), record, twins),
        )
        by_code = np.bincount(codes + 1, weights)[1:]
        best = np.argsort(-by_code, kind="stable")[: 2 * RANKS]
        texts = self.matcher.rows.text[name][[(codes == code).argmax() for code in best]]
        chances = defaultdict[str, float](float)
        for text, chance in zip(
            [*(form.canonical(texts) if form else texts), *theirs.values[0]],
            [*(1 - share) * by_code[best], *share * theirs.confidences[0]],
            strict=True,
        ):
            chances[text] += chance
        ranked, bounds = sorted(chances, key=lambda text: -chances[text]), None
        if form:
            estimate = self._estimate(name, record, twins)
            estimate += share * np.nan_to_num(_estimate_of(theirs, form) - estimate)
            if chances[ranked[0]] <= LIKELY:
                [middle] = form.canonical(form.format(estimate[:1]))
                ranked = [middle, *(text for text in ranked if text != middle)]
            ends = form.read(ranked[:1])
            if chances[ranked[0]] < COVERAGE:
                ends = np.append(ends, form.rounded(estimate[1:]))
            bounds = np.array([[ends.min(), ends.max()]])
        values = [*ranked, *[""] * RANKS][:RANKS]
        confidences = np.array([[chances[text] for text in values]])
        return Choices(np.array([values], dtype=object), confidences, lambda _: _MATCHED, bounds)

    def _estimate(self, name: str, record: Record, twins: Bools) -> Floats:
        """The median of the matching rows, and the ends of a 90% interval."""
        numbers = self.matcher.rows.numbers[name]
        target = Key(name, min(round(len(numbers) ** (1 / 3)), _MOST_BANDS))
        bands, weights = self.matcher.codes(target) + 1, self.matcher.weights(target, record, twins)
        # The chances are calibrated for whole bands, and a few rows would span too little.
        spread = np.bincount(bands, weights)[bands] / np.bincount(bands)[bands]
        known, tail = bands > 0, (1 - COVERAGE) / 2

        def quantiles(weights: Floats, *shares: float) -> Floats:
            return np.quantile(
                numbers[known], shares, weights=weights[known], method="inverted_cdf"
            )

        return np.append(quantiles(weights, 0.5), quantiles(spread, tail, 1 - tail))


def _estimate_of(choices: Choices, form: Form) -> Floats:
    return np.append(form.parse(choices.values[:, 0]), cast(Floats, choices.bounds))
