"""What the rows of each entity say about one column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prpmi.audit.reading import Contents
from prpmi.audit.suspects.entities import codes_of
from prpmi.audit.suspects.records import Suspect
from prpmi.shared.arrays import Bools, Floats, Ints, Texts


@dataclass(frozen=True)
class Claims:
    """The cells of a column whose rows have a key. An option is one value for one entity."""

    key: str
    column: str
    rows: Ints
    keys: Texts
    values: Texts
    entities: Ints
    options: Ints
    readable: Bools
    """False for a text among numbers, which cannot be the truth."""

    @classmethod
    def of(cls, contents: Contents, key: str, column: str) -> "Claims":
        """Collect the claims, in row order."""
        text, strays = contents.rows.text, contents.strays[column]
        stated = text[column].copy()
        stated[list(strays)] = list(strays.values())
        rows = np.flatnonzero((stated != "") & (text[key] != ""))
        keys, values = text[key][rows], stated[rows]
        entities = codes_of(keys)
        options = pd.factorize(entities * len(rows) + codes_of(values))[0]
        return cls(key, column, rows, keys, values, entities, options, text[column][rows] != "")

    def for_option(self, weights: Floats | Bools) -> Floats:
        """For each claim, the total weight of the claims that say the same."""
        return np.bincount(self.options, weights)[self.options].astype(float)

    def for_entity(self, weights: Floats | Bools) -> Floats:
        """For each claim, the total weight of the claims about its entity."""
        return np.bincount(self.entities, weights)[self.entities].astype(float)

    def leaders(self, scores: Floats) -> Ints:
        """For each claim, the best-scoring claim about its entity. Ties go by spelling."""
        spelling = pd.factorize(self.values, sort=True)[0]
        order = np.lexsort((spelling, -scores, self.entities))
        return order[np.searchsorted(self.entities[order], self.entities)]

    def suspects(
        self, doubted: Bools, chances: Floats, leaders: Ints, method: str
    ) -> list[Suspect]:
        """The `doubted` claims, each with its leader as the suggestion."""
        everyone = np.ones(len(self.rows))
        backers, totals = self.for_option(everyone), self.for_entity(everyone)
        return [
            Suspect(
                int(self.rows[claim]) + 1,
                self.column,
                self.values[claim],
                self.values[leaders[claim]],
                float(chances[claim]),
                method,
                "known rows",
                f"{backers[leaders[claim]]:.0f} of {totals[claim]:.0f} "
                f"with {self.key} = {self.keys[claim]} have the suggestion",
            )
            for claim in np.flatnonzero(doubted & self.readable[leaders])
        ]
