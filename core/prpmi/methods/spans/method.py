"""Fit the span method to each column whose values are stated in the row or its evidence."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from prpmi.methods.spans import texts
from prpmi.methods.spans.cues import BoundaryScorer, Lexicon
from prpmi.methods.spans.model import Ranker, SpanPredictor, candidates, top_spans
from prpmi.methods.spans.shortlist import Shortlister
from prpmi.plugins.protocols import Evidence, Passage
from prpmi.shared.arrays import Bools, Ints
from prpmi.shared.progress import track
from prpmi.shared.threads import parallel_map
from prpmi.types import FitResult, LabeledSamples, Samples, TrainingData
from prpmi.values.column import Vocabulary
from prpmi.values.text import words

NEGATIVE_SHARE = 0.15
NEGATIVE_SAMPLE = 500
NONSENSE_WORDS = 4
MAX_EXAMPLES = 10_000
MAX_TEXT = 6_000_000
"""The most examples, and characters of their texts, that one column learns from."""
MAX_WORDS = 8
"""The longest value that is found whole."""
MANY_CELLS = 1_500
"""From this many, the ranker is cross-fitted in two folds."""


def _with_negative_examples(
    examples: LabeledSamples, chosen: Ints, scored: Ints
) -> tuple[Samples, Ints]:
    """The `chosen` samples, then negative examples, and the example behind each.

    A negative example is a `scored` sample with the answer removed from its passages. They teach
    the ranker that a text may not state the value at all.
    """
    asked, sample = examples.samples, scored[:NEGATIVE_SAMPLE].tolist()
    copies = {}
    for cell in sample:
        evidence, answer = list(asked.evidence[cell]), texts.searchable(examples.answers[cell])
        decoy = examples.answers[cell - 1] if cell % 2 else ""
        if (stripped := [_without_answer(item, answer, decoy) for item in evidence]) != evidence:
            copies[cell] = stripped
    lacking = round(NEGATIVE_SHARE * len(sample)) - (len(sample) - len(copies))
    copied = list(copies)[: max(lacking, 0)]
    owners = np.array([*chosen, *copied], dtype=int)
    found = [*(asked.evidence[cell] for cell in chosen), *(copies[cell] for cell in copied)]
    return Samples(asked.column, asked.rows.take(owners), found), owners


def _without_answer(item: Evidence, answer: str, decoy: str) -> Evidence:
    """A passage without the sentences that state `answer`, but with `decoy` after nonsense."""
    if not isinstance(item, Passage) or answer not in texts.searchable(item.text):
        return item
    kept = [
        part for part in texts.SENTENCE_END.split(item.text) if answer not in texts.searchable(part)
    ]
    if decoy:
        kept.insert(1, f"{' '.join(words(item.text)[:NONSENSE_WORDS])[::-1]} {decoy}.")
    return replace(item, text=" ".join(kept))


def fit_spans(data: TrainingData) -> Iterator[FitResult]:
    """Learn where each column's values are stated. Other columns cost next to nothing."""
    for examples in track(list(data.examples.values()), "Finding values in text"):
        if (origins := texts.informative_origins(examples)) and examples.can_cross_fit:
            yield _fit_column(examples, origins, data.settings.seed)


def _fit_column(examples: LabeledSamples, origins: tuple[str, ...], seed: int) -> FitResult:
    column = examples.samples.column
    chosen = _within_budget(examples, origins)
    scored = chosen[examples.to_score(chosen)]
    samples, owners = _with_negative_examples(examples, chosen, scored)
    corpus = texts.read(samples, origins, _longest(examples))
    folds, answer_keys = (
        examples.folds[owners],
        texts.hashed(examples.answers[owners], texts.phrase_key),
    )
    real = np.arange(len(owners)) < len(chosen)

    def shortlister(without: int | None) -> Shortlister:
        known = examples.answers[examples.folds != without]
        train = corpus.of_cells(real & (folds != without))
        boundaries = BoundaryScorer.fit(train, answer_keys)
        return Shortlister(boundaries, Lexicon.fit(train, known, answer_keys))

    def shortlist(fold: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        return shortlister(fold).shortlist(corpus.of_cells(folds == fold))

    shortlists = parallel_map(shortlist, np.unique(examples.folds[scored]).tolist())
    spans, features = (pd.concat(p, ignore_index=True) for p in zip(*shortlists, strict=True))
    cells = spans["cell"].to_numpy()
    right = spans["key"].to_numpy() == answer_keys[cells]

    def fit_ranker(train: Bools) -> Ranker:
        return Ranker.fit(features[train], cells[train], right[train], seed)

    ranker_folds = (owners % 2 if len(scored) >= MANY_CELLS else folds)[cells]
    tests = [ranker_folds == fold for fold in np.unique(ranker_folds)]
    trains = [np.ones_like(right), *(~test for test in tests)]
    ranker, *fold_rankers = parallel_map(fit_ranker, trains, boosts=True)
    probs = np.zeros(len(cells))
    for test, fold_ranker in zip(tests, fold_rankers, strict=True):
        probs[test] = fold_ranker.predict_proba(features[test], cells[test])

    vocabulary = Vocabulary.of(column, examples.answers)
    best = top_spans(spans[real[cells]], probs[real[cells]], corpus.texts)
    return FitResult(
        column.name,
        SpanPredictor(origins, corpus.longest, shortlister(None), vocabulary, ranker),
        candidates(best.assign(cell=owners[best["cell"]]), vocabulary),
        examples.marking(scored),
        _importances(best, answer_keys),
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
