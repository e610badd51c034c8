"""Spell a copied value as its column would, down to the brackets of "[us]"."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from prpmi.profile.column import Column
from prpmi.profile.distinct import factorize
from prpmi.profile.vocabulary import Vocabulary
from prpmi.shared.arrays import Bools, Texts

_WRAPPED_SHARE = 0.9
_FEWEST_WRAPPED = 3
_WRAPPED = re.compile(r"(\W*)(.*\w)?(\W*)", re.DOTALL)


@dataclass(frozen=True)
class Spelling:
    """A column's vocabulary, and the punctuation that it puts around every value."""

    vocabulary: Vocabulary
    wrapping: tuple[str, str]

    @classmethod
    def of(cls, column: Column, answers: Texts) -> "Spelling":
        """Learn from known cells."""
        distinct = [] if column.form else set(answers)
        wrappings = Counter(_unwrap(answer)[::2] for answer in distinct)
        least = max(_WRAPPED_SHARE * len(distinct), _FEWEST_WRAPPED)
        before, after = next((w for w, count in wrappings.items() if count >= least), ("", ""))
        return cls(Vocabulary.of(column, answers), (before, after))

    def spell(self, texts: Texts) -> Texts:
        """Each text as the column would write it, or "" where it cannot be a value there."""
        distinct, positions = factorize(texts)
        return np.array([self._spell(text) for text in distinct], dtype=object)[positions]

    def same(self, spelt: Texts, answers: Texts) -> Bools:
        """Where a spelt value is the answer: for a number, once both are rounded alike."""
        return spelt == (self.spell(answers) if self.vocabulary.form else answers)

    def _spell(self, text: str) -> str:
        if any(self.wrapping):
            text = _unwrap(text)[1].join(self.wrapping)
        return self.vocabulary.spell(text) or ""


def _unwrap(text: str) -> tuple[str, ...]:
    parts = _WRAPPED.match(text)
    return parts.groups("") if parts else ("", text, "")
