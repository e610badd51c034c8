"""Predict from retrieved fields: copied, or mapped to the table's own vocabulary."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from prpmi.plugins.protocols import Evidence, Field
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.types import (
    Candidates,
    Citation,
    FitResult,
    LabeledSamples,
    Samples,
    TrainingData,
    uncited,
)
from prpmi.validation.cross_fit import from_folds
from prpmi.values.casing import caseless
from prpmi.values.column import Column, Vocabulary
from prpmi.values.distinct import factorize
from prpmi.values.text import words


@dataclass(frozen=True)
class Statements:
    """Every field of one name. A cell has several where its row had several partners."""

    cells: Ints
    fields: Texts
    values: Texts
    matches: Floats

    def take(self, kept: Ints) -> "Statements":
        """The statements at `kept`."""
        return Statements(
            self.cells[kept], self.fields[kept], self.values[kept], self.matches[kept]
        )


def statements_by_field(evidence: Sequence[Sequence[Evidence]]) -> dict[str, Statements]:
    """The statements under each field name, in the order of the names."""
    found: dict[str, list[tuple[int, Field]]] = defaultdict(list)
    for cell, pieces in enumerate(evidence):
        for piece in pieces:
            if isinstance(piece, Field) and piece.value:
                found[piece.name].append((cell, piece))
    return {
        name: Statements(
            np.array([cell for cell, _ in pairs]),
            np.array([field for _, field in pairs], dtype=object),
            np.array([field.value for _, field in pairs], dtype=object),
            np.clip([field.match for _, field in pairs], 0.0, 1.0),
        )
        for name, pairs in sorted(found.items())
    }


_WRAPPED_SHARE = 0.9
_FEWEST_WRAPPED = 3
_WRAPPED = re.compile(r"(\W*)(.*\w)?(\W*)", re.DOTALL)


@dataclass(frozen=True)
class Spelling:
    """A column's vocabulary, and the punctuation that it puts around every value."""

    vocabulary: Vocabulary
    wrapping: tuple[str, str]

    @classmethod
    def of(cls, column: Column, answers: Texts) -> "Spelling":
        """Learn from known cells."""
        distinct = [] if column.form else set(answers)
        wrappings = Counter(_unwrap(answer)[::2] for answer in distinct)
        least = max(_WRAPPED_SHARE * len(distinct), _FEWEST_WRAPPED)
        before, after = next((w for w, count in wrappings.items() if count >= least), ("", ""))
        return cls(Vocabulary.of(column, answers), (before, after))

    def spell(self, texts: Texts) -> Texts:
        """Each text as the column would write it, or "" where it cannot be a value there."""
        distinct, positions = factorize(texts)
        return np.array([self._spell(text) for text in distinct], dtype=object)[positions]

    def same(self, spelt: Texts, answers: Texts) -> Bools:
        """Where a spelt value is the answer: for a number, once both are rounded alike."""
        return spelt == (self.spell(answers) if self.vocabulary.form else answers)

    def _spell(self, text: str) -> str:
        if any(self.wrapping):
            text = _unwrap(text)[1].join(self.wrapping)
        return self.vocabulary.spell(text) or ""


def _unwrap(text: str) -> tuple[str, ...]:
    parts = _WRAPPED.match(text)
    return parts.groups("") if parts else ("", text, "")


_DIRECT_COPY_RATE = 0.9
"""What is expected of a field that claims to be the value, before any known cell is seen."""
_LEAST_COPY_RATE = 0.02
_COPY_PRIOR_CELLS = 3.0
_MOST_ANSWERS = 3
_MOST_WORDS = 12
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Claims:
    """Values that statements point to."""

    statements: Ints
    values: Texts
    strengths: Floats
    """From 0 to 1, rising with the match and with the value's record. Not calibrated."""
    copied: Bools


