"""Learn a relevance scorer, and rank passages with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prpmi.plugins.records import Field, Passage
from prpmi.propose.records import Examples, Questions
from prpmi.retrieve.relevance.cheap import WordJudge
from prpmi.retrieve.relevance.labels import held_answers, sample_pairs
from prpmi.retrieve.relevance.pairs import Pair, pairs_of
from prpmi.retrieve.relevance.settings import HIGHEST, LOWEST, RelevanceSettings
from prpmi.settings import Settings


@dataclass(frozen=True)
class Scorer:
    """Scores passages from 1 to 5."""

    judges: dict[str, WordJudge]
    settings: RelevanceSettings

    def rank(self, questions: Questions) -> Questions:
        """The same questions with their fields, then their relevant passages, best first."""
        found = list(pairs_of(questions))
        if not found:
            return questions
        scores = self.scores([pair for _, pair in found])
        kept: list[list[Passage]] = [[] for _ in questions.evidence]
        for (cell, pair), score in zip(found, scores, strict=True):
            if score >= self.settings.minimum:
                kept[cell].append(replace(pair.passage, relevance=score))
        evidence = [
            (
                *(item for item in items if isinstance(item, Field)),
                *sorted(passages, key=lambda passage: -passage.relevance)[: self.settings.keep],
            )
            for items, passages in zip(questions.evidence, kept, strict=True)
        ]
        return replace(questions, evidence=evidence)

    def scores(self, pairs: Sequence[Pair]) -> list[float]:
        """The relevance of each of one column's pairs."""
        chances = self.judges[pairs[0].column].chances(pairs)
        return np.round(LOWEST + (HIGHEST - LOWEST) * chances, 3).tolist()


def learn_scorer(examples: Mapping[str, Examples], settings: Settings) -> Scorer | None:
    """Learn a scorer, or return None if no example has a passage."""
    judges = {}
    for name, known in examples.items():
        pairs, answers = sample_pairs(known)
        judges[name] = WordJudge.from_answers(pairs, *held_answers(pairs, answers))[0]
    return Scorer(judges, settings.relevance)
