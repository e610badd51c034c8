"""Fit the span method to each column whose values are stated in the row or its evidence."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from prpmi.methods.spans.model import SpanPredictor, best_of, candidates, cross_fit_ranker
from prpmi.methods.spans.shortlist import Finder
from prpmi.methods.spans.texts import (
    MAX_CHARACTERS,
    SAMPLE,
    SENTENCE_END,
    hashed,
    line_of,
    phrase_key,
    plain_words,
    read,
    stating_origins,
    texts_of,
)
from prpmi.plugins.protocols import Evidence, Passage
from prpmi.shared.arrays import Ints
from prpmi.shared.progress import track
from prpmi.shared.threads import parallel_map
from prpmi.types import FitResult, LabeledSamples, Samples, TrainingData
from prpmi.values.column import Vocabulary
from prpmi.values.text import words

SILENT_SHARE = 0.15
NEGATIVE_SAMPLE = 500
STRANGE_WORDS = 4


def with_negative_examples(
    examples: LabeledSamples, chosen: Ints, scored: Ints
) -> tuple[Samples, Ints]:
    """The `chosen` samples, then copies of some `scored` ones, and the example behind each."""
    asked, sample = examples.samples, scored[:NEGATIVE_SAMPLE].tolist()
    copies = {}
    for cell in sample:
        evidence, answer = list(asked.evidence[cell]), line_of(examples.answers[cell])
        decoy = examples.answers[cell - 1] if cell % 2 else ""
        if (silent := [_without_answer(item, answer, decoy) for item in evidence]) != evidence:
            copies[cell] = silent
    lacking = round(SILENT_SHARE * len(sample)) - (len(sample) - len(copies))
    copied = list(copies)[: max(lacking, 0)]
    posed = np.array([*chosen, *copied], dtype=int)
    found = [*(asked.evidence[cell] for cell in chosen), *(copies[cell] for cell in copied)]
    return Samples(asked.column, asked.rows.take(posed), found), posed


def _without_answer(item: Evidence, answer: str, decoy: str) -> Evidence:
    """A passage without the sentences that state `answer`, and with `decoy` among strange words."""
    if not isinstance(item, Passage) or answer not in line_of(item.text):
        return item
    kept = [part for part in SENTENCE_END.split(item.text) if answer not in line_of(part)]
    if decoy:
        kept.insert(1, f"{' '.join(words(item.text)[:STRANGE_WORDS])[::-1]} {decoy}.")
    return replace(item, text=" ".join(kept))


MAX_EXAMPLES = 10_000
MAX_TEXT = 6_000_000
"""The most examples, and characters of their texts, that one column learns from."""
MAX_WORDS = 8
"""The longest value that is found whole."""
MANY_CELLS = 1_500
"""With so many, a ranker that learned from half of them can score the other half."""


def fit_spans(data: TrainingData) -> Iterator[FitResult]:
    """Learn where each column's values are stated. Other columns cost next to nothing."""
    for examples in track(list(data.examples.values()), "Finding values in text"):
        if (origins := stating_origins(examples)) and len(set(examples.folds)) > 1:
            yield _learn_column(examples, origins, data.settings.seed)


def _learn_column(examples: LabeledSamples, origins: tuple[str, ...], seed: int) -> FitResult:
    column = examples.samples.column
    chosen = _affordable(examples, origins)
    scored = chosen[examples.to_score(chosen)]
    samples, posed = with_negative_examples(examples, chosen, scored)
    reading = read(samples, origins, _longest(examples))
    folds, wanted = examples.folds[posed], hashed(examples.answers[posed], phrase_key)
    real = np.arange(len(posed)) < len(chosen)

    def finder(without: int | None) -> Finder:
        known = examples.answers[examples.folds != without]
        return Finder.learn(reading.of_cells(real & (folds != without)), known, wanted)

    def shortlist(fold: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        return finder(fold).shortlist(reading.of_cells(folds == fold))

    shortlists = parallel_map(shortlist, np.unique(examples.folds[scored]).tolist())
    places, features = (pd.concat(p, ignore_index=True) for p in zip(*shortlists, strict=True))
    cells = places["cell"].to_numpy()
    right = places["key"].to_numpy() == wanted[cells]
    parts = posed % 2 if len(scored) >= MANY_CELLS else folds
    ranker, chances = cross_fit_ranker(features, cells, right, parts[cells], seed)

    vocabulary = Vocabulary.of(column, examples.answers)
    best = best_of(places[real[cells]], chances[real[cells]], reading.texts)
    return FitResult(
        column.name,
        SpanPredictor(origins, reading.longest, finder(None), vocabulary, ranker),
        candidates(best.assign(cell=posed[best["cell"]]), vocabulary),
        examples.marking(scored),
        _importances(best, wanted),
    )


def _affordable(examples: LabeledSamples, origins: tuple[str, ...]) -> Ints:
    """The examples to learn from. Where not all fit, those with evidence come first."""
    order = np.argsort(~examples.asked, kind="stable")
    sample = order[:SAMPLE].tolist()
    texts = texts_of(examples.samples, origins, sample)
    characters = sum(min(len(text.text), MAX_CHARACTERS) for text in texts) / len(sample)
    return np.sort(order[: min(MAX_EXAMPLES, max(SAMPLE, int(MAX_TEXT / characters)))])


def _longest(examples: LabeledSamples) -> int:
    """One word more than nearly all answers have, since texts may split a word in two."""
    lengths = [len(plain_words(answer)) for answer in examples.answers[:MAX_EXAMPLES]]
    return min(int(np.quantile(lengths, 0.995, method="higher")) + 1, MAX_WORDS)


def _importances(best: pd.DataFrame, wanted: Ints) -> dict[str, float]:
    """The share of the right answers that each column or field gave."""
    top = best.drop_duplicates("cell")
    top = top[top["key"].to_numpy() == wanted[top["cell"].to_numpy()]]
    names = Counter(text.origin.partition(" ")[2] for text in top["text"])
    return {name: count / len(top) for name, count in names.items() if name}
