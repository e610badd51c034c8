"""Learn what each retrieved field is worth for a column, and propose from them all."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from prpmi.propose.fields.pooling import Votes, pool
from prpmi.propose.fields.reading import Claims, Reading
from prpmi.propose.fields.reliability import chances, learn_curve
from prpmi.propose.fields.spelling import Spelling
from prpmi.propose.fields.statements import Statements, statements_by_field
from prpmi.propose.records import Candidates, Examples, Learned, Lesson, Questions
from prpmi.shared.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Witness:
    """How to read one field, and how far to believe it."""

    reading: Reading
    mapped_curve: Floats
    copied_curve: Floats

    def votes(self, said: Statements, spelling: Spelling) -> Votes:
        """What the field's statements point to, and how surely."""
        claims = self.reading.claims(said, spelling)
        return _votes(said, claims, _chances(claims, self.mapped_curve, self.copied_curve))


@dataclass(frozen=True)
class FieldProposer:
    """Proposes the values that retrieved fields state or imply."""

    method: ClassVar[str] = "retrieved field"

    spelling: Spelling
    witnesses: dict[str, Witness]

    def propose(self, questions: Questions) -> Candidates:
        """Pool the votes of the fields that the known cells vouched for."""
        return pool(
            [
                self.witnesses[name].votes(said, self.spelling)
                for name, said in statements_by_field(questions.evidence).items()
                if name in self.witnesses
            ]
        )


def learn_fields(lesson: Lesson) -> Iterator[Learned]:
    """Fit a proposer for each column whose evidence has fields that tell something about it."""
    for name, examples in lesson.examples.items():
        if not (statements := statements_by_field(examples.questions.evidence)):
            continue
        column, answers = examples.questions.column, examples.answers
        spelling = Spelling.of(column, answers)
        spellings = {
            fold: Spelling.of(column, answers[examples.folds != fold])
            for fold in np.unique(examples.folds).tolist()
        }
        witnesses, held_back, skills = {}, [], {}
        for field, said in statements.items():
            witness, votes = _examine(said, examples, spelling, spellings)
            skill = _skill(votes, examples, spelling)
            if skill > 0 or any(one.direct for one in said.fields):
                witnesses[field], skills[field] = witness, max(skill, 0.0)
                held_back.append(votes)
        if witnesses:
            total = sum(skills.values()) or 1.0
            reliance = {field: skill / total for field, skill in skills.items()}
            proposer = FieldProposer(spelling, witnesses)
            yield Learned(name, proposer, pool(held_back), reliance=reliance)


def _examine(
    said: Statements, examples: Examples, spelling: Spelling, spellings: dict[int, Spelling]
) -> tuple[Witness, Votes]:
    """Fit a witness, and give the votes that it casts when each fold is held back."""
    answers, folds = examples.answers[said.cells], examples.folds[said.cells]
    hits = spelling.same(spelling.spell(said.values), answers)
    mapped = examples.numbers is None and not examples.questions.column.mostly_unique

    def read(kept: Ints) -> Reading:
        return Reading.learn(said.take(kept), answers[kept], hits[kept], mapped)

    parts = []
    for fold in np.unique(folds).tolist():
        held = np.flatnonzero(folds == fold)
        made = read(np.flatnonzero(folds != fold)).claims(said.take(held), spellings[fold])
        parts.append((held[made.statements], made.values, made.strengths, made.copied))
    claims = Claims(*map(np.concatenate, zip(*parts, strict=True)))
    right = spelling.same(claims.values, answers[claims.statements])
    held_back = np.zeros(len(right))
    for fold in np.unique(folds):
        inside = folds[claims.statements] == fold
        held_back[inside] = _chances(claims, *_curves(claims, right, ~inside))[inside]
    witness = Witness(read(np.arange(len(folds))), *_curves(claims, right, np.ones_like(right)))
    return witness, _votes(said, claims, held_back)


def _curves(claims: Claims, right: Bools, used: Bools) -> tuple[Floats, Floats]:
    """The reliability of mapped claims, and of copied ones."""
    mapped, copied = used & ~claims.copied, used & claims.copied
    return (
        learn_curve(claims.strengths[mapped], right[mapped]),
        learn_curve(claims.strengths[copied], right[copied]),
    )


def _chances(claims: Claims, mapped: Floats, copied: Floats) -> Floats:
    strengths = claims.strengths
    return np.where(claims.copied, chances(copied, strengths), chances(mapped, strengths))


def _votes(said: Statements, claims: Claims, sureness: Floats) -> Votes:
    about = claims.statements
    return Votes(said.cells[about], claims.values, sureness, claims.copied, said.fields[about])


def _skill(votes: Votes, examples: Examples, spelling: Spelling) -> float:
    """By how much the votes lower the squared error of going by the values' overall shares."""
    right = spelling.same(votes.values, examples.answers[votes.cells])
    counts = Counter(examples.answers)
    shares = (np.array([counts[value] for value in votes.values]) - right) / len(examples)
    return float(((right - shares) ** 2 - (right - votes.chances) ** 2).sum())
