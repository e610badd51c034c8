"""Fit one tagger to each text column that states other columns' values.

All those columns are one task, so that they do not claim the same words, and so that a column with
few known cells learns from the others.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from prpmi.methods.budget import SETTLED, token_budget
from prpmi.methods.kernel.views import Embedder
from prpmi.methods.spans.texts import SAMPLE, searchable, split_units, splits_units
from prpmi.methods.tagger import crf
from prpmi.methods.tagger.features import WordFeatures, words_of
from prpmi.methods.tagger.model import Tagger, TagPredictor, locate
from prpmi.shared.arrays import Bools
from prpmi.shared.progress import track
from prpmi.shared.threads import parallel_map
from prpmi.types import Coverage, FitResult, TrainingData
from prpmi.validation.cross_fit import from_folds
from prpmi.values.column import Vocabulary

_LEAST_STATED = 0.4
_FEWEST_ROWS = 10
_MOST_LABELS = 40
_WORDS = 20_000
"""The most words that a tagger learns from. An encoder reads an eighth of its token budget."""
_PRIOR_CELLS = 10.0
_AMPLE_CELLS = 1_000
"""A lone category with so many known cells learns nothing from the other columns' words."""


def fit_taggers(data: TrainingData) -> Iterator[FitResult]:
    """Tag the texts that state several columns, with any encoder if several are to be filled."""
    for source, labels in track(list(_stated(data).items()), "Tagging words"):
        first, *others = data.examples.keys() & labels
        column = data.columns[first]
        ample = len(data.examples[first]) >= _AMPLE_CELLS and not (column.verbatim or column.form)
        if others or (len(labels) > 1 and not ample):
            yield from _fit(data, source, labels, bool(others and data.settings.model.encoder))


def fit_readers(data: TrainingData) -> Iterator[FitResult]:
    """Tag a text that states a lone column to fill, where the cheap methods leave room."""
    stated = _stated(data) if data.settings.model.encoder else {}
    for source, labels in track(list(stated.items()), "Reading words"):
        first, *others = data.examples.keys() & labels
        if not others and data.accuracy.get(first, 0) < SETTLED:
            yield from _fit(data, source, labels, with_encoder=True)


def _stated(data: TrainingData) -> dict[str, tuple[str, ...]]:
    """For each text that states a column to fill, those columns and as many others as fit."""
    sources = {
        one.name
        for examples in data.examples.values()
        for one in examples.inputs
        if one.wordy and one.origin == "column"
    }
    found = {}
    for source in (name for name in data.columns if name in sources):
        labels = [name for name in data.columns if name != source and _states(data, source, name)]
        if data.examples.keys() & labels:
            kept = sorted(labels, key=lambda name: name not in data.examples)[:_MOST_LABELS]
            found[source] = tuple(name for name in labels if name in kept)
    return found


def _states(data: TrainingData, source: str, name: str) -> bool:
    """Whether the column's values are parts of their own row's text, and not of any row's."""
    rows = np.flatnonzero(data.rows.known(source) & data.rows.known(name))[: SAMPLE // 3]
    texts, values = (data.rows.text[one][rows] for one in (source, name))
    if splits_units(data.columns[name]):
        texts, values = split_units(texts), split_units(values)
    lines, keys = ([searchable(text) for text in cells] for cells in (texts, values))
    own = sum(key in line and key != line for key, line in zip(keys, lines, strict=True))
    by_chance = sum(key in line for key, line in zip(keys, lines[1:], strict=False))
    return own - by_chance / 2 >= max(_LEAST_STATED * len(rows), 1)


def _fit(
    data: TrainingData, source: str, labels: tuple[str, ...], with_encoder: bool
) -> Iterator[FitResult]:
    embedder = Embedder.pinned(data.settings.model.encoder, data.runtime) if with_encoder else None
    most = min(token_budget(data) / 8, 2 * _WORDS) if with_encoder else _WORDS
    known = np.column_stack([data.rows.known(name) for name in labels])
    useful = known.sum(axis=1) * data.rows.known(source)
    rows = np.argsort(-useful, kind="stable")[: np.count_nonzero(useful)]
    rows = rows[np.cumsum([text.count(" ") + 1 for text in data.rows.text[source][rows]]) <= most]
    if len(rows) < _FEWEST_ROWS or not np.ptp(data.folds[rows]):
        return
    apart = any(splits_units(data.columns[name]) for name in labels)
    cells = (data.rows.text[name][rows] for name in (source, *labels))
    texts, *values = (split_units(one) if apart else one for one in cells)
    tokens = words_of(texts.tolist())
    features = WordFeatures.fit(texts.tolist(), tokens, embedder)
    (lexical, dense), gold = features.of(texts.tolist(), tokens), locate(tokens, values)
    owners, positions = tokens["text"].to_numpy(), tokens["position"].to_numpy()
    # A gap may be stated or not, so its label counts neither for a word nor against it.
    allowed = known[rows][owners].astype(float)

    def fit(train: Bools) -> Tagger:
        parts: list[Any] = [x[train] for x in (lexical, dense, owners, positions, gold, allowed)]
        return Tagger(source, labels, apart, features, crf.fit_weights(*parts))

    folds = np.unique(data.folds).tolist()
    whole, *others = parallel_map(fit, [data.folds[rows][owners] != fold for fold in (-1, *folds)])
    for label, name in enumerate(labels):
        if examples := data.examples.get(name):
            vocabulary = Vocabulary.of(data.columns[name], examples.answers)
            unseen = {
                f: TagPredictor(one, label, vocabulary)
                for f, one in zip(folds, others, strict=True)
            }
            examples = replace(examples, folds=data.folds[examples.positions])
            predictor, each = (
                TagPredictor(whole, label, vocabulary),
                len(rows) // len(folds) + len(rows) // 10,
            )
            yield from_folds(
                examples,
                predictor,
                unseen,
                each,
                importances={source: 1.0},
                covers=Coverage.ALL if data.columns[name].verbatim else Coverage.NONE,
                prior=_PRIOR_CELLS,
            )
