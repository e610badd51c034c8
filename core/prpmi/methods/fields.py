"""Predict from retrieved fields: copied, or mapped to the table's own vocabulary.

Each field name gets a mapping that scores candidate values, and curves that calibrate the scores.
The fields' probabilities are then pooled.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar, NamedTuple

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

Statements = Sequence[tuple[int, Field]]
"""Every field of one name, with its cell. A cell has several where its row matched several."""
_WRAPPED_SHARE = 0.9
_FEWEST_WRAPPED = 3
_WRAPPED = re.compile(r"(\W*)(.*\w)?(\W*)", re.DOTALL)
_DIRECT_COPY_RATE = 0.9
"""The prior copy rate of a field that claims to be the value."""
_DIRECT_PRIOR_CELLS = 30
"""Fewer known cells cannot weigh such a field against other methods, so its claim makes them up."""
_LEAST_COPY_RATE = 0.02
_COPY_PRIOR_CELLS = 3.0
_MOST_ANSWERS = 3
_MOST_WORDS = 12
_LEAST_SHARE = 0.05
_MIN_ERROR_RATE = 0.001
_FEATURES = 3
_KNOTS = np.linspace(0.0, 1.0, 21)
_PRIOR_VOTES = 1.0
_HIGHEST = 0.999


def _by_name(evidence: Sequence[Sequence[Evidence]]) -> dict[str, Statements]:
    found: dict[str, list[tuple[int, Field]]] = defaultdict(list)
    for cell, pieces in enumerate(evidence):
        for piece in pieces:
            if isinstance(piece, Field) and piece.value:
                found[piece.name].append((cell, piece))
    return dict(sorted(found.items()))


def _match(field: Field) -> float:
    return min(max(field.match, 0.0), 1.0)


@dataclass(frozen=True)
class Spelling:
    """A column's vocabulary, and the punctuation that it puts around every value."""

    vocabulary: Vocabulary
    wrapping: tuple[str, str]

    @classmethod
    def of(cls, column: Column, answers: Texts) -> "Spelling":
        distinct = [] if column.form else set(answers)
        wrappings = Counter(_unwrap(answer)[::2] for answer in distinct)
        least = max(_WRAPPED_SHARE * len(distinct), _FEWEST_WRAPPED)
        before, after = next((w for w, count in wrappings.items() if count >= least), ("", ""))
        return cls(Vocabulary.of(column, answers), (before, after))

    def spell(self, texts: Sequence[str] | Texts) -> Texts:
        """Each text as the column would write it, or "" where it cannot be a value there."""
        distinct, positions = factorize(np.array(texts, dtype=object))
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


class Votes(NamedTuple):
    """The values that one field's statements predict, with an entry for each."""

    cells: Ints
    fields: Texts
    values: Texts
    copied: Bools
    scores: Floats
    """From 0 to 1, rising with the match. They are probabilities once calibrated."""


@dataclass(frozen=True)
class FieldMapping:
    """Which answers the values of one field go with."""

    copy_rate: float
    """How often its value is the answer as it stands."""
    answers: dict[str, dict[str, float]]
    """For each of its values and words: the weighted counts of its commonest answers."""
    totals: dict[str, float]
    """For each of its values and words: the weighted count of all its known cells."""

    @classmethod
    def fit(cls, said: Statements, answers: Texts, hits: Bools, mapped: bool) -> "FieldMapping":
        """`answers` has one for each cell, and `hits` marks the statements that state theirs."""
        weights = np.array([_match(field) for _, field in said]) ** 2
        expected = _DIRECT_COPY_RATE * any(field.direct for _, field in said)
        copy_rate = float((weights @ hits + expected) / (weights.sum() + 1))
        pairs: Counter[tuple[str, str]] = Counter()
        if mapped:
            for (cell, field), weight in zip(said, weights.tolist(), strict=True):
                pairs[field.value, answers[cell]] += weight
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for (value, answer), weight in sorted(pairs.items()):
            for token in _tokens(value):
                counts[token][answer] += weight
        return cls(
            copy_rate if copy_rate >= _LEAST_COPY_RATE else 0.0,
            {token: dict(seen.most_common(_MOST_ANSWERS)) for token, seen in counts.items()},
            {token: seen.total() for token, seen in counts.items()},
        )

    def predict(self, said: Statements, spelling: Spelling) -> Votes:
        """Votes with uncalibrated scores."""
        distinct = list({field.value for _, field in said})
        copies = dict(zip(distinct, spelling.spell(distinct), strict=True))
        shares = {value: self._shares(value, copy).items() for value, copy in copies.items()}
        votes = [
            (cell, field, value, value == copies[field.value], share * _match(field))
            for cell, field in said
            for value, share in shares[field.value]
        ]
        cells, fields, values, copied, scores = np.array(votes, dtype=object).reshape(-1, 5).T
        return Votes(cells.astype(int), fields, values, copied.astype(bool), scores.astype(float))

    def _shares(self, value: str, copy: str) -> dict[str, float]:
        """P(answer | `value`), smoothed. The prior of a copy is the field's copy rate."""
        whole, *parts = _tokens(value)
        total = self.totals.get(whole, 0.0)
        prior = 1 + (_COPY_PRIOR_CELLS - 1) * self.copy_rate
        shares = {answer: n / (total + prior) for answer, n in self.answers.get(whole, {}).items()}
        if total < prior:  # a rare value backs off to its words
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


