"""The parsed view of a batch of rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from prpmi.shared.arrays import Bools, Floats, Ints, Texts


@dataclass(frozen=True)
class Rows:
    """Rows by column, without the ignored columns. The arrays are shared: never change them."""

    text: Mapping[str, Texts]
    """Every column's cells in their tidy spelling, with "" where no value is known."""
    numbers: Mapping[str, Floats]
    """The numeric columns' values, with NaN where none is known."""

    def __len__(self) -> int:
        return len(next(iter(self.text.values()), ()))

    def known(self, column: str) -> Bools:
        """Which rows have a value in `column`."""
        return self.text[column].astype(bool)

    def take(self, positions: Ints) -> "Rows":
        """The rows at `positions`."""
        return Rows(
            {name: cells[positions] for name, cells in self.text.items()},
            {name: cells[positions] for name, cells in self.numbers.items()},
        )

    def hide(self, hidden: Mapping[str, Bools]) -> "Rows":
        """These rows with the marked cells of each named column blank."""
        text, numbers = dict(self.text), dict(self.numbers)
        for name, mask in hidden.items():
            text[name] = np.where(mask, "", text[name])
            if name in numbers:
                numbers[name] = np.where(mask, np.nan, numbers[name])
        return Rows(text, numbers)

    def record(self, position: int) -> dict[str, str]:
        """The known cells of one row."""
        return {name: cells[position] for name, cells in self.text.items() if cells[position]}
