"""A masking strategy: --plugin my_masking.py --set model.masking=last"""

import numpy as np

from prpmi import Plugin, hookimpl


def hide_last(known, columns, copies, rng):
    """The row that each copy comes from, and its hidden cells."""
    hidden = np.zeros_like(known)
    hidden[:, -1] = known[:, -1]
    return np.arange(len(known)), hidden


@hookimpl
def prpmi_maskings():
    yield Plugin("last", lambda settings: hide_last)