def _pool(votes: Sequence[Votes]) -> Candidates:
    """Add up each value's odds over the fields, against odds of 1 that all are wrong.

    A lone field keeps its probabilities. Adding odds, not multiplying them, allows for tables that
    repeat one another.
    """
    if not any(len(one.cells) for one in votes):
        nothing = np.zeros((0, _FEATURES))
        return Candidates(np.zeros(0, int), np.zeros(0, object), nothing[:, 0], uncited, nothing)
    table = pd.concat([_odds(one) for one in votes if len(one.cells)], ignore_index=True)
    table = table.sort_values("odds", ascending=False, kind="stable")
    best = table.groupby(["cell", "value"]).agg(
        odds=("odds", "sum"),
        copied=("copied", "first"),
        field=("field", "first"),
        voters=("odds", "size"),
    )
    cells, values = (best.index.get_level_values(level).to_numpy() for level in (0, 1))
    odds, copied, fields = (best[name].to_numpy() for name in ("odds", "copied", "field"))
    matches = [field.match for field in fields]
    return Candidates(
        cells,
        values.astype(object),
        odds / (1 + np.bincount(cells, odds)[cells]),
        lambda entry: _cite(fields[entry], values[entry], copied[entry]),
        np.column_stack([copied, matches, np.log(best["voters"])]).astype(float),
    )


def _odds(votes: Votes) -> pd.DataFrame:
    table = pd.DataFrame(
        dict(zip(("cell", "field", "value", "copied", "odds"), votes, strict=True))
    )
    table = table.sort_values("odds", ascending=False, kind="stable")
    table = table.drop_duplicates(["cell", "value"])
    by_cell = table.groupby("cell")["odds"]
    # Probabilities that were calibrated one at a time may add up to more than 1.
    all_wrong = np.maximum(1 - by_cell.transform("sum"), (1 - by_cell.transform("max")) / 2)
    table["odds"] /= np.maximum(all_wrong, _MIN_ERROR_RATE)
    return table[table["odds"] > 0]


def _cite(field: Field, value: str, copied: bool) -> Citation:
    quote = f"{field.name} = {field.value}"
    if not copied:
        quote += f", which goes with {value} in the known rows"
    return Citation(field.source, quote, outside=True)


def _calibration_curve(scores: Floats, right: Bools) -> Floats:
    """The probability of being right at evenly spaced scores, by isotonic regression.

    Where votes are few it stays near the score itself, scaled by the accuracy of all votes.
    """
    places = scores * (len(_KNOTS) - 1)
    below = np.minimum(places.astype(int), len(_KNOTS) - 2)
    knots = np.concatenate([below, below + 1])
    weights = np.concatenate([below + 1 - places, places - below])
    counts = np.bincount(knots, weights, len(_KNOTS)) + _PRIOR_VOTES
    hits = np.bincount(knots, weights * np.tile(right, 2), len(_KNOTS))
    expected = _KNOTS * min((right.sum() + 1) / (scores.sum() + 1), 1.0)
    rates = (hits + _PRIOR_VOTES * expected) / counts
    return np.minimum(isotonic_regression(rates, weights=counts).x, _HIGHEST)


