"""Why a gap stays open, apart from looking meant."""

import numpy as np

from prpmi.pipeline.model import Model
from prpmi.settings import Settings
from prpmi.shared.arrays import Floats, Texts

BLANK_ROW = "the row has no known cell"
NOT_FOUND = "No value was found."
NOT_LEARNED = "The model has not learned this column."
NOT_STORABLE = "The column's type or the file's encoding cannot hold the value."
PAST_CAP = "Not looked up: past the query cap (retrieval.max_queries)."

LIKELY = 0.5
"""Above this confidence, a value is more likely right than wrong."""


def for_column(name: str, model: Model, settings: Settings) -> str:
    """Why none of a column's gaps is tried, or ""."""
    if name in settings.leave:
        return "Left as asked (--leave)."
    if settings.fill and name not in settings.fill:
        return "Not among the columns to fill (--fill)."
    if name in model.empty and not (name in settings.fill and model.retrievers):
        return "The column has no known value, so there is nothing to learn from."
    return ""


def for_confidences(name: str, confidences: Floats, model: Model, settings: Settings) -> Texts:
    """For each fill, why it is too doubtful to write, or "". NaN is an unmeasured confidence."""
    reasons = np.full(len(confidences), "", dtype=object)
    if model.schema.columns[name].mostly_unique and not settings.every_gap:
        reasons[confidences <= LIKELY] = (
            "Values here are mostly unique, and no guess is more likely right than wrong "
            "(--every-gap writes one)."
        )
    if settings.min_confidence:
        reasons[~(confidences >= settings.min_confidence)] = (
            f"Confidence does not reach {settings.min_confidence:g} (--min-confidence)."
        )
    if settings.precision:
        grades = model.columns[name].grades if name in model.columns else None
        least = np.inf if grades is None else grades.threshold(settings.precision)
        reasons[~(confidences >= least)] = (
            f"Held-back cells do not show such fills to be {settings.precision:.0%} right "
            "(--precision)."
        )
    return reasons
