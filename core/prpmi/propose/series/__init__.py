"""Propose values from the rows nearest in time, or from the rest of a row's group."""

from collections.abc import Iterator

from prpmi.gaps.groups import Groupings
from prpmi.propose.records import Learned, Lesson, each_column
from prpmi.propose.series.companions import Companions
from prpmi.propose.series.interpolation import learn_interpolation
from prpmi.propose.series.nearest import learn_nearest
from prpmi.propose.series.peers import learn_peers
from prpmi.propose.series.posing import Posing


def learn_series(lesson: Lesson) -> Iterator[Learned]:
    """Learn each column from its neighbours in time or, where groups lack it, from its group."""
    timeline = lesson.timeline
    groupings = Groupings(lesson.rows, timeline)
    companions = Companions.of((lesson.whole or lesson).rows, timeline) if timeline else None

    def learn(name: str) -> list[Learned]:
        examples, learned = lesson.examples[name], None
        numeric = examples.numbers is not None
        if companions and (posing := Posing.of(lesson, name, companions)):
            learned = (learn_interpolation if numeric else learn_nearest)(posing)
        if learned is None and examples.grouped and name in lesson.wanted:
            grouping = groupings.lacking(name, lesson.wanted[name])
            learned = learn_peers(lesson, examples, grouping) if grouping else None
        return [learned] if learned else []

    served = [
        name
        for name, examples in lesson.examples.items()
        if (timeline or examples.grouped) and examples.can_be_lent
    ]
    return each_column(learn, served, "Reading neighbours", boosts=True)
