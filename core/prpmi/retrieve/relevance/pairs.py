"""A row beside one of its passages, which is what a scorer judges."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from prpmi.plugins.records import Passage
from prpmi.propose.records import Questions
from prpmi.retrieve.relevance.pages import Page, page_of


class Pair(NamedTuple):
    """Does `passage` tell the value of `column` for `row`?"""

    column: str
    row: Mapping[str, str]
    passage: Passage

    @property
    def page(self) -> Page:
        """The passage's words."""
        return page_of(self.passage.title, self.passage.text)


def pairs_of(questions: Questions) -> Iterator[tuple[int, Pair]]:
    """Every passage of `questions` in order, with the position of its cell."""
    for cell, evidence in enumerate(questions.evidence):
        if passages := [item for item in evidence if isinstance(item, Passage)]:
            row = questions.rows.record(cell)
            for passage in passages:
                yield cell, Pair(questions.column.name, row, passage)
