"""Copy a value from the row's own cells or from its passages."""

from collections.abc import Iterable

from prpmi.propose.records import Learned, Lesson


def learn_spans(lesson: Lesson) -> Iterable[Learned]:
    """Learn where each column's values are stated."""
    return ()
