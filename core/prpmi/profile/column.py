"""What is known about one column."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from prpmi.profile.casing import caseless
from prpmi.profile.distinct import factorize
from prpmi.profile.forms import Form
from prpmi.profile.kinds import Kind
from prpmi.profile.markers import AMONG_NUMBERS, ANYWHERE
from prpmi.shared.arrays import Bools, Floats, Texts


@dataclass(frozen=True)
class Column:
    """A column's kind, and how its cells are spelt."""

    name: str
    kind: Kind
    mostly_unique: bool = False
    """Whether most known values occur once, as ids and names do. Never so for a numeric kind."""
    form: Form | None = None
    """How to read and write the values of a numeric kind."""
    markers: tuple[str, ...] = ()
    """Texts besides the empty one that mark a gap: those seen, and those that the user named."""
    codes: tuple[float, ...] = ()
    """Extreme codes such as -999: no gap, and nothing to learn from."""
    literals: tuple[str, ...] = ()
    """Usual markers that are real values here, as NA is among country codes."""
    spellings: dict[str, str] = field(default_factory=dict, hash=False, repr=False)
    """A category's commonest spelling, by caseless key."""
    maybe_zero: tuple[str, ...] = ()
    """Markers that may mean zero here. They stay as they are, unless every gap is to be filled."""
    stored_as: str = ""
    """The kind that the source's own type declared, if it did."""

    @cached_property
    def gap_texts(self) -> frozenset[str]:
        """Every text that is a gap here, whether or not the fit saw it."""
        usual = AMONG_NUMBERS if self.form else ANYWHERE
        return usual.difference(self.literals, self.maybe_zero).union(self.markers, [""])

    def parse(self, cells: Texts) -> tuple[Texts, Floats | None, Bools]:
        """The cells' tidy text, their values in a numeric column, and which of them are gaps."""
        distinct, positions = factorize(cells)
        gap_texts = self.gap_texts
        texts = [" ".join(text.split()) for text in distinct]
        texts = ["" if text in gap_texts else text for text in texts]
        gaps = np.array([not text for text in texts], dtype=bool)
        numbers = None
        if self.form:
            values = self.form.read(texts)
            for code in self.codes:
                values[values == code] = np.nan
            texts, numbers = self.form.respell(texts, values), values[positions]
        elif self.spellings:
            texts = [text and self.spellings.get(caseless(text), text) for text in texts]
        return np.array(texts, dtype=object)[positions], numbers, gaps[positions]
