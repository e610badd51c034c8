"""Doubt a text that stands among numbers or dates."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from prpmi.audit.reading import Strays
from prpmi.audit.suspects.records import Suspect
from prpmi.profile.column import Column
from prpmi.profile.forms import Form
from prpmi.profile.kinds import Kind

METHOD = "unreadable"
_GARBLED, _MEANT = 0.95, 0.2
_HABIT_CELLS, _HABIT_SHARE = 3, 0.02
"""A word such as "withheld" is meant once it is this common."""
_BOUND = re.compile(r"[<>≤≥~]=? ?[-+]?\d.*|[\d.,]+ ?\+")
_DIGIT = re.compile(r"\d")
_MOST_WORDS = 8


def doubt_strays(column: Column, form: Form, strays: Strays, cells: int) -> Iterator[Suspect]:
    """Doubt each of the `strays` in a column of so many known `cells`."""
    counts = Counter(strays.values())
    habit = max(_HABIT_CELLS, _HABIT_SHARE * cells)
    evidence = f"the column holds {'dates or times' if column.kind is Kind.DATE else 'numbers'}"
    verdicts = {
        text: ("", _MEANT)
        if _BOUND.fullmatch(text) or (count >= habit and not _DIGIT.search(text))
        else (_opening_value(text, form), _GARBLED)
        for text, count in counts.items()
    }
    for row, text in strays.items():
        yield Suspect(row + 1, column.name, text, *verdicts[text], METHOD, evidence=evidence)


def _opening_value(text: str, form: Form) -> str:
    """The value that `text` opens with, if only a remark follows: "12 kg (estimated)"."""
    words = text.split()
    for count in range(min(len(words) - 1, _MOST_WORDS), 0, -1):
        opening = " ".join(words[:count])
        spelt = form.respell([opening], form.parse(np.array([opening], dtype=object)))[0]
        if spelt == opening and not _DIGIT.search(" ".join(words[count:])):
            return spelt
    return ""
