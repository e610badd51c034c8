"""A row beside one of its passages, which is what a scorer judges."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from prpmi.plugins.records import Passage
from prpmi.propose.records import Questions


class Pair(NamedTuple):
    """Does `passage` tell the value of `column` for `row`?"""

    column: str
    row: Mapping[str, str]
    passage: Passage


def pairs_of(questions: Questions) -> Iterator[tuple[int, Pair]]:
    """Every passage of `questions` in order, with the position of its cell."""
    for cell, evidence in enumerate(questions.evidence):
        if passages := [item for item in evidence if isinstance(item, Passage)]:
            row = questions.rows.record(cell)
            for passage in passages:
                yield cell, Pair(questions.column.name, row, passage)
