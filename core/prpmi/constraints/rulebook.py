"""A table's exact rules, applied to its rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, cast

import numpy as np
from scipy.special import erf

from prpmi.constraints.equation import Equation
from prpmi.constraints.search import find_equations
from prpmi.constraints.solving import NO_RULE, System, linked_systems
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.stacking.choices import CVScores
from prpmi.stacking.uncertainty import COVERAGE
from prpmi.types import LabeledSamples
from prpmi.values.column import Column
from prpmi.values.forms import Form
from prpmi.values.scale import CLOSE, Scale, levels_of

_Z = NormalDist().inv_cdf((1 + COVERAGE) / 2)
_LISTED_RULES = 8
_TESTED_ROWS = 1_000
_FEW_LEVELS = 40
EXACT = 0.9
"""A rule is exact for a column if it gives this share of its cells as they are written."""


class Guesses(NamedTuple):
    """The models' estimates for one column's gaps. Each array has an entry for every row."""

    values: Floats
    """NaN where there is no guess."""
    widths: Floats
    """Half of each 90% interval."""
    stated: Bools
    """Whether outside evidence states the value, which then stands unless it breaks a rule."""


class Settled(NamedTuple):
    """The cells of one column that rules derived or adjusted."""

    column: str
    cells: Ints
    texts: Texts
    values: Floats
    rules: list[Equation | None]
    """The rule that each value follows from. None for a guess that others follow from."""
    widths: Floats
    """Half of the 90% interval that the rules give it."""
    confidences: Floats
    """The chance that each is right, if the cells that it follows from are."""


@dataclass(frozen=True)
class Rulebook:
    """The exact rules, with what it takes to write and to score their columns."""

    equations: tuple[Equation, ...]
    forms: dict[str, Form]
    scales: dict[str, Scale]
    exact: dict[tuple[str, str], float] | None = None
    """By rule and column: the share of known cells that it gives as written. None in format 1."""
    levels: dict[str, Floats] = field(default_factory=dict)
    """The values of each column that has only a few."""

    @classmethod
    def learn(cls, rows: Rows, columns: Mapping[str, Column]) -> "Rulebook":
        equations = find_equations(rows, columns)
        names = {name for equation in equations for name in equation.columns}
        forms = {name: c.form for name, c in columns.items() if name in names and c.form}
        scales = {n: Scale.of(rows.numbers[n][rows.known(n)], f.step) for n, f in forms.items()}
        book, exact = cls(equations, forms, scales), {}
        sample = rows.take(np.arange(min(len(rows), _TESTED_ROWS))) if equations else rows
        for rule in equations:
            alone = cls((rule,), {name: forms[name] for name in rule.columns}, scales)
            for name in rule.columns:
                known = sample.known(name)
                for found in alone.derive(sample.hide({name: known}), {name: known}):
                    right = _same(found.values, sample.numbers[name][found.cells], forms[name])
                    exact[str(rule), name] = float((right.sum() + 0.5) / (len(right) + 1))
        levels = {name: levels_of(rows.numbers[name][rows.known(name)]) for name in forms}
        few = {n: one for n, one in levels.items() if one is not None and len(one) <= _FEW_LEVELS}
        return replace(book, exact=exact, levels=few)

    def findings(self, gappy: Collection[str]) -> list[str]:
        """A line for each rule that bears on one of the `gappy` columns."""
        lines = [
            f"{'Exact rule' if self._gives(one, one.columns[0]) else 'Rule, to within rounding'}, "
            f"true in {one.held:,} of {one.tested:,} rows tested: {one}."
            for one in self.equations
            if any(name in gappy for name in one.columns)
        ]
        if len(lines) > _LISTED_RULES + 1:
            lines[_LISTED_RULES:] = [f"{len(lines) - _LISTED_RULES} more exact rules hold too."]
        return lines

    def settles(self, name: str) -> bool:
        """Whether a rule is exact for this column, so that no method need be asked."""
        return any(self._gives(rule, name) for rule in self.equations)

    def _gives(self, rule: Equation, name: str) -> bool:
        return self.exact is None or self.exact.get((str(rule), name), 0) >= EXACT

    def derive(self, rows: Rows, wanted: Mapping[str, Bools]) -> Iterator[Settled]:
        """The `wanted` cells that follow from known ones."""
        for system in self._systems:
            if not wanted.keys().isdisjoint(system.forms):
                none = np.zeros(len(rows), dtype=bool)
                asked = np.column_stack([wanted.get(name, none) for name in system.forms])
                values, rules = system.derive(_numbers(rows, system), asked)
                widths = system.slack(values, np.zeros(values.shape))
                yield from self._settled(system, rules != NO_RULE, values, rules, widths)

    def reconcile(self, rows: Rows, guesses: Mapping[str, Guesses]) -> Iterator[Settled]:
        """Values for the guessed cells that obey the rules, in rows that have several of them."""
        none = Guesses(np.full(len(rows), np.nan), np.zeros(len(rows)), np.zeros(len(rows), bool))
        for system in self._systems:
            if guesses.keys().isdisjoint(system.forms):
                continue
            parts = zip(*(guesses.get(name, none) for name in system.forms), strict=True)
            guessed, widths, stated = map(np.column_stack, parts)
            known = _numbers(rows, system)
            firm = np.where(stated, guessed, known)
            firm = np.where(system.broken(firm, stated)[:, None], known, firm)
            values, rules = system.reconcile(firm, guessed, widths)
            if self.exact is not None and (odd := system.wrongly_signed(values)).any():
                values[odd], rules[odd] = system.down_to_zero().reconcile(
                    firm[odd], guessed[odd], widths[odd]
                )
            widths = system.slack(values, widths)
            yield from self._settled(system, ~np.isnan(guessed + values), values, rules, widths)

    @cached_property
    def _systems(self) -> list[System]:
        return list(linked_systems(self.equations, self.forms, self.levels))

    def _settled(
        self, system: System, marked: Bools, values: Floats, rules: Ints, widths: Floats
    ) -> Iterator[Settled]:
        for place, (name, form) in enumerate(system.forms.items()):
            if not len(cells := np.flatnonzero(marked[:, place])):
                continue
            numbers, reach, scale = values[cells, place], widths[cells, place], self.scales[name]
            used = [None if n == NO_RULE else system.equations[n] for n in rules[cells, place]]
            reliability = np.array([(rule or system.equations[-1]).reliability for rule in used])
            near = max(CLOSE * scale.deviation, scale.step / 2) / (reach + 1e-300)
            probs = reliability * erf(np.minimum(near, 1e3) * _Z / 2**0.5)
            if self.exact is not None:
                probs = np.array([self.exact.get((str(rule), name), 0.0) for rule in used])
            texts = np.array([form.notation.write(v, None) for v in numbers.tolist()], dtype=object)
            yield Settled(name, cells, texts, numbers, used, reach, probs)


def _numbers(rows: Rows, system: System) -> Floats:
    return np.column_stack([rows.numbers[name] for name in system.forms])


@dataclass(frozen=True)
class RuleScores:
    """How the rules do on a numeric column's examples."""

    settled: Bools
    scores: CVScores | None
    importances: dict[str, float]

    @classmethod
    def of(cls, book: Rulebook, examples: LabeledSamples) -> "RuleScores":
        """Derive the examples whose rows allow it."""
        name, rows = examples.samples.column.name, examples.samples.rows
        settled = np.zeros(len(examples), dtype=bool)
        found = next(book.derive(rows, {name: ~settled & book.settles(name)}), None)
        if found is None:
            return cls(settled, None, {})
        settled[found.cells] = True
        errors = found.values - cast(Floats, examples.numbers)[found.cells]
        right = _same(errors, 0 * errors, book.forms[name])
        widths = np.where(found.widths > book.forms[name].step * 0.51, found.widths, 0)
        scores = CVScores(found.confidences, right, errors, found.values, widths)
        used = Counter(n for rule in found.rules if rule for n in rule.columns if n != name)
        return cls(settled, scores, {other: count / used.total() for other, count in used.items()})

    def beside(self, others: CVScores) -> CVScores:
        """These scores joined in their true proportion to `others`, of some unsettled examples."""
        ours, unsettled = self.scores, int((~self.settled).sum())
        if ours is None:
            return others
        count = round(len(ours) * len(others) / unsettled) if len(others) else len(ours)
        ours = ours.where(np.arange(min(count, len(ours))))
        if not len(others):
            return ours
        return CVScores(*map(np.append, vars(others).values(), vars(ours).values()))


def _same(values: Floats, others: Floats, form: Form) -> Bools:
    return np.isclose(values, others, rtol=1e-12, atol=1e-6 * form.step)
