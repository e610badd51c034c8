"""Let a fitted series model read the neighbours of a later table."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from prpmi.methods.rescaling import Rescaled, transformed
from prpmi.methods.series.categories import NeighbourClassifier
from prpmi.methods.series.numbers import Interpolation
from prpmi.profile.schema import Rows
from prpmi.types import Predictor


def reading(predictor: Predictor, rows: Callable[[], Rows | None]) -> Predictor:
    """`predictor` with the known cells of `rows` among its neighbours, if it reads any."""
    inner = predictor.predictor if isinstance(predictor, Rescaled) else predictor
    if not isinstance(inner, Interpolation | NeighbourClassifier) or not (table := rows()):
        return predictor
    if not isinstance(predictor, Rescaled):
        return replace(inner, history=inner.history.with_rows(table))
    history = inner.history.with_rows(transformed(table, predictor.transforms))
    if (transform := predictor.transforms.get(history.column)) and transform.period:
        turns = np.unwrap(history.rows.numbers[history.column], period=transform.period)
        numbers = {**history.rows.numbers, history.column: turns}
        history = replace(history, rows=Rows(history.rows.text, numbers))
    return replace(predictor, predictor=replace(inner, history=history))
