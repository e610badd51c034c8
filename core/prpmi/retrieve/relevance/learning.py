"""Learn a relevance scorer, and rank passages with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prpmi.plugins.records import Evidence, Field, Passage
from prpmi.propose.records import Examples, Questions
from prpmi.retrieve.relevance.cheap import WordJudge
from prpmi.retrieve.relevance.cross_encoder import CrossEncoder
from prpmi.retrieve.relevance.labels import Labels, chat_labels, file_labels, held_answers
from prpmi.retrieve.relevance.pairs import Pair, pairs_of
from prpmi.retrieve.relevance.settings import as_relevance, as_share
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError

RIVAL_SHARE = 1 / 3
"""A passage that is less likely than this share of the best one would only dilute it."""


@dataclass(frozen=True)
class Scorer:
    """Scores passages from 1 to 5."""

    judges: dict[str, WordJudge]
    """A judge for each column, unless there is a cross-encoder."""
    cross_encoder: CrossEncoder | None
    keep: int
    minimum: float

    def rank(self, questions: Questions) -> Questions:
        """The same questions with their fields, then their relevant passages, best first."""
        found = list(pairs_of(questions))
        if not found:
            return questions
        scores = self.scores(questions.column.name, [pair for _, pair in found])
        kept: list[list[Passage]] = [[] for _ in questions.evidence]
        for (cell, pair), score in zip(found, scores, strict=True):
            if score >= self.minimum:
                kept[cell].append(replace(pair.passage, relevance=score))
        evidence: list[tuple[Evidence, ...]] = [
            (
                *(item for item in items if isinstance(item, Field)),
                *self._best(passages),
            )
            for items, passages in zip(questions.evidence, kept, strict=True)
        ]
        return replace(questions, evidence=evidence)

    def scores(self, column: str, pairs: Sequence[Pair]) -> list[float]:
        """The relevance of each of a column's pairs."""
        judge = self.cross_encoder or self.judges.get(column) or WordJudge.untaught()
        return [round(as_relevance(chance), 3) for chance in judge.chances(pairs).tolist()]

    def _best(self, passages: list[Passage]) -> list[Passage]:
        best = sorted(passages, key=lambda passage: -passage.relevance)[: self.keep]
        least = RIVAL_SHARE * as_share(best[0].relevance) if best else 0
        return [passage for passage in best if as_share(passage.relevance) >= least]


def learn_scorer(examples: Mapping[str, Examples], settings: Settings) -> Scorer | None:
    """Learn a scorer, or return None if no example has a passage."""
    examples = {name: known for name, known in examples.items() if any(pairs_of(known.questions))}
    if not examples:
        return None
    options = settings.relevance
    if options.scorer == "cross-encoder" and settings.preset == "fast":
        raise PrpmiError(
            "The fast preset uses no language model: choose another, or relevance.scorer=cheap."
        )
    given = _given_labels(examples, settings)
    if options.scorer == "cheap":
        judges = {
            name: WordJudge.from_labels(*given[name])
            if name in given
            else WordJudge.from_answers(*held_answers(known))
            for name, known in examples.items()
        }
        return Scorer(judges, None, options.keep, options.minimum)
    labels = [given.get(name) or _cell_labels(known) for name, known in examples.items()]
    pairs = [pair for part in labels for pair in part.pairs]
    tuned = CrossEncoder.tuned(pairs, np.concatenate([part.relevant for part in labels]), settings)
    return Scorer({}, tuned, options.keep, options.minimum)


def _given_labels(examples: Mapping[str, Examples], settings: Settings) -> dict[str, Labels]:
    """Labels from outside the table. A column without any learns from its known cells."""
    if settings.relevance.file:
        return file_labels(settings.relevance.file, examples)
    return chat_labels(examples, settings) if settings.chat.label_passages else {}


def _cell_labels(examples: Examples) -> Labels:
    pairs, holds, by_chance = held_answers(examples)
    judge = WordJudge.from_answers(pairs, holds, by_chance)
    return Labels(pairs, judge.hindsight(pairs, holds, by_chance))
