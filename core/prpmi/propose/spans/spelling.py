"""Spell a phrase as its column would."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prpmi.profile.column import Column
from prpmi.shared.arrays import Texts


@dataclass(frozen=True)
class Speller:
    """Spells."""

    def spell(self, places: pd.DataFrame, column: Column) -> Texts:
        """Each line's value."""
        lines = zip(places["text"], places["begin"], places["end"], places["known"], strict=True)
        return np.array([k or t.text[b:e] for t, b, e, k in lines], dtype=object)
