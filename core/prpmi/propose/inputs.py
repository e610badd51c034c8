"""The things that a text model reads for a cell: other columns, fields and passages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from prpmi.plugins.records import Evidence, Field, Passage
from prpmi.shared.arrays import Texts

if TYPE_CHECKING:
    from prpmi.propose.records import Questions

PASSAGES = "passages"
JOINT = "; "
"""Stands between the values of a field that has several."""
_MOST_FIELDS = 12
_MOST_VALUES = 3
_SAMPLE = 500
_PROSE_VALUES = 30


@dataclass(frozen=True)
class Input:
    """One column, one evidence field, or the passages."""

    name: str
    origin: Literal["column", "field", "passages"]
    numeric: bool = False
    wordy: bool = False
    """Whether it holds many different values in words, which a language model understands."""

    def texts(self, questions: Questions) -> Texts:
        """Its text for each question, or ""."""
        if self.origin == "column":
            return questions.rows.text[self.name]
        return np.array([self._text(found) for found in questions.evidence], dtype=object)

    def _text(self, evidence: Sequence[Evidence]) -> str:
        if self.origin == "field":
            values = (e.value for e in evidence if isinstance(e, Field) and e.name == self.name)
            return JOINT.join(list(dict.fromkeys(values))[:_MOST_VALUES])
        passages = [e for e in evidence if isinstance(e, Passage)][:_MOST_VALUES]
        return " ".join(f"{p.title}: {p.text}" if p.title else p.text for p in passages)


def find_inputs(questions: Questions) -> list[Input]:
    """Everything that there is to read for these questions, in the table's order."""
    inputs = [
        Input(name, "column", name in questions.rows.numbers)
        for name in questions.rows.text
        if name != questions.column.name
    ]
    evidence = [item for found in questions.evidence for item in found]
    fields = Counter(item.name for item in evidence if isinstance(item, Field))
    inputs += [Input(name, "field") for name, _ in fields.most_common(_MOST_FIELDS)]
    if fields.total() < len(evidence):
        inputs.append(Input(PASSAGES, "passages"))
    sample = questions.take(np.arange(min(len(questions), _SAMPLE)))
    return [
        one if one.numeric else Input(one.name, one.origin, wordy=_is_wordy(one.texts(sample)))
        for one in inputs
    ]


def _is_wordy(texts: Texts) -> bool:
    distinct = set(texts) - {""}
    with_words = sum(any(len(w) > 2 and w.isalpha() for w in text.split()) for text in distinct)
    varied = len(distinct) > min(_PROSE_VALUES, len(texts) / 2)
    return varied and with_words > len(distinct) / 2
