"""Doubt a cell that differs from the other rows of its entity."""

from collections.abc import Sequence

import numpy as np

from prpmi.audit.reading import Contents
from prpmi.audit.suspects.claims import Claims
from prpmi.audit.suspects.records import LEAST_CHANCE, Suspect
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.shared.text import words

METHOD = "repeated rows"
_MOST_SLIPS = 0.85
"""Even lone, rare dissent is a real exception now and then."""
_USUAL_SLIPS = 0.025
"""Slips explain dissent in up to about this share of rows. More suggests a rule with exceptions."""


def doubt_dissenters(contents: Contents, column: str, keys: Sequence[str]) -> list[Suspect]:
    """The cells that a key's other rows outvote, unless another key's rows bear them out."""
    suspects, borne_out = [], np.zeros(len(contents.rows), dtype=bool)
    for key in keys:
        claims = Claims.of(contents, key, column)
        votes = claims.for_option(claims.readable)
        leaders = claims.leaders(votes)
        outvoted = votes < votes[leaders]
        borne_out[claims.rows[~outvoted & (votes > 1)]] = True
        chances = _chances(claims, votes, leaders, outvoted)
        suspects += claims.suspects(chances >= LEAST_CHANCE, chances, leaders, METHOD)
    return [suspect for suspect in suspects if not borne_out[suspect.row - 1]]


def _chances(claims: Claims, votes: Floats, leaders: Ints, outvoted: Bools) -> Floats:
    """Slips are few and lonely. Real exceptions, such as two towns of one name, come in packs."""
    dissent = (outvoted & claims.readable).sum()
    lonely = ((outvoted & (votes == 1)).sum() + 1) / (dissent + 1)
    contested = (claims.for_entity(claims.readable) > 2).sum()
    few = min(1.0, (_USUAL_SLIPS * contested + 1) / max(dissent, 1))
    lead = votes[leaders] / (claims.for_entity(claims.readable) + 1)
    chances = np.where(outvoted, _MOST_SLIPS * lonely * few * lead / np.maximum(votes, 1), 0.0)
    for claim in np.flatnonzero(outvoted):
        if _reworded(claims.values[claim], claims.values[leaders[claim]]):
            chances[claim] = lead[claim]
    return chances


def _reworded(one: str, other: str) -> bool:
    """Whether one name is the other with words added, as "Acme Ltd" is."""
    fewer, more = sorted((set(words(one)), set(words(other))), key=len)
    return fewer <= more and any(map(str.isalpha, fewer))
