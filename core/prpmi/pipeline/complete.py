"""Suggest values for the rest of a half-filled record."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prpmi.files.records import Chunk
from prpmi.files.values import text_of
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.records import CellOutcome
from prpmi.shared.errors import PrpmiError, unknown_name


class Suggestion(NamedTuple):
    """One value for an empty field."""

    value: str
    """Spelt as the column spells its values."""
    confidence: float | None
    """The calibrated chance that the value is right, or for a number, close."""
    low: str = ""
    high: str = ""
    """With `low`, the 90% interval of a number's first suggestion."""


def complete_record(filler: Filler, record: Mapping[Any, Any]) -> dict[str, list[Suggestion]]:
    """Ranked suggestions for each field that is absent or empty. There may be none for one."""
    if not hasattr(record, "items"):
        raise PrpmiError(f"A record maps columns to values, but got a {type(record).__name__}.")
    header = filler.model.header
    given = {str(name): _text(value) for name, value in record.items()}
    if unknown := given.keys() - header:
        raise unknown_name("column", min(unknown), header)
    cells = {name: np.array([given.get(name, "")], dtype=object) for name in header}
    return {outcome.column: _suggestions(outcome) for outcome in filler.fill(Chunk(0, cells))}


def _text(value: Any) -> str:
    return "" if value is pd.NA or value is pd.NaT else text_of(value)


def _suggestions(outcome: CellOutcome) -> list[Suggestion]:
    others = [Suggestion(value, confidence) for value, confidence in outcome.alternatives]
    if not outcome.value:
        return others
    return [Suggestion(outcome.value, outcome.confidence, outcome.low, outcome.high), *others]
