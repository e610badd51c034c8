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
from prpmi.validation.copies import misstated
from prpmi.validation.cross_fit import predict_out_of_fold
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
    examples: LabeledSamples, chosen: Ints, scored: Ints, origins: tuple[str, ...]
) -> tuple[Samples, Ints]:
    """The `chosen` samples, then negative examples, and the example behind each.

    A negative example is a `scored` sample with the answer removed from its texts. They teach the
    ranker that a text may not state the value at all.
    """
    asked, sample = examples.samples, scored[:NEGATIVE_SAMPLE].tolist()
    columns = {n: cells for n, cells in asked.rows.text.items() if f"column {n}" in origins}
    copies = {}
    for cell in sample:
        evidence, answer = list(asked.evidence[cell]), examples.answers[cell]
        decoy = examples.answers[cell - 1] if cell % 2 else ""
        stripped = [_without_answer(item, texts.searchable(answer), decoy) for item in evidence]
        row = {name: misstated(cells[cell], answer, decoy) for name, cells in columns.items()}
        if stripped != evidence or any(row[name] != cells[cell] for name, cells in columns.items()):
            copies[cell] = stripped, row
    lacking = round(NEGATIVE_SHARE * len(sample)) - (len(sample) - len(copies))
    copied = list(copies)[: max(lacking, 0)]
    owners = np.array([*chosen, *copied], dtype=int)
    found = [*(asked.evidence[cell] for cell in chosen), *(copies[cell][0] for cell in copied)]
    rows = asked.rows.take(owners)
    for place, cell in enumerate(copied, len(chosen)):
        for name, text in copies[cell][1].items():
            rows.text[name][place] = text
    return Samples(asked.column, rows, found), owners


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
    samples, owners = _with_negative_examples(examples, chosen, scored, origins)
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

    vocabulary = Vocabulary.of(column, examples.answers)
    best = top_spans(spans[real[cells]], probs[real[cells]], corpus.texts)
    whole = SpanPredictor(origins, corpus.longest, shortlister(None), vocabulary, ranker)
    unseen = {
        fold: replace(
            whole, shortlister=shortlisters[fold], ranker=fold_rankers[distinct.index(part)]
        )
        for fold, part in parts.items()
    }
    return FitResult(
        column.name,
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
