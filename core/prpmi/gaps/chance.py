"""Tell a pattern among gaps from an accident."""

import numpy as np
from scipy.special import gammaln

from prpmi.shared.arrays import Floats, Ints

FEWEST_ROWS = 5
"""No pattern rests on fewer rows."""
EXCEPTIONS = 0.02
"""The share of known cells allowed where a pattern holds: 1%, with room for sampling."""
CONTRAST = 0.5
"""At most this share of the rows outside a pattern may have a gap."""
FALSE_ALARM = 0.01
"""The accepted chance that a search of a table with random gaps finds a pattern."""


def beyond_chance(hits: int, drawn: int, gaps: int, cells: int, tries: int) -> bool:
    """Whether `hits` gaps in `drawn` cells are too many for the best of `tries` random draws.

    This is Fisher's exact test, in a column of `cells` that has `gaps` in all.
    """
    if hits < FEWEST_ROWS or hits * cells <= drawn * gaps:
        return False
    counts = np.arange(hits, min(drawn, gaps) + 1)
    ways = _log_choose(gaps, counts) + _log_choose(cells - gaps, drawn - counts)
    chance = np.logaddexp.reduce(ways) - _log_choose(cells, drawn)
    return bool(chance < np.log(FALSE_ALARM / tries))


def _log_choose(total: int, chosen: int | Ints) -> Floats:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
