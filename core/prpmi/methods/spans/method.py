"""Fit the span method to each column whose values are stated in the row or its evidence."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from prpmi.methods.spans import texts
from prpmi.methods.spans.augment import with_copies
from prpmi.methods.spans.cues import BoundaryScorer, Lexicon
from prpmi.methods.spans.model import Ranker, SpanPredictor, candidates, top_spans
from prpmi.methods.spans.shortlist import Shortlister
from prpmi.shared.arrays import Bools, Ints
from prpmi.shared.progress import track
from prpmi.shared.threads import parallel_map
from prpmi.types import Coverage, FitResult, LabeledSamples, TrainingData
from prpmi.validation.cross_fit import predict_out_of_fold
from prpmi.values.column import Vocabulary

MAX_EXAMPLES = 10_000
MAX_TEXT = 6_000_000
"""The most examples, and characters of their texts, that one column learns from."""
MAX_WORDS = 8
"""The longest value that is found whole."""
MANY_CELLS = 1_500
"""From this many, the ranker is cross-fitted in two folds."""


def fit_spans(data: TrainingData) -> Iterator[FitResult]:
    """Learn where each column's values are stated. Other columns cost next to nothing."""
    for examples in track(list(data.examples.values()), "Finding values in text"):
        if data.covered.get(examples.name) is Coverage.ALL and not any(examples.samples.evidence):
            continue
        if (origins := texts.informative_origins(examples)) and examples.can_cross_fit:
            yield _fit_column(examples, origins, data.settings.seed)


def _fit_column(examples: LabeledSamples, origins: tuple[str, ...], seed: int) -> FitResult:
    vocabulary = Vocabulary.of(examples.samples.column, examples.answers)
    if splits_units := texts.splits_units(examples.samples.column):
        apart = texts.numbers_apart(examples.samples, origins)
        examples = replace(examples, samples=apart, answers=texts.split_units(examples.answers))
    chosen = _within_budget(examples, origins)
    scored = chosen[examples.to_score(chosen)]
    samples, owners, answers = with_copies(examples, chosen, scored, origins)
    corpus = texts.read(samples, origins, _longest(examples))
    folds, answer_keys = (
        examples.folds[owners],
        texts.hashed(answers, texts.phrase_key),
    )
    real = np.arange(len(owners)) < len(chosen)

    def shortlister(without: int | None) -> Shortlister:
        known = examples.answers[examples.folds != without]
        train = corpus.of_cells(real & (folds != without))
        boundaries = BoundaryScorer.fit(train, answer_keys)
        return Shortlister(boundaries, Lexicon.fit(train, known, answer_keys))

    def shortlist(fold: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        return shortlisters[fold].shortlist(corpus.of_cells(folds == fold))

    held = np.unique(examples.folds[scored]).tolist()
    shortlisters = dict(zip(held, parallel_map(shortlister, held), strict=True))
    shortlists = parallel_map(shortlist, held)
    spans, features = (pd.concat(p, ignore_index=True) for p in zip(*shortlists, strict=True))
    cells = spans["cell"].to_numpy()
    right = spans["key"].to_numpy() == answer_keys[cells]

    def fit_ranker(train: Bools) -> Ranker:
        return Ranker.fit(features[train], cells[train], right[train], seed)

    parts = {
        fold: fold % 2 if len(scored) >= MANY_CELLS and len(held) > 1 else fold for fold in held
    }
    distinct = sorted(set(parts.values()))
    tests = [np.isin(folds[cells], [f for f in held if parts[f] == part]) for part in distinct]
    trains = [np.ones_like(right), *(~test for test in tests)]
    ranker, *fold_rankers = parallel_map(fit_ranker, trains, boosts=True)
    probs = np.zeros(len(cells))
    for test, fold_ranker in zip(tests, fold_rankers, strict=True):
        probs[test] = fold_ranker.predict_proba(features[test], cells[test])

    best = top_spans(spans[real[cells]], probs[real[cells]], corpus.texts)
    whole = SpanPredictor(
        origins, corpus.longest, shortlister(None), vocabulary, ranker, splits_units
    )
    unseen = {
        fold: replace(
            whole, shortlister=shortlisters[fold], ranker=fold_rankers[distinct.index(part)]
        )
        for fold, part in parts.items()
    }
    return FitResult(
        examples.name,
        whole,
        candidates(best.assign(cell=owners[best["cell"]]), vocabulary),
        examples.marking(scored),
        _importances(best, answer_keys),
        lambda copies, cells: predict_out_of_fold(unseen, copies, examples.folds[cells]),
    )


def _within_budget(examples: LabeledSamples, origins: tuple[str, ...]) -> Ints:
    """The examples to train on. Where there are too many, those with evidence come first."""
    order = np.argsort(~examples.asked, kind="stable")
    sample = order[: texts.SAMPLE].tolist()
    found = texts.texts_of(examples.samples, origins, sample)
    characters = sum(min(len(text.text), texts.MAX_CHARACTERS) for text in found) / len(sample)
    return np.sort(order[: min(MAX_EXAMPLES, max(texts.SAMPLE, int(MAX_TEXT / characters)))])


def _longest(examples: LabeledSamples) -> int:
    """One word more than nearly all answers have, since texts may split a word in two."""
    lengths = [len(texts.plain_words(answer)) for answer in examples.answers[:MAX_EXAMPLES]]
    return min(int(np.quantile(lengths, 0.995, method="higher")) + 1, MAX_WORDS)


def _importances(best: pd.DataFrame, answer_keys: Ints) -> dict[str, float]:
    """The share of the right answers that each column or field gave."""
    top = best.drop_duplicates("cell")
    top = top[top["key"].to_numpy() == answer_keys[top["cell"].to_numpy()]]
    names = Counter(text.origin.partition(" ")[2] for text in top["text"])
    return {name: count / len(top) for name, count in names.items() if name}
