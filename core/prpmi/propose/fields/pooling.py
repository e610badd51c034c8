"""Pool the claims of several fields: agreement adds up, and disagreement takes away."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prpmi.plugins.records import Field
from prpmi.propose.records import Candidates, Citation, uncited
from prpmi.shared.arrays import Bools, Floats, Ints, Texts

_LEAST_DOUBT = 0.001
_FEATURES = 3


@dataclass(frozen=True)
class Votes:
    """One field's claims about some cells, each with its measured chance of being right."""

    cells: Ints
    values: Texts
    chances: Floats
    copied: Bools
    fields: Texts


def pool(votes: Sequence[Votes]) -> Candidates:
    """Add up each value's odds over the fields, against odds of 1 that all are wrong.

    A lone field keeps its chances. Adding odds, not multiplying them, allows for tables that
    repeat one another.
    """
    if not any(len(one.cells) for one in votes):
        nothing = np.zeros((0, _FEATURES))
        return Candidates(np.zeros(0, int), np.zeros(0, object), nothing[:, 0], uncited, nothing)
    claims = pd.concat([_odds(one) for one in votes if len(one.cells)], ignore_index=True)
    claims = claims.sort_values("odds", ascending=False, kind="stable")
    best = claims.groupby(["cell", "value"]).agg(
        odds=("odds", "sum"),
        copied=("copied", "first"),
        field=("field", "first"),
        backers=("odds", "size"),
    )
    cells, values = (best.index.get_level_values(level).to_numpy() for level in (0, 1))
    odds, copied, fields = (best[name].to_numpy() for name in ("odds", "copied", "field"))
    matches = [field.match for field in fields]
    return Candidates(
        cells,
        values.astype(object),
        odds / (1 + np.bincount(cells, odds)[cells]),
        lambda entry: _cite(fields[entry], values[entry], copied[entry]),
        np.column_stack([copied, matches, np.log(best["backers"])]).astype(float),
    )


def _odds(votes: Votes) -> pd.DataFrame:
    claims = pd.DataFrame(
        {"cell": votes.cells, "value": votes.values, "copied": votes.copied, "field": votes.fields}
    )
    claims["odds"] = votes.chances
    claims = claims.sort_values("odds", ascending=False, kind="stable")
    claims = claims.drop_duplicates(["cell", "value"])
    by_cell = claims.groupby("cell")["odds"]
    # Chances that were measured one at a time may add up to more than 1.
    total, highest = by_cell.transform("sum"), by_cell.transform("max")
    doubt = np.maximum(1 - total, (1 - highest) / 2)
    claims["odds"] /= np.maximum(doubt, _LEAST_DOUBT)
    return claims[claims["odds"] > 0]


def _cite(field: Field, value: str, copied: bool) -> Citation:
    quote = f"{field.name} = {field.value}"
    if not copied:
        quote += f", which goes with {value} in the known rows"
    return Citation(field.source, quote, outside=True)