@dataclass(frozen=True)
class FieldMapping:
    """How to read one field."""

    copy_rate: float
    """How often its value is the answer as it stands."""
    answers: dict[str, dict[str, float]]
    """For each of its values and words: the weight of the answers that it came with most."""
    totals: dict[str, float]
    """For each of its values and words: the weight of all its known cells."""

    @classmethod
    def learn(cls, said: Statements, answers: Texts, hits: Bools, mapped: bool) -> "FieldMapping":
        """Learn from statements about known cells. `hits` are those that state the answer."""
        weights = said.matches**2
        expected = _DIRECT_COPY_RATE * any(field.direct for field in said.fields)
        copy_rate = float((weights @ hits + expected) / (weights.sum() + 1))
        pairs: Counter[tuple[str, str]] = Counter()
        if mapped:
            for value, answer, weight in zip(said.values, answers, weights.tolist(), strict=True):
                pairs[value, answer] += weight
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for (value, answer), weight in sorted(pairs.items()):
            for token in _tokens(value):
                counts[token][answer] += weight
        return cls(
            copy_rate if copy_rate >= _LEAST_COPY_RATE else 0.0,
            {token: dict(seen.most_common(_MOST_ANSWERS)) for token, seen in counts.items()},
            {token: seen.total() for token, seen in counts.items()},
        )

    def claims(self, said: Statements, spelling: Spelling) -> Claims:
        """The values that each statement points to."""
        distinct, positions = factorize(said.values)
        copies = spelling.spell(np.array(distinct, dtype=object))
        shares = [self._shares(value, copy) for value, copy in zip(distinct, copies, strict=True)]
        statements = np.arange(len(positions)).repeat([len(shares[place]) for place in positions])
        values = np.array([value for place in positions for value in shares[place]], dtype=object)
        strengths = np.array([share for place in positions for share in shares[place].values()])
        copied = values == copies[positions[statements]]
        return Claims(statements, values, strengths * said.matches[statements], copied)

    def _shares(self, value: str, copy: str) -> dict[str, float]:
        """The answers that `value` goes with. A copy starts from the field's own record."""
        whole, *parts = _tokens(value)
        total = self.totals.get(whole, 0.0)
        prior = 1 + (_COPY_PRIOR_CELLS - 1) * self.copy_rate
        shares = {answer: n / (total + prior) for answer, n in self.answers.get(whole, {}).items()}
        if total < prior:  # a rare value is better known by its words
            for word in parts:
                for answer, n in self.answers.get(word, {}).items():
                    share = (1 - self.copy_rate) * n / (self.totals[word] + 1)
                    shares[answer] = max(share, shares.get(answer, 0.0))
        shares = {answer: share for answer, share in shares.items() if share >= _LEAST_SHARE}
        if copy and self.copy_rate:
            seen = self.answers.get(whole, {}).get(copy, 0.0)
            shares[copy] = (seen + prior * self.copy_rate) / (total + prior)
        return dict(sorted(shares.items(), key=lambda pair: -pair[1])[:_MOST_ANSWERS])


def _tokens(value: str) -> list[str]:
    """The value as a whole, then its words."""
    spelt = dict.fromkeys(word for word in words(value)[:_MOST_WORDS] if word.isalpha())
    return [f"={caseless(value)}", *spelt]


_LEAST_DOUBT = 0.001
_FEATURES = 3


@dataclass(frozen=True)
class Votes:
    """One field's claims about some cells, each with its measured chance of being right."""

    cells: Ints
    values: Texts
    chances: Floats
    copied: Bools
    fields: Texts


def pool(votes: Sequence[Votes]) -> Candidates:
    """Add up each value's odds over the fields, against odds of 1 that all are wrong.

    A lone field keeps its chances. Adding odds, not multiplying them, allows for tables that
    repeat one another.
    """
    if not any(len(one.cells) for one in votes):
        nothing = np.zeros((0, _FEATURES))
        return Candidates(np.zeros(0, int), np.zeros(0, object), nothing[:, 0], uncited, nothing)
    claims = pd.concat([_odds(one) for one in votes if len(one.cells)], ignore_index=True)
    claims = claims.sort_values("odds", ascending=False, kind="stable")
    best = claims.groupby(["cell", "value"]).agg(
        odds=("odds", "sum"),
        copied=("copied", "first"),
        field=("field", "first"),
        backers=("odds", "size"),
    )
    cells, values = (best.index.get_level_values(level).to_numpy() for level in (0, 1))
    odds, copied, fields = (best[name].to_numpy() for name in ("odds", "copied", "field"))
    matches = [field.match for field in fields]
    return Candidates(
        cells,
        values.astype(object),
        odds / (1 + np.bincount(cells, odds)[cells]),
        lambda entry: _cite(fields[entry], values[entry], copied[entry]),
        np.column_stack([copied, matches, np.log(best["backers"])]).astype(float),
    )


def _odds(votes: Votes) -> pd.DataFrame:
    claims = pd.DataFrame(
        {"cell": votes.cells, "value": votes.values, "copied": votes.copied, "field": votes.fields}
    )
    claims["odds"] = votes.chances
    claims = claims.sort_values("odds", ascending=False, kind="stable")
    claims = claims.drop_duplicates(["cell", "value"])
    by_cell = claims.groupby("cell")["odds"]
    # Chances that were measured one at a time may add up to more than 1.
    total, highest = by_cell.transform("sum"), by_cell.transform("max")
    doubt = np.maximum(1 - total, (1 - highest) / 2)
    claims["odds"] /= np.maximum(doubt, _LEAST_DOUBT)
    return claims[claims["odds"] > 0]


def _cite(field: Field, value: str, copied: bool) -> Citation:
    quote = f"{field.name} = {field.value}"
    if not copied:
        quote += f", which goes with {value} in the known rows"
    return Citation(field.source, quote, outside=True)


_KNOTS = np.linspace(0.0, 1.0, 21)
_PRIOR_CLAIMS = 1.0
_HIGHEST = 0.999


