"""What both imputers share: scikit-learn's conventions on top of the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from prpmi.api.result import Result
from prpmi.files.frames import FrameTable, open_frame
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.methods import Methods
from prpmi.pipeline.patches import indicator_name
from prpmi.pipeline.run import fill_table, resume, train
from prpmi.pipeline.session import Session
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError
from prpmi.store.folder import load_model, save_model, saved_settings


class BaseImputer(TransformerMixin, BaseEstimator, ABC):
    """A transformer that fills gaps."""

    add_indicator: bool

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn every column, so that later tables may have gaps anywhere. `y` is never read."""
        table, session = self._open(X, reset=True), self._session(None)
        self.model_ = train(table, session, every_column=True, methods=self._methods()).model
        self._opened = (self._stamp(), session)
        return self

    def transform(self, X: Any) -> Any:
        """Fill every gap, even those that look meant, since the next step would reject them."""
        check_is_fitted(self)
        table = self._open(X, reset=False)
        session = self._resumed().with_settings(every_gap=True)
        return self._run(table, resume(table, self.model_, session)).table

    def impute(self, X: Any) -> Result:
        """Fill the gaps that should be filled, and tell what became of each.

        An imputer that is not fitted learns from `X` alone, and stays unfitted.
        """
        table = open_frame(X)
        return self._run(table, self._filler(table))

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the fitted model to a folder. It holds rows of the training table."""
        check_is_fitted(self)
        save_model(self.model_, Path(folder), overwrite)

    @classmethod
    def load(cls, folder: str | PathLike[str], **parameters: Any) -> Self:
        """Read a saved model. `parameters` are the constructor's, such as its retrievers."""
        imputer = cls(**parameters)
        session = imputer._session(saved_settings(Path(folder)))
        imputer.model_ = load_model(Path(folder), session.runtime)
        imputer._opened = (imputer._stamp(), session)
        return imputer

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """The names of the columns that `transform` returns."""
        check_is_fitted(self)
        header = self.model_.header
        names = list(header if input_features is None else input_features)
        if len(names) != len(header):
            raise PrpmiError(f"input_features should have length equal to {len(header)}.")
        if names != list(getattr(self, "feature_names_in_", names)):
            raise PrpmiError("input_features is not equal to feature_names_in_.")
        renamed = dict(zip(header, names, strict=True))
        indicated = self.model_.gappy if self.add_indicator else ()
        return np.array([*names, *(indicator_name(renamed[n]) for n in indicated)], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_opened": None}  # retrievers hold files and sockets

    @abstractmethod
    def _session(self, saved: Settings | None) -> Session:
        """The session that the parameters describe, on top of a fitted model's settings."""

    def _methods(self) -> Methods | None:
        return None

    def _resumed(self) -> Session:
        """The last session, unless a parameter has changed since."""
        if self._opened and self._opened[0] == self._stamp():
            return self._opened[1]
        return self._session(self.model_.settings)

    def _stamp(self) -> str:
        return repr([value for name, value in vars(self).items() if name.strip("_") == name])

    def _filler(self, table: FrameTable) -> Filler:
        if self.__sklearn_is_fitted__():
            return resume(table, self.model_, self._resumed())
        return train(table, self._session(None), every_column=False, methods=self._methods())

    def _run(self, table: FrameTable, filler: Filler) -> Result:
        summary = filler.summary(table)
        outcomes, patches = [], []
        for filled in fill_table(table, filler, summary, self.add_indicator):
            outcomes += filled.outcomes
            patches.append(filled.patch)
        return Result(table.patched(patches), outcomes, summary)

    def _open(self, X: Any, reset: bool) -> FrameTable:
        if sparse.issparse(X):
            raise PrpmiError("A sparse matrix is not supported. Convert it with .toarray().")
        if isinstance(X, np.ndarray):
            validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
            return open_frame(X)
        table = open_frame(X)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return table
