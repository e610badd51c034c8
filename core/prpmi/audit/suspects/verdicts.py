"""Settle the witnesses' doubts: one for each cell, and none that another wrong cell explains."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from prpmi.audit.suspects import numbers, sources, strays, typos
from prpmi.audit.suspects.records import LIKELY, Suspect

_ON_THEIR_OWN = (numbers.METHOD, sources.METHOD, strays.METHOD, typos.METHOD)
"""These doubts stand whatever else is wrong in the row."""
_TIE = 0.05

Grounds = Mapping[str, Collection[str]]
"""For each column, the columns that it is judged by."""


def in_order(suspects: Iterable[Suspect], columns: Sequence[str]) -> list[Suspect]:
    """The suspects by row, and then in the order of `columns`."""
    places = {name: place for place, name in enumerate(columns)}
    return sorted(suspects, key=lambda one: (one.row, places[one.column]))


def settle(doubts: Iterable[Suspect], grounds: Grounds, columns: Sequence[str]) -> list[Suspect]:
    """The doubts that stand, one for each cell."""
    merged = in_order(_merged(doubts), columns)
    rows = (list(row) for _, row in groupby(merged, attrgetter("row")))
    return [kept for row in rows for one in row if (kept := _among(one, row, grounds))]


def _merged(doubts: Iterable[Suspect]) -> Iterable[Suspect]:
    """Each cell's gravest doubt, with the suggestion of the gravest that has one."""
    cells: dict[tuple[int, str], Suspect] = {}
    for doubt in sorted(doubts, key=attrgetter("confidence"), reverse=True):
        cell = (doubt.row, doubt.column)
        gravest = cells.setdefault(cell, doubt)
        if doubt.suggestion and doubt.confidence >= LIKELY and not gravest.suggestion:
            cells[cell] = doubt._replace(confidence=gravest.confidence)
    return cells.values()


def _among(suspect: Suspect, row: Sequence[Suspect], grounds: Grounds) -> Suspect | None:
    """A wrong country makes the town look wrong too, and mending both would mend nothing."""
    if suspect.method in _ON_THEIR_OWN:
        return suspect
    rivals = (one for one in row if one is not suspect and one.column in grounds[suspect.column])
    rival = max(rivals, key=attrgetter("confidence"), default=None)
    if rival is None or rival.confidence < suspect.confidence - _TIE:
        return suspect
    if rival.confidence > suspect.confidence + _TIE or rival.method in _ON_THEIR_OWN:
        return None
    evidence = f"it conflicts with {rival.column} = {rival.value}, and either may be wrong"
    confidence = min(suspect.confidence, LIKELY)
    return suspect._replace(suggestion="", confidence=confidence, evidence=evidence)
