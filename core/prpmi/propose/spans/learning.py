"""Fit the span method to each column whose values are stated in the row or its evidence."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from prpmi.profile.vocabulary import Vocabulary
from prpmi.propose.records import Examples, Learned, Lesson
from prpmi.propose.spans.proposer import SpanProposer, best_of, candidates
from prpmi.propose.spans.ranker import cross_fit
from prpmi.propose.spans.reading import read
from prpmi.propose.spans.shortlist import Finder
from prpmi.propose.spans.silence import with_silent_copies
from prpmi.propose.spans.sources import SAMPLE, stating_origins, texts_of
from prpmi.propose.spans.tokens import MAX_CHARACTERS, hashed, phrase_key, plain_words
from prpmi.shared.arrays import Ints
from prpmi.shared.progress import track
from prpmi.shared.threads import spread

MAX_EXAMPLES = 10_000
MAX_TEXT = 6_000_000
"""The most examples, and characters of their texts, that one column learns from."""
MAX_WORDS = 8
"""The longest value that is found whole."""
MANY_CELLS = 1_500
"""With so many, a ranker that learned from half of them can score the other half."""


def learn_spans(lesson: Lesson) -> Iterator[Learned]:
    """Learn where each column's values are stated. Other columns cost next to nothing."""
    for examples in track(list(lesson.examples.values()), "Finding values in text"):
        if (origins := stating_origins(examples)) and len(set(examples.folds)) > 1:
            yield _learn_column(examples, origins, lesson.settings.seed)


def _learn_column(examples: Examples, origins: tuple[str, ...], seed: int) -> Learned:
    column = examples.questions.column
    chosen = _affordable(examples, origins)
    scored = chosen[examples.to_score(chosen)]
    questions, posed = with_silent_copies(examples, chosen, scored)
    reading = read(questions, origins, _longest(examples))
    folds, wanted = examples.folds[posed], hashed(examples.answers[posed], phrase_key)
    real = np.arange(len(posed)) < len(chosen)

    def finder(without: int | None) -> Finder:
        known = examples.answers[examples.folds != without]
        return Finder.learn(reading.of_cells(real & (folds != without)), known, wanted)

    def shortlist(fold: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        return finder(fold).shortlist(reading.of_cells(folds == fold))

    shortlists = spread(shortlist, np.unique(examples.folds[scored]).tolist())
    places, features = (pd.concat(p, ignore_index=True) for p in zip(*shortlists, strict=True))
    cells = places["cell"].to_numpy()
    right = places["key"].to_numpy() == wanted[cells]
    parts = posed % 2 if len(scored) >= MANY_CELLS else folds
    ranker, chances = cross_fit(features, cells, right, parts[cells], seed)

    vocabulary = Vocabulary.of(column, examples.answers)
    best = best_of(places[real[cells]], chances[real[cells]], reading.texts)
    return Learned(
        column.name,
        SpanProposer(origins, reading.longest, finder(None), vocabulary, ranker),
        candidates(best.assign(cell=posed[best["cell"]]), vocabulary),
        examples.marking(scored),
        _reliance(best, wanted),
    )


def _affordable(examples: Examples, origins: tuple[str, ...]) -> Ints:
    """The examples to learn from. Where not all fit, those with evidence come first."""
    order = np.argsort(~examples.asked, kind="stable")
    sample = order[:SAMPLE].tolist()
    texts = texts_of(examples.questions, origins, sample)
    characters = sum(min(len(text.text), MAX_CHARACTERS) for text in texts) / len(sample)
    return np.sort(order[: min(MAX_EXAMPLES, max(SAMPLE, int(MAX_TEXT / characters)))])


def _longest(examples: Examples) -> int:
    """One word more than nearly all answers have, since texts may split a word in two."""
    lengths = [len(plain_words(answer)) for answer in examples.answers[:MAX_EXAMPLES]]
    return min(int(np.quantile(lengths, 0.995, method="higher")) + 1, MAX_WORDS)


def _reliance(best: pd.DataFrame, wanted: Ints) -> dict[str, float]:
    """The share of the right answers that each column or field gave."""
    top = best.drop_duplicates("cell")
    top = top[top["key"].to_numpy() == wanted[top["cell"].to_numpy()]]
    names = Counter(text.origin.partition(" ")[2] for text in top["text"])
    return {name: count / len(top) for name, count in names.items() if name}
