"""Which columns a program may read, and the numbers and dates that they hold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log2

import numpy as np
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cpdist

from prpmi.methods.programs.language import LONGEST, Row, Term, Values, evaluated
from prpmi.methods.programs.moments import moments_in
from prpmi.methods.programs.numbers import numbers_in
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Texts
from prpmi.values.column import Column
from prpmi.values.dates import DateNotation
from prpmi.values.kinds import Kind

FEW = 12
"""Fewer known cells than this can test little, so the search does the work alone."""
NARROW = 4
"""In a table with so few other columns, all are read in every way."""
_SCREENED, _MOST_READ = 32, 4
_COPYING = 2.5
"""The standard score of a sign test that shows a column to be copied from."""


@dataclass(frozen=True)
class Inputs:
    """The columns that programs may read."""

    columns: Mapping[str, Column]
    copied: Sequence[str]
    """Those whose text an answer may copy."""
    parsed: Sequence[str]
    """Those whose text may hold the numbers and dates that an answer comes from."""

    @classmethod
    def screen(
        cls, column: Column, others: Mapping[str, Column], rows: Rows, answers: Sequence[str]
    ) -> "Inputs":
        """With more than a few `answers`, reading a column's text takes a sign that it will pay."""
        distinct = list({answer: at for at, answer in enumerate(answers)}.values())
        cells = (distinct if len(distinct) >= FEW else list(range(len(answers))))[:_SCREENED]
        sample, scores, worded = [answers[at] for at in cells], {}, []
        for name, one in others.items():
            texts = rows.as_written(name)[cells]
            amounts = bool(column.form and one.form and column.kind is not Kind.DATE)
            scores[name] = _copying(texts, sample, whole=amounts)
            if not (one.form or column.form):
                scores[name] = max(scores[name], _copying_initials(texts, sample))
            if not one.form and (len(others) <= NARROW or _have_digits(texts, sample)):
                worded.append(name)
        copied = sorted(others, key=lambda name: -scores[name])[:_MOST_READ]
        if len(answers) >= FEW:
            copied = [name for name in copied if scores[copied[0]] >= _COPYING and scores[name] > 1]
        return cls(others, copied, list(dict.fromkeys([*copied, *worded[:_MOST_READ]])))

    def term(self, name: str, kind: str = "cell") -> Term:
        return Term(log2(len(self.columns)), (kind, name))

    @cached_property
    def values(self) -> list[Term]:
        return [
            self.term(n, "value") for n, c in self.columns.items() if c.form and _order(c) is None
        ]

    def numbers(self, rows: Sequence[Row]) -> list[tuple[Term, Values]]:
        """The numbers that all `rows` hold."""
        terms = list(self.values)
        undated = (name for name in self.parsed if _order(self.columns[name]) is None)
        for cell, texts in evaluated(map(self.term, undated), rows):
            terms += numbers_in(cell, texts[0])
        return _simplest(evaluated(terms, rows))

    def moments(self, rows: Sequence[Row]) -> list[tuple[Term, Values]]:
        """The dates and times that all `rows` hold."""
        names = [n for n, c in self.columns.items() if _order(c) is not None or n in self.parsed]
        terms = (one for n in names for one in moments_in(self.term(n), _order(self.columns[n])))
        return _simplest(evaluated(terms, rows))


def _order(column: Column) -> bool | None:
    """Whether the day comes first, in a column of dates."""
    notation = column.form and column.form.notation
    return notation.layout.startswith("${day}") if isinstance(notation, DateNotation) else None


def _simplest(found: list[tuple[Term, Values]]) -> list[tuple[Term, Values]]:
    """The cheapest first. Of those that agree in these rows, two are enough to show a doubt."""
    alike: dict[Values, list[Term]] = {}
    for term, values in sorted(found, key=lambda one: one[0].cost):
        alike.setdefault(values, []).append(term)
    return [(term, values) for values, terms in alike.items() for term in terms[:2]]


def _copying(texts: Texts, answers: Sequence[str], whole: bool) -> float:
    """A sign test of whether answers share more with their own row's text than with the next's.

    Numbers of one size share their first digits, so there one must hold the `whole` of the other.
    """
    ours = 2 * [text[:LONGEST].lower() for text in texts]
    theirs = [answer.lower() for answer in (*answers, *answers[1:], answers[0])]
    if whole:
        shared = np.array([a in b or b in a for a, b in zip(ours, theirs, strict=True)])
    else:
        shared = cpdist(ours, theirs, scorer=LCSseq.similarity)
    own, other = shared.astype(int).reshape(2, -1)
    # Categories that merely go together share a letter or two.
    most = np.array([min(len(a), len(b)) for a, b in zip(texts, answers, strict=True)])
    signs = np.sign(own - other) * (whole or np.maximum(own, other) >= np.minimum(0.6 * most, 5))
    return float(signs.sum() / max(np.abs(signs).sum(), 1) ** 0.5)


def _copying_initials(texts: Texts, answers: Sequence[str]) -> float:
    """The same test for each text's first letter, which nearly all answers must then hold."""
    initials = np.array([text[:1].lower() for text in texts], dtype=object)
    held = np.mean([one in answer.lower() for one, answer in zip(initials, answers, strict=True)])
    return _copying(initials, answers, whole=True) if held > 0.85 else 0.0


def _have_digits(*columns: Iterable[str]) -> bool:
    return all(np.mean([any(map(str.isdigit, text)) for text in texts]) > 0.5 for texts in columns)
