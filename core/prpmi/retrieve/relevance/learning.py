"""Learn a relevance scorer."""

from collections.abc import Mapping
from dataclasses import dataclass

from prpmi.propose.records import Examples, Questions
from prpmi.settings import Settings


@dataclass(frozen=True)
class Scorer:
    """Scores passages."""

    def rank(self, questions: Questions) -> Questions:
        """The same questions, with their passages scored."""
        return questions


def learn_scorer(examples: Mapping[str, Examples], settings: Settings) -> Scorer | None:
    """Learn a scorer, or return None if no example has a passage."""
    return None
