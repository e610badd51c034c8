"""Read numbers and dates from cell text, and write them back in the same form."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prpmi.shared.arrays import Floats, Texts


@dataclass(frozen=True)
class Form:
    """How one column spells its values."""

    decimals: int

    def parse(self, texts: Texts) -> Floats:
        """The value of each text, or NaN."""
        return pd.to_numeric(texts, errors="coerce").astype(np.float64)

    def format(self, values: Floats) -> Texts:
        """Each value rounded and spelt as the column would."""
        return np.array([f"{value:.{self.decimals}f}" for value in values], dtype=object)
