"""Doubt a text that stands among numbers or dates."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from prpmi.audit.reading import Strays
from prpmi.audit.suspects.records import Suspect, is_habit
from prpmi.profile.column import Column
from prpmi.profile.distinct import tally
from prpmi.profile.forms import Form
from prpmi.profile.kinds import Kind

METHOD = "unreadable"
_GARBLED, _MEANT = 0.95, 0.2
_BOUND = re.compile(r"[<>≤≥~]=? ?[-+]?\d.*|[\d.,]+ ?\+")
_DIGITS = re.compile(r"\d+")
_MOST_WORDS = 8


def doubt_strays(column: Column, form: Form, strays: Strays, cells: int) -> Iterator[Suspect]:
    """Doubt each of the `strays` in a column of so many known `cells`.

    A common word such as "withheld", or a common pattern such as "10-19", is meant.
    """
    counts = Counter(strays.values())
    patterns = tally((_DIGITS.sub("0", text), count) for text, count in counts.items())
    evidence = f"the column holds {'dates or times' if column.kind is Kind.DATE else 'numbers'}"
    verdicts = {}
    for text in counts:
        value = _opening_value(text, form)
        meant = _BOUND.fullmatch(text) or is_habit(patterns[_DIGITS.sub("0", text)], cells)
        verdicts[text] = (value, _MEANT if meant and not value else _GARBLED)
    for row, text in strays.items():
        yield Suspect(row + 1, column.name, text, *verdicts[text], METHOD, evidence=evidence)


def _opening_value(text: str, form: Form) -> str:
    """The value that `text` opens with, if only a remark follows: "12 kg (estimated)"."""
    words = text.split()
    for count in range(min(len(words) - 1, _MOST_WORDS), 0, -1):
        opening = " ".join(words[:count])
        spelt = form.respell([opening], form.parse(np.array([opening], dtype=object)))[0]
        if spelt == opening and not _DIGITS.search(" ".join(words[count:])):
            return spelt
    return ""
