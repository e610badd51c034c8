"""Learn how often a claim of each strength is right."""

import numpy as np
from scipy.optimize import isotonic_regression

from prpmi.shared.arrays import Bools, Floats

_KNOTS = np.linspace(0.0, 1.0, 21)
_PRIOR_CLAIMS = 1.0
_HIGHEST = 0.999


def learn_curve(strengths: Floats, right: Bools) -> Floats:
    """The chance of being right at evenly spaced strengths. It never falls as they rise.

    Where claims are few it stays near the strength itself, scaled by how all claims fared.
    """
    places = strengths * (len(_KNOTS) - 1)
    below = np.minimum(places.astype(int), len(_KNOTS) - 2)
    knots = np.concatenate([below, below + 1])
    weights = np.concatenate([below + 1 - places, places - below])
    claims = np.bincount(knots, weights, len(_KNOTS)) + _PRIOR_CLAIMS
    hits = np.bincount(knots, weights * np.tile(right, 2), len(_KNOTS))
    expected = _KNOTS * min((right.sum() + 1) / (strengths.sum() + 1), 1.0)
    chances = (hits + _PRIOR_CLAIMS * expected) / claims
    return np.minimum(isotonic_regression(chances, weights=claims).x, _HIGHEST)


def chances(curve: Floats, strengths: Floats) -> Floats:
    """Read `strengths` off a curve."""
    return np.interp(strengths, _KNOTS, curve)
