"""All that a fit learns."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from prpmi.constraints.rows import Bound, Hierarchy
from prpmi.constraints.rulebook import Rulebook
from prpmi.constraints.sequences import Recurrence
from prpmi.methods.network.model import OnePass
from prpmi.pipeline.corrections import Ruling
from prpmi.plugins.protocols import Field
from prpmi.profile.clues import Clue
from prpmi.profile.missingness.guards import Guards
from prpmi.profile.schema import Rows, Schema
from prpmi.retrieve.queries import QueryPlan
from prpmi.retrieve.relevance.scorer import Scorer
from prpmi.settings import Settings
from prpmi.shared.arrays import Ints
from prpmi.stacking.choices import Choices, CVScores, Stacker, merge_choices
from prpmi.stacking.reranking import Reranking
from prpmi.stacking.sampling import Sampler
from prpmi.types import Citation, Prediction, Predictor, Samples

_MOST_LACKING = 0.4
_SURE = 0.9


@dataclass(frozen=True)
class Ensemble:
    """Some fitted methods, and the stacker that combines their predictions."""

    predictors: tuple[Predictor, ...]
    stacker: Stacker
    sampler: Sampler | None = None
    """None unless it was fitted for multiple imputation too."""

    def predict(self, samples: Samples, start: int = 0) -> list[tuple[str, Prediction]]:
        """The name and the prediction of each method, from `start` on."""
        return [(one.method, one.predict(samples)) for one in self.predictors[start:]]

    def choose(self, samples: Samples) -> Choices:
        """The best values for each sample."""
        return self.stacker.choose(samples, self.predict(samples))


@dataclass(frozen=True)
class ColumnModel:
    """The ensemble of one column, with those that stand in for it in some rows."""

    ensemble: Ensemble
    scores: CVScores | None
    """None where no cells like the real gaps could be held out."""
    importances: dict[str, float]
    deviation: float | None = None
    """The standard deviation of a numeric column's known values."""
    one_pass: OnePass | None = None
    cheap: Ensemble | None = None
    """The cheap methods alone. Where they are sure, the costly ones are not asked."""
    partners: tuple[str, ...] = ()
    """The columns that go missing with this one, so that `ensemble` learned without them."""
    partnered: Ensemble | None = None
    """For the rows that do have a partner."""
    needs: dict[str, float] = field(default_factory=dict)
    fallback: Ensemble | None = None
    """In a model of format 1: for a record to complete that lacks much of what `ensemble` needs."""

    def route(self, samples: Samples) -> list[tuple[Ensemble, Ints]]:
        """The ensembles that answer these samples, each with its cells."""
        partnered = np.zeros(len(samples), dtype=bool)
        for name in self.partners:
            partnered |= samples.rows.known(name)
        parts = [(self.ensemble, ~partnered), (self.partnered or self.ensemble, partnered)]
        return [(ensemble, np.flatnonzero(cells)) for ensemble, cells in parts if cells.any()]

    def choose(self, samples: Samples) -> Choices:
        """The best values for each sample."""
        if self.partnered is None or not len(samples):
            return self._cascade(self.ensemble, samples)
        parts = self.route(samples)
        return merge_choices(
            [(cells, self._cascade(one, samples.take(cells))) for one, cells in parts]
        )

    def lacking(self, empty: Collection[str]) -> "ColumnModel":
        """The model for a record in which these fields are `empty`."""
        if self.fallback and sum(self.needs.get(name, 0) for name in empty) > _MOST_LACKING:
            return ColumnModel(self.fallback, self.scores, self.importances)
        return self

    def _cascade(self, ensemble: Ensemble, samples: Samples) -> Choices:
        if self.cheap is None or ensemble is not self.ensemble:
            return ensemble.choose(samples)
        cheap = self.cheap.predict(samples)
        first = self.cheap.stacker.choose(samples, cheap)
        unsure = np.flatnonzero(first.confidences[:, 0] < _SURE)
        if not len(unsure):
            return first
        doubted = samples.take(unsure)
        predictions = [(name, one.of_cells(unsure)) for name, one in cheap]
        second = ensemble.stacker.choose(
            doubted, predictions + ensemble.predict(doubted, len(cheap))
        )
        return merge_choices([(np.arange(len(samples)), first), (unsure, second)])


@dataclass(frozen=True)
class EvidenceFilter:
    """Keeps the evidence that is worth reading."""

    fields: dict[str, tuple[str, ...]] | None = None
    """The fields to keep for each column, if not all."""
    scorer: Scorer | None = None

    def sift(self, samples: Samples) -> Samples:
        """The same samples with their useful fields, and their passages ranked."""
        if self.fields is not None and samples.column.name in self.fields:
            kept = self.fields[samples.column.name]
            evidence = [
                [item for item in found if not isinstance(item, Field) or item.name in kept]
                for found in samples.evidence
            ]
            samples = replace(samples, evidence=evidence)
        return self.scorer.rank(samples) if self.scorer else samples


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
    evidence_filter: EvidenceFilter
    notes: tuple[str, ...]
    methods: tuple[str, ...] = ()
    """The plugins' methods that it holds, which the user must turn on again."""
    version: int = 1
    """Its format. In 1, confidences are for being close, and long shots are written."""
    bounds: tuple[Bound, ...] = ()
    hierarchies: tuple[Hierarchy, ...] = ()
    recurrences: tuple[Recurrence, ...] = ()
    sorted_columns: tuple[str, ...] = ()
    clues: dict[str, Clue] = field(default_factory=dict)
    rulings: tuple[Ruling, ...] = ()
    """What reviewers decided, the latest last."""
    total_labels: tuple[str, ...] = ()
    """The columns that mark some rows as totals."""
    unique_rows: Ints = field(default_factory=lambda: np.empty(0, np.uint64))
    """The hashes of the training rows that occurred once, which would flatter a later test."""
    rerankings: dict[str, Reranking] = field(default_factory=dict)
    """For the columns whose unsure cells go to the reranker."""
    findings: tuple[str, ...] = ()
    """Those of the `notes` that come from retrievers."""
    row_numbers: Ints | None = None
    """The number of each training row in its table."""
    fills_others: bool = False
    """Whether it fills other tables than that one, in which those numbers mean other rows."""
    sample: Rows | None = None
    """Some of the training rows, for completing records that have few fields."""

    def source_of(self, cited: Citation) -> str:
        """A citation's source, with the number of the known row that it gives as an example."""
        if cited.example is None or self.row_numbers is None:
            return cited.source
        table = " of the training table" if self.fills_others else ""
        return f"{cited.source}, such as row {self.row_numbers[cited.example]}{table}"