@dataclass(frozen=True)
class FieldModel:
    """One field's mapping, with calibration curves for its mapped and its copied values."""

    mapping: FieldMapping
    mapped_curve: Floats
    copied_curve: Floats

    def calibrate(self, votes: Votes) -> Votes:
        """`votes` with probabilities as their scores."""
        curves = self.copied_curve, self.mapped_curve
        copied, mapped = (np.interp(votes.scores, _KNOTS, curve) for curve in curves)
        return votes._replace(scores=np.where(votes.copied, copied, mapped))


@dataclass(frozen=True)
class FieldPredictor:
    """Predicts the values that retrieved fields state or imply."""

    method: ClassVar[str] = "retrieved field"

    spelling: Spelling
    models: dict[str, FieldModel]

    def predict(self, samples: Samples) -> Candidates:
        votes = [
            model.calibrate(model.mapping.predict(said, self.spelling))
            for name, said in _by_name(samples.evidence).items()
            if (model := self.models.get(name))
        ]
        return _pool(votes)


def fit_fields(data: TrainingData) -> Iterator[FitResult]:
    """Fit a predictor for each column whose evidence has fields that tell something about it."""
    for examples in data.examples.values():
        if not (statements := _by_name(examples.samples.evidence)):
            continue
        column, answers = examples.samples.column, examples.answers
        spelling = Spelling.of(column, answers)
        spellings = {
            fold: Spelling.of(column, answers[examples.folds != fold])
            for fold in np.unique(examples.folds).tolist()
        }
        models, by_fold, skills = {}, {fold: dict[str, FieldModel]() for fold in spellings}, {}
        for field, said in statements.items():
            whole, unseen, skill = _fit_field(said, examples, spelling, spellings)
            if skill > 0 or any(one.direct for _, one in said):
                models[field], skills[field] = whole, max(skill, 0.0)
                for fold, model in unseen.items():
                    by_fold[fold][field] = model
        if models:
            total = sum(skills.values()) or 1.0
            direct = any(one.direct for said in statements.values() for _, one in said)
            yield from_folds(
                examples,
                FieldPredictor(spelling, models),
                {fold: FieldPredictor(spellings[fold], by_fold[fold]) for fold in spellings},
                importances={field: skill / total for field, skill in skills.items()},
                prior=max(_DIRECT_PRIOR_CELLS - len(examples), 0) * direct,
            )


def _fit_field(
    said: Statements, examples: LabeledSamples, spelling: Spelling, spellings: dict[int, Spelling]
) -> tuple[FieldModel, dict[int, FieldModel], float]:
    """A field's model, one without each fold, and its out-of-fold skill.

    The skill is how far it lowers the Brier score of guessing by the values' frequencies.
    """
    answers, cells = examples.answers, [cell for cell, _ in said]
    hits = spelling.same(spelling.spell([field.value for _, field in said]), answers[cells])
    mapped = examples.numbers is None and not examples.samples.column.mostly_unique
    mappings, parts = {}, []
    for fold, fold_spelling in spellings.items():
        test = examples.folds[cells] == fold
        mappings[fold] = FieldMapping.fit(list(compress(said, ~test)), answers, hits[~test], mapped)
        parts.append(mappings[fold].predict(list(compress(said, test)), fold_spelling))
    votes = Votes(*map(np.concatenate, zip(*parts, strict=True)))
    right, folds = spelling.same(votes.values, answers[votes.cells]), examples.folds[votes.cells]

    def calibrated(mapping: FieldMapping, train: Bools) -> FieldModel:
        kinds = train & ~votes.copied, train & votes.copied
        return FieldModel(mapping, *(_calibration_curve(votes.scores[k], right[k]) for k in kinds))

    unseen = {fold: calibrated(mapping, folds != fold) for fold, mapping in mappings.items()}
    oof = [m.calibrate(part).scores for m, part in zip(unseen.values(), parts, strict=True)]
    counts = Counter(answers)
    frequencies = (np.array([counts[value] for value in votes.values]) - right) / len(examples)
    skill = ((right - frequencies) ** 2 - (right - np.concatenate(oof)) ** 2).sum()
    whole = calibrated(FieldMapping.fit(said, answers, hits, mapped), np.ones_like(right))
    return whole, unseen, float(skill)
