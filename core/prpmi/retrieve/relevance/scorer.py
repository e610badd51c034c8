"""Learn a relevance scorer, and rank passages with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from prpmi.plugins.protocols import Evidence, Field, Passage
from prpmi.retrieve.relevance.chat import score_passages
from prpmi.retrieve.relevance.cheap import OverlapClassifier
from prpmi.retrieve.relevance.cross_encoder import CrossEncoder
from prpmi.retrieve.relevance.passages import Pair, pairs_of, terms
from prpmi.settings import Relevance, Settings, as_relevance, as_share
from prpmi.shared.arrays import Bools, Floats
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import Options, first_fault
from prpmi.types import LabeledSamples, Samples
from prpmi.values.text import as_line

MAX_PAIRS = 6_000
"""The most passages that one column's scorer learns from."""
BASE_RATE_SAMPLE = 100
"""How many passages show how often an answer turns up by chance."""


Labels = tuple[list[Pair], Floats]
"""Passages, and how relevant each is from 0 to 1."""
MIN_SHARE_OF_BEST = 1 / 3
"""A passage that is less likely than this share of the best one would only dilute it."""


class _Line(Options):
    """A line of a label file."""

    row: dict[str, str]
    text: str
    score: Relevance
    title: str = ""
    column: str = ""


def _distant_labels(examples: LabeledSamples) -> tuple[list[Pair], Bools, Floats]:
    """Known cells' passages, whether each holds the answer, and how often any passage does."""
    found = list(islice(pairs_of(examples.samples), MAX_PAIRS))
    lines = [pair.page.line for _, pair in found]
    keys = [as_line(terms(str(examples.answers[cell]))) for cell, _ in found]
    others = lines[:: len(lines) // BASE_RATE_SAMPLE + 1]
    # One occurrence does not make an answer common, as it may be in the row's own passage.
    seen = {key: max(sum(key in line for line in others) - 1, 0.1) for key in set(keys)}
    has_answer = np.array([key in line for key, line in zip(keys, lines, strict=True)], bool)
    base_rates = np.array([seen[key] for key in keys]) / (len(others) + 1)
    return [pair for _, pair in found], has_answer, base_rates


def _file_labels(path: Path, examples: Mapping[str, LabeledSamples]) -> dict[str, Labels]:
    """Each column's labels from a JSON Lines file. A line that names no column serves all."""
    lines = _read_lines(path)
    labels = {}
    for column, known in examples.items():
        readable = known.samples.rows.text.keys() - {column}
        pairs, scores = [], []
        for line in lines:
            row = {name: cell for name, cell in line.row.items() if cell and name in readable}
            if row and line.column in ("", column):
                pairs.append(Pair(column, row, Passage(line.text, str(path), line.title)))
                scores.append(as_share(line.score))
        if pairs:
            labels[column] = pairs, np.array(scores)
    if not labels:
        raise PrpmiError(
            f"No line of {path} is of use: `row` must hold cells under the table's column names, "
            "and `column`, where given, must be one that is filled."
        )
    return labels


def _chat_labels(examples: Mapping[str, LabeledSamples], settings: Settings) -> dict[str, Labels]:
    """Each column's labels from the chat model, with `chat.max_labels` shared out evenly."""
    labels = {}
    budget = settings.chat.max_labels
    for done, (column, known) in enumerate(examples.items()):
        share = -(-budget // (len(examples) - done))
        pairs = [pair for _, pair in islice(pairs_of(known.samples), share)]
        budget -= len(pairs)
        if scored := score_passages(pairs, known, settings):
            shares = np.array([as_share(score) for _, score in scored])
            labels[column] = [pair for pair, _ in scored], shares
    return labels


def _read_lines(path: Path) -> Sequence[_Line]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise PrpmiError(f"Cannot read relevance.file {path} as UTF-8 text: {error}") from None
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            lines += [_Line.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            place, cause = first_fault(error)
            raise PrpmiError(f"{path}, line {number}{place and ', '}{place}: {cause}.") from None
    return lines


@dataclass(frozen=True)
class Scorer:
    classifiers: dict[str, OverlapClassifier]
    """One for each column, unless there is a cross-encoder."""
    cross_encoder: CrossEncoder | None
    keep: int
    minimum: float

    def rank(self, samples: Samples) -> Samples:
        """The same samples with their fields, then their relevant passages, best first."""
        found = list(pairs_of(samples))
        if not found:
            return samples
        scores = self.scores(samples.column.name, [pair for _, pair in found])
        kept: list[list[Passage]] = [[] for _ in samples.evidence]
        for (cell, pair), score in zip(found, scores, strict=True):
            if score >= self.minimum:
                kept[cell].append(replace(pair.passage, relevance=score))
        evidence: list[tuple[Evidence, ...]] = [
            (*(item for item in items if isinstance(item, Field)), *self._best(passages))
            for items, passages in zip(samples.evidence, kept, strict=True)
        ]
        return replace(samples, evidence=evidence)

    def scores(self, column: str, pairs: Sequence[Pair]) -> list[float]:
        """The relevance of each of a column's pairs."""
        classifier = (
            self.cross_encoder or self.classifiers.get(column) or OverlapClassifier.untrained()
        )
        return [round(as_relevance(prob), 3) for prob in classifier.predict_proba(pairs).tolist()]

    def _best(self, passages: list[Passage]) -> list[Passage]:
        best = sorted(passages, key=lambda passage: -passage.relevance)[: self.keep]
        least = MIN_SHARE_OF_BEST * as_share(best[0].relevance) if best else 0
        return [passage for passage in best if as_share(passage.relevance) >= least]


def fit_scorer(examples: Mapping[str, LabeledSamples], settings: Settings) -> Scorer | None:
    """Fit a scorer, unless no example has a passage.

    A column without labels from a file or the chat model learns from its known cells.
    """
    examples = {name: known for name, known in examples.items() if any(pairs_of(known.samples))}
    if not examples:
        return None
    options = settings.relevance
    if options.scorer == "cross-encoder" and not settings.recipe.pretrained:
        raise PrpmiError(
            "The fast preset uses no language model: choose another, or relevance.scorer=cheap."
        )
    if options.file:
        given = _file_labels(options.file, examples)
    else:
        given = _chat_labels(examples, settings) if settings.chat.label_passages else {}
    if options.scorer == "cheap":
        classifiers = {
            name: OverlapClassifier.from_labels(*given[name])
            if name in given
            else OverlapClassifier.from_answers(*_distant_labels(known))
            for name, known in examples.items()
        }
        return Scorer(classifiers, None, options.keep, options.minimum)
    labels = [given.get(name) or _cell_labels(known) for name, known in examples.items()]
    pairs = [pair for some, _ in labels for pair in some]
    tuned = CrossEncoder.tuned(
        pairs, np.concatenate([relevant for _, relevant in labels]), settings
    )
    return Scorer({}, tuned, options.keep, options.minimum)


def _cell_labels(examples: LabeledSamples) -> Labels:
    pairs, has_answer, base_rates = _distant_labels(examples)
    classifier = OverlapClassifier.from_answers(pairs, has_answer, base_rates)
    return pairs, classifier.posterior(pairs, has_answer, base_rates)
