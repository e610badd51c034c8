"""Let a method estimate skewed and circular columns on their own scale."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from prpmi.profile.schema import LazyColumns, Rows, cells_at
from prpmi.shared.arrays import Floats, Ints
from prpmi.types import Estimates, FitResult, Prediction, Predictor, Samples, TrainingData
from prpmi.values.scale import Transform

Transforms = Mapping[str, Transform]


@dataclass(frozen=True)
class Rescaled:
    """A predictor that was fitted to transformed numbers."""

    predictor: Predictor
    transforms: dict[str, Transform]

    @property
    def method(self) -> str:
        return self.predictor.method

    def predict(self, samples: Samples) -> Prediction:
        return _restored(self.predictor.predict(_forward(samples, self.transforms)), samples)


def fit_rescaled(
    fit: Callable[[TrainingData], Iterable[FitResult]], data: TrainingData, unwrap: bool
) -> Iterator[FitResult]:
    """`fit` to transformed numbers. With `unwrap`, a circular series runs on past a full turn."""
    transforms = {name: one.transform for name, one in data.columns.items() if one.transform}
    if not transforms:
        yield from fit(data)
        return
    rows, examples = transformed(data.rows, transforms), dict(data.examples)
    if unwrap and data.timeline and not data.whole:
        order, unwrapped = data.timeline.ordered(data.rows)[0], dict(rows.numbers)
        for name in (name for name in examples if name in transforms and transforms[name].period):
            known = order[rows.known(name)[order]]
            unwrapped[name][known] = np.unwrap(
                unwrapped[name][known], period=transforms[name].period
            )
        rows = Rows(rows.text, unwrapped)
    for name, one in examples.items():
        numbers = rows.numbers[name][one.positions] if name in transforms else one.numbers
        examples[name] = replace(one, samples=_forward(one.samples, transforms), numbers=numbers)
    whole = data.whole and replace(data.whole, rows=transformed(data.whole.rows, transforms))
    for result in fit(replace(data, rows=rows, examples=examples, whole=whole)):
        yield _wrapped(result, data.examples[result.column].samples, transforms)


def transformed(rows: Rows, transforms: Transforms) -> Rows:
    """`rows` with their numbers on each column's own scale."""

    def numbers(name: str) -> Floats:
        return transforms.get(name, Transform()).forward(rows.numbers[name])

    def part(name: str, positions: Ints) -> Floats:
        return transforms.get(name, Transform()).forward(cells_at(rows.numbers, name, positions))

    return Rows(rows.text, LazyColumns(rows.numbers.keys(), numbers, part))


def _wrapped(result: FitResult, samples: Samples, transforms: dict[str, Transform]) -> FitResult:
    def predict_copies(copies: Samples, cells: Ints) -> Prediction:
        assert result.predict_copies
        return _restored(result.predict_copies(_forward(copies, transforms), cells), copies)

    return replace(
        result,
        predictor=Rescaled(result.predictor, transforms),
        oof=_restored(result.oof, samples),
        predict_copies=result.predict_copies and predict_copies,
    )


def _forward(samples: Samples, transforms: Transforms) -> Samples:
    return replace(samples, rows=transformed(samples.rows, transforms))


def _restored(prediction: Prediction, samples: Samples) -> Prediction:
    if isinstance(prediction, Estimates) and (transform := samples.column.transform):
        return replace(prediction, means=transform.inverse(prediction.means))
    return prediction
