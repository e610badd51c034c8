"""Choose for a column with no known cell, where nothing can be learned or measured."""

from collections import Counter

import numpy as np

from prpmi.choose.records import RANKS, Choices
from prpmi.plugins.records import Field
from prpmi.propose.records import Citation, Questions

_METHOD = "retrieved field"


def choose_direct(questions: Questions) -> Choices:
    """The value with the most support among the fields that claim to be this column."""
    values = np.full((len(questions), RANKS), "", dtype=object)
    citations = [Citation()] * len(questions)
    for cell, evidence in enumerate(questions.evidence):
        fields = [item for item in evidence if isinstance(item, Field) and item.direct]
        support: Counter[str] = Counter()
        for field in fields:
            support.update({field.value: field.match})
        if best := max(fields, key=lambda field: support[field.value], default=None):
            values[cell, 0] = best.value.strip()
            citations[cell] = Citation(best.source, f"{best.name} = {best.value}", outside=True)
    return Choices(values, np.full(values.shape, np.nan), lambda cell: (_METHOD, citations[cell]))
