"""All that a fit learns."""

from dataclasses import dataclass, replace
from typing import Any

from prpmi.choose.equations.rulebook import Rulebook
from prpmi.choose.records import Choices, Chooser, Grades
from prpmi.choose.sampling import Sampler
from prpmi.gaps.guards import Guards
from prpmi.plugins.records import Field
from prpmi.profile.schema import Schema
from prpmi.propose.records import Proposal, Proposer, Questions
from prpmi.retrieve.queries import QueryPlan
from prpmi.retrieve.relevance.learning import Scorer
from prpmi.settings import Settings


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

    def propose(self, questions: Questions) -> list[tuple[str, Proposal]]:
        """Each proposer's method and proposal."""
        return [(proposer.method, proposer.propose(questions)) for proposer in self.proposers]

    def choose(self, questions: Questions) -> Choices:
        """The best values for each question."""
        return self.chooser.choose(questions, self.propose(questions))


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
