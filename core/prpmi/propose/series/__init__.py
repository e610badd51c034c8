"""Propose values from a row's neighbours in time."""

from collections.abc import Iterable

from prpmi.propose.records import Learned, Lesson


def learn_series(lesson: Lesson) -> Iterable[Learned]:
    return ()
