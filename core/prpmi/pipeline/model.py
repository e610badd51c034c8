"""All that a fit learns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from prpmi.choose.equations.rulebook import Rulebook
from prpmi.choose.one_pass import OnePass
from prpmi.choose.records import Choices, Chooser, Grades
from prpmi.choose.sampling import Sampler
from prpmi.gaps.guards import Guards
from prpmi.plugins.records import Field
from prpmi.profile.schema import Schema
from prpmi.propose.records import Candidates, Citation, Proposal, Proposer, Questions
from prpmi.retrieve.queries import QueryPlan
from prpmi.retrieve.relevance.learning import Scorer
from prpmi.settings import Settings
from prpmi.shared.arrays import Ints

_MOST_LACKING = 0.4
_SURE = 0.9


@dataclass(frozen=True)
class ColumnModel:
    """The proposers of one column, and the chooser among them."""

    proposers: tuple[Proposer, ...]
    chooser: Chooser
    grades: Grades | None
    """None where no cells like the real gaps could be held back."""
    reliance: dict[str, float]
    deviation: float | None = None
    """The standard deviation of a numeric column's known values."""
    sampler: Sampler | None = None
    """None unless the fit was readied for multiple imputation."""
    one_pass: OnePass | None = None
    """None unless the network serves the column."""
    sparse: "Sparse | None" = None
    partners: tuple[str, ...] = ()
    """The columns that went missing with this one, so that the proposers learned without them."""
    twin: "ColumnModel | None" = None
    """A model that learned with the partners, for the rows that have one."""
    quick: "ColumnModel | None" = None
    """The cheap methods alone. Where they are sure, the costly ones are not asked."""

    def divide(self, questions: Questions) -> list[tuple["ColumnModel", Ints]]:
        """The models that answer these questions, each with its cells."""
        partnered = np.zeros(len(questions), dtype=bool)
        for name in self.partners:
            partnered |= questions.rows.known(name)
        parts = [(self, ~partnered), (self.twin or self, partnered)]
        return [(model, np.flatnonzero(cells)) for model, cells in parts if cells.any()]

    def propose(self, questions: Questions) -> list[tuple[str, Proposal]]:
        """Each proposer's method and proposal."""
        return [(proposer.method, proposer.propose(questions)) for proposer in self.proposers]

    def choose(self, questions: Questions) -> Choices:
        """The best values for each question."""
        if self.twin is None or not len(questions):
            return self._choose(questions)
        parts = self.divide(questions)
        return _joined([(cells, model._choose(questions.take(cells))) for model, cells in parts])

    def _choose(self, questions: Questions) -> Choices:
        if self.quick is None:
            return self.chooser.choose(questions, self.propose(questions))
        cheap = self.quick.propose(questions)
        first = self.quick.chooser.choose(questions, cheap)
        unsure = np.flatnonzero(first.confidences[:, 0] < _SURE)
        if not len(unsure):
            return first
        doubted = questions.take(unsure)
        proposals: list[tuple[str, Proposal]] = [
            *((method, cast(Candidates, offer).of_cells(unsure)) for method, offer in cheap),
            *((one.method, one.propose(doubted)) for one in self.proposers[len(cheap) :]),
        ]
        second = self.chooser.choose(doubted, proposals)
        return _joined([(np.arange(len(questions)), first), (unsure, second)])


@dataclass(frozen=True)
class Sparse:
    """A stand-in for records that lack much of what a column's model `needs`."""

    needs: dict[str, float]
    model: ColumnModel

    def suits(self, empty: Collection[str]) -> bool:
        """Whether a record with these fields `empty` is one of them."""
        return sum(self.needs.get(name, 0) for name in empty) > _MOST_LACKING


def _joined(parts: Sequence[tuple[Ints, Choices]]) -> Choices:
    """The choices for several sets of cells, in the order of the cells. Later parts win."""
    cells = np.concatenate([cells for cells, _ in parts])
    order = len(cells) - 1 - np.unique(cells[::-1], return_index=True)[1]
    owners = [(choices, place) for cells, choices in parts for place in range(len(cells))]
    bounds = [choices.bounds for _, choices in parts if choices.bounds is not None]

    def explain(cell: int) -> tuple[str, Citation]:
        choices, place = owners[order[cell]]
        return choices.explain(place)

    return Choices(
        np.concatenate([choices.values for _, choices in parts])[order],
        np.concatenate([choices.confidences for _, choices in parts])[order],
        explain,
        np.concatenate(bounds)[order] if bounds else None,
    )


@dataclass(frozen=True)
class Sieve:
    """Keeps the evidence that is worth reading."""

    fields: dict[str, tuple[str, ...]] | None = None
    """The fields to keep for each column, if not all."""
    scorer: Scorer | None = None

    def sift(self, questions: Questions) -> Questions:
        """The same questions with their useful fields, and their passages ranked."""
        if self.fields is not None and questions.column.name in self.fields:
            kept = self.fields[questions.column.name]
            evidence = [
                [item for item in found if not isinstance(item, Field) or item.name in kept]
                for found in questions.evidence
            ]
            questions = replace(questions, evidence=evidence)
        return self.scorer.rank(questions) if self.scorer else questions


@dataclass(frozen=True)
class Model:
    """A fitted pipeline. It names its retrievers, but can turn none of them on."""

    settings: Settings
    header: tuple[str, ...]
    """Every column of the training table, ignored ones too."""
    schema: Schema
    guards: Guards
    rulebook: Rulebook
    columns: dict[str, ColumnModel]
    gappy: tuple[str, ...]
    """The columns that had gaps."""
    empty: tuple[str, ...]
    """The columns that had no known cell."""
    retrievers: dict[str, Any]
    """Each retriever's state, by name."""
    queries: QueryPlan | None
    sieve: Sieve
    notes: tuple[str, ...]