def learn_curve(strengths: Floats, right: Bools) -> Floats:
    """The chance of being right at evenly spaced strengths. It never falls as they rise.

    Where claims are few it stays near the strength itself, scaled by how all claims fared.
    """
    places = strengths * (len(_KNOTS) - 1)
    below = np.minimum(places.astype(int), len(_KNOTS) - 2)
    knots = np.concatenate([below, below + 1])
    weights = np.concatenate([below + 1 - places, places - below])
    claims = np.bincount(knots, weights, len(_KNOTS)) + _PRIOR_CLAIMS
    hits = np.bincount(knots, weights * np.tile(right, 2), len(_KNOTS))
    expected = _KNOTS * min((right.sum() + 1) / (strengths.sum() + 1), 1.0)
    chances = (hits + _PRIOR_CLAIMS * expected) / claims
    return np.minimum(isotonic_regression(chances, weights=claims).x, _HIGHEST)


def chances(curve: Floats, strengths: Floats) -> Floats:
    """Read `strengths` off a curve."""
    return np.interp(strengths, _KNOTS, curve)


@dataclass(frozen=True)
class FieldModel:
    """How to read one field, and how far to believe it."""

    reading: FieldMapping
    mapped_curve: Floats
    copied_curve: Floats

    def votes(self, said: Statements, spelling: Spelling) -> Votes:
        """What the field's statements point to, and how surely."""
        claims = self.reading.claims(said, spelling)
        return _votes(said, claims, _chances(claims, self.mapped_curve, self.copied_curve))


@dataclass(frozen=True)
class FieldPredictor:
    """Proposes the values that retrieved fields state or imply."""

    method: ClassVar[str] = "retrieved field"

    spelling: Spelling
    models: dict[str, FieldModel]

    def predict(self, samples: Samples) -> Candidates:
        """Pool the votes of the fields that the known cells vouched for."""
        return pool(
            [
                self.models[name].votes(said, self.spelling)
                for name, said in statements_by_field(samples.evidence).items()
                if name in self.models
            ]
        )


def fit_fields(data: TrainingData) -> Iterator[FitResult]:
    """Fit a predictor for each column whose evidence has fields that tell something about it."""
    for examples in data.examples.values():
        if not (statements := statements_by_field(examples.samples.evidence)):
            continue
        column, answers = examples.samples.column, examples.answers
        spelling = Spelling.of(column, answers)
        spellings = {
            fold: Spelling.of(column, answers[examples.folds != fold])
            for fold in np.unique(examples.folds).tolist()
        }
        models, by_fold, skills = {}, {fold: dict[str, FieldModel]() for fold in spellings}, {}
        for field, said in statements.items():
            whole, unseen, votes = _fit_field(said, examples, spelling, spellings)
            skill = _skill(votes, examples, spelling)
            if skill > 0 or any(one.direct for one in said.fields):
                models[field], skills[field] = whole, max(skill, 0.0)
                for fold, model in unseen.items():
                    by_fold[fold][field] = model
        if models:
            total = sum(skills.values()) or 1.0
            yield from_folds(
                examples,
                FieldPredictor(spelling, models),
                {fold: FieldPredictor(spellings[fold], by_fold[fold]) for fold in spellings},
                importances={field: skill / total for field, skill in skills.items()},
            )


def _fit_field(
    said: Statements, examples: LabeledSamples, spelling: Spelling, spellings: dict[int, Spelling]
) -> tuple[FieldModel, dict[int, FieldModel], Votes]:
    """A field's model, one without each fold, and their out-of-fold votes."""
    answers, folds = examples.answers[said.cells], examples.folds[said.cells]
    hits = spelling.same(spelling.spell(said.values), answers)
    mapped = examples.numbers is None and not examples.samples.column.mostly_unique

    def read(kept: Ints) -> FieldMapping:
        return FieldMapping.learn(said.take(kept), answers[kept], hits[kept], mapped)

    mappings, parts = {fold: read(np.flatnonzero(folds != fold)) for fold in spellings}, []
    for fold in np.unique(folds).tolist():
        held = np.flatnonzero(folds == fold)
        made = mappings[fold].claims(said.take(held), spellings[fold])
        parts.append((held[made.statements], made.values, made.strengths, made.copied))
    claims = Claims(*map(np.concatenate, zip(*parts, strict=True)))
    right = spelling.same(claims.values, answers[claims.statements])
    oof, unseen = np.zeros(len(right)), {}
    for fold, mapping in mappings.items():
        inside = folds[claims.statements] == fold
        curves = _curves(claims, right, ~inside)
        unseen[fold], oof[inside] = FieldModel(mapping, *curves), _chances(claims, *curves)[inside]
    whole = FieldModel(read(np.arange(len(folds))), *_curves(claims, right, np.ones_like(right)))
    return whole, unseen, _votes(said, claims, oof)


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


def _skill(votes: Votes, examples: LabeledSamples, spelling: Spelling) -> float:
    """By how much the votes lower the squared error of going by the values' overall shares."""
    right = spelling.same(votes.values, examples.answers[votes.cells])
    counts = Counter(examples.answers)
    shares = (np.array([counts[value] for value in votes.values]) - right) / len(examples)
    return float(((right - shares) ** 2 - (right - votes.chances) ** 2).sum())
