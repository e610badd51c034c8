"""Altered copies of examples, which teach the ranker what the known cells never show."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from prpmi.methods.spans import texts
from prpmi.plugins.protocols import Evidence, Passage
from prpmi.shared.arrays import Ints, Texts
from prpmi.types import LabeledSamples, Samples
from prpmi.validation.copies import mentions, misstated
from prpmi.values.text import words

SHARE = 0.15
"""Copies top up the examples that state no value, and those with a new number, to this share."""
SAMPLE = 500
NONSENSE_WORDS = 4
_OTHER_DIGITS = str.maketrans("0123456789", "3456789123")


class Copy(NamedTuple):
    """An example with other texts."""

    cell: int
    answer: str
    row: dict[str, str]
    evidence: list[Evidence]


def with_copies(
    examples: LabeledSamples, chosen: Ints, scored: Ints, origins: Collection[str]
) -> tuple[Samples, Ints, Texts]:
    """The `chosen` samples and then copies of some `scored` ones, with their examples and answers.

    In some the answer is removed, since a text may not state it. In others a number is replaced,
    since a text may state one that no known cell has.
    """
    asked, answers, sample = examples.samples, examples.answers, scored[:SAMPLE].tolist()
    columns = {n: cells for n, cells in asked.rows.text.items() if f"column {n}" in origins}

    def altered(
        cell: int, answer: str, in_row: Callable[[str], str], in_passage: Callable[[str], str]
    ) -> list[Copy]:
        row, found = (
            {name: cells[cell] for name, cells in columns.items()},
            list(asked.evidence[cell]),
        )
        evidence = [
            replace(e, text=in_passage(e.text)) if isinstance(e, Passage) else e for e in found
        ]
        copy = Copy(cell, answer, {name: in_row(text) for name, text in row.items()}, evidence)
        return [copy] if (copy.row, evidence) != (row, found) else []

    silent, novel = list[Copy](), list[Copy]()
    for cell in sample:
        answer, decoy = answers[cell], answers[cell - 1] if cell % 2 else ""
        removals = (partial(one, value=answer, decoy=decoy) for one in (misstated, _unstated))
        silent += altered(cell, answer, *removals)
        if texts.splits_units(asked.column):
            other = answer.translate(_OTHER_DIGITS)
            swap = partial(mentions(answer).sub, other.replace("\\", r"\\"))
            novel += altered(cell, other, swap, swap)
    wanted, lone = (
        round(SHARE * len(sample)),
        (np.unique(answers[sample], return_counts=True)[1] == 1).sum(),
    )
    copies = (
        silent[: max(wanted - (len(sample) - len(silent)), 0)]
        + novel[::-1][: max(wanted - lone, 0)]
    )

    owners = np.array([*chosen, *(copy.cell for copy in copies)], dtype=int)
    rows = asked.rows.take(owners)
    for place, copy in enumerate(copies, len(chosen)):
        for name, text in copy.row.items():
            rows.text[name][place] = text
    evidence = [*(asked.evidence[cell] for cell in chosen), *(copy.evidence for copy in copies)]
    labels = np.array([*answers[chosen], *(copy.answer for copy in copies)], dtype=object)
    return Samples(asked.column, rows, evidence), owners, labels


def _unstated(text: str, value: str, decoy: str) -> str:
    """A passage without the sentences that state `value`, but with `decoy` after nonsense."""
    if (line := texts.searchable(value)) not in texts.searchable(text):
        return text
    kept = [part for part in texts.SENTENCE_END.split(text) if line not in texts.searchable(part)]
    if decoy:
        kept.insert(1, f"{' '.join(words(text)[:NONSENSE_WORDS])[::-1]} {decoy}.")
    return " ".join(kept)
