"""Any scikit-learn estimator as a denoiser, trained to restore the cells of masked rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from prpmi.methods.features import FeatureSpec, Target, as_prediction, target_of
from prpmi.methods.network.coding import FeatureEncoder
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.shared.errors import PrpmiError
from prpmi.shared.progress import track
from prpmi.types import FitResult, LabeledSamples, Prediction, Samples, TrainingData
from prpmi.validation.cross_fit import cross_fit, folds_to_score
from prpmi.validation.masking import Masker, copies_of

COPIES = 2
MAX_CLASSES = 64
MAX_CLASSIFIED_NUMBERS = 250


@dataclass(frozen=True)
class Wrapped:
    """Clones of the user's estimator, fitted to one column.

    A classifier takes each value of a number column as a class. A regressor fits one output for
    each class of a category.
    """

    method: ClassVar[str] = "estimator"

    layout: FeatureSpec
    coding: FeatureEncoder
    target: Target
    model: Any

    def predict(self, samples: Samples) -> Prediction:
        """Estimates of a number, or the likeliest classes."""
        return as_prediction(self.outputs(samples.rows), self.target.values, samples.rows, ())

    def outputs(self, rows: Rows) -> Floats:
        """The outputs that `as_prediction` takes."""
        values = self.coding.standardise(self.layout.encode(rows))
        shown = ~np.isnan(values)
        outputs = np.full((len(rows), len(self.target.values or ()) + 1), np.nan)
        if (asked := shown.any(axis=1)).any():
            outputs[asked] = self.model.predict(self.coding.plain_inputs(values, shown)[asked])
        if self.target.classes is None:
            return outputs * self.target.scale + self.target.centre
        return outputs


class _Model:
    """Gives a classifier and a regressor one interface, for numbers and for classes."""

    def __init__(self, estimator: Any, inputs: Floats, labels: Floats, classes: int) -> None:
        from sklearn.base import clone, is_classifier
        from sklearn.dummy import DummyClassifier
        from sklearn.multioutput import MultiOutputRegressor
        from sklearn.utils import get_tags

        self.seen, codes = np.unique(labels, return_inverse=True)
        self.classes = classes
        self.classifies = is_classifier(estimator) or len(self.seen) == 1
        estimator = DummyClassifier() if len(self.seen) == 1 else clone(estimator)
        if classes and not self.classifies:
            if not get_tags(estimator).target_tags.multi_output:
                estimator = MultiOutputRegressor(estimator)
            labels = np.eye(len(self.seen))[codes]
        self.estimator = estimator.fit(inputs, codes if self.classifies else labels)

    def predict(self, inputs: Floats) -> Floats:
        if not self.classifies:
            outputs = self.estimator.predict(inputs).reshape(len(inputs), -1)
            if not self.classes:
                return outputs
            outputs = outputs.clip(1e-6, 1)
        elif hasattr(self.estimator, "predict_proba"):
            outputs = self.estimator.predict_proba(inputs)
        else:
            outputs = np.eye(len(self.seen))[self.estimator.predict(inputs)]
        if not self.classes:
            return outputs @ self.seen[:, None]
        chances = np.zeros((len(inputs), self.classes))
        chances[:, self.seen.astype(int)] = outputs / outputs.sum(axis=1, keepdims=True)
        return chances


def fit_estimator(data: TrainingData, estimator: Any) -> Iterable[FitResult]:
    """Fit `estimator` to each column on the rows that know it, and on masked copies of them."""
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise PrpmiError(f"The estimator must be a scikit-learn model, not {estimator!r}.")
    if not data.examples:
        return
    settings, masker = data.settings, Masker.of(data)
    copies = masker.draw(settings.denoiser.copies or COPIES, np.random.default_rng(settings.seed))
    layout = FeatureSpec.of(data.rows, data.columns).structured(MAX_CLASSES)
    estimator = _seeded(estimator, settings.seed)
    for name in track(list(data.examples), "Fitting the estimator"):
        examples, others = data.examples[name], layout.without(name)
        target = target_of(examples, MAX_CLASSES)
        if target and others.sources and examples.can_cross_fit:
            coding = FeatureEncoder.fit(others, others.encode(data.rows))
            blank = Wrapped(others, coding, target, None)
            yield _learn(data, examples, blank, estimator, masker, copies)


def _learn(
    data: TrainingData,
    examples: LabeledSamples,
    blank: Wrapped,
    estimator: Any,
    masker: Masker,
    copies: tuple[Ints, Bools],
) -> FitResult:
    from sklearn.base import is_classifier

    rows, name = examples.samples.rows, examples.samples.column.name
    labels, classes = blank.target.encode(examples), blank.target.values
    if is_classifier(estimator) and len(np.unique(labels)) > MAX_CLASSIFIED_NUMBERS:
        raise PrpmiError(
            f"{name!r} has too many different numbers for a classifier. Pass a regressor, which "
            "also fills categories."
        )
    origins, hidden = copies_of(examples, masker, copies, blank.layout.sources)
    values = blank.coding.standardise(blank.layout.encode(rows))[origins]
    inputs = blank.coding.plain_inputs(values, ~np.isnan(values) & ~hidden)

    def fit(cells: Bools) -> Wrapped:
        train, width = cells[origins], len(classes) + 1 if classes else 0
        return replace(blank, model=_Model(estimator, inputs[train], labels[origins][train], width))

    return cross_fit(examples, fit, folds=folds_to_score(data, examples))


def _seeded(estimator: Any, seed: int) -> Any:
    """A clone in which every random state that the user left open is set."""
    from sklearn.base import clone

    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed % 2**32))
