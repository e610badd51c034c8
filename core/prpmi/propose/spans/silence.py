"""Copies of examples whose passages no longer state the answer.

A cell is often empty because the sources lack its value too. Where nearly every known cell's
passages state it, only such copies teach that the likeliest phrase can be wrong,
and that a value counts for less in a wording that no example had.
"""

from dataclasses import replace

import numpy as np

from prpmi.plugins.records import Evidence, Passage
from prpmi.propose.records import Examples, Questions
from prpmi.propose.spans.sources import line_of
from prpmi.propose.spans.tokens import SENTENCE_END
from prpmi.shared.arrays import Ints
from prpmi.shared.text import words

SILENT_SHARE = 0.15
SAMPLE = 500
STRANGE_WORDS = 4


def with_silent_copies(examples: Examples, chosen: Ints, scored: Ints) -> tuple[Questions, Ints]:
    """The `chosen` questions, then copies of some `scored` ones, and the example behind each."""
    asked, sample = examples.questions, scored[:SAMPLE].tolist()
    copies = {}
    for cell in sample:
        evidence, answer = list(asked.evidence[cell]), line_of(examples.answers[cell])
        decoy = examples.answers[cell - 1] if cell % 2 else ""
        if (silent := [_silenced(item, answer, decoy) for item in evidence]) != evidence:
            copies[cell] = silent
    lacking = round(SILENT_SHARE * len(sample)) - (len(sample) - len(copies))
    copied = list(copies)[: max(lacking, 0)]
    posed = np.array([*chosen, *copied], dtype=int)
    found = [*(asked.evidence[cell] for cell in chosen), *(copies[cell] for cell in copied)]
    return Questions(asked.column, asked.rows.take(posed), found), posed


def _silenced(item: Evidence, answer: str, decoy: str) -> Evidence:
    """A passage without the sentences that state `answer`, and with `decoy` among strange words."""
    if not isinstance(item, Passage) or answer not in line_of(item.text):
        return item
    kept = [part for part in SENTENCE_END.split(item.text) if answer not in line_of(part)]
    if decoy:
        kept.insert(1, f"{' '.join(words(item.text)[:STRANGE_WORDS])[::-1]} {decoy}.")
    return replace(item, text=" ".join(kept))
