"""What both imputers share: scikit-learn's conventions on top of the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from prpmi.config import WHICH_GAPS
from prpmi.io.frames import ArrayTable, FrameTable, PandasTable, open_frame
from prpmi.io.listing import key_heading
from prpmi.io.table import joined
from prpmi.pipeline.drift import assess
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.run import fill_table, indicator_name, resume, train
from prpmi.pipeline.session import Session
from prpmi.pipeline.summary import (
    CELLS_HEADER,
    SUMMARY_HEADER,
    CellOutcome,
    Summary,
    summary_lines,
    summary_rows,
)
from prpmi.plugins.protocols import Hosted
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError, match_name, spellings
from prpmi.shared.garbage import seldom_collected
from prpmi.shared.keys import redact
from prpmi.shared.tables import as_text
from prpmi.store.folder import load_model, save_model, saved_settings
from prpmi.tasks.complete import Completer, Suggestions
from prpmi.tasks.draws import check_draws, with_draws

Names = str | Sequence[str]
_NAME_LISTS = (
    "add",
    "decisions",
    "fail_under",
    "key",
    "fill",
    "fill_down",
    "ignore",
    "leave",
    "missing",
    "tolerance",
)


@dataclass(frozen=True, repr=False)
class Result:
    """A filled table, and what became of each gap."""

    table: Any
    """A copy of the input, of the same type, with the fills written in."""
    outcomes: list[CellOutcome]
    summary: Summary
    _keys: Mapping[str, Any] = field(default_factory=dict)
    """The index and the `key` columns, with a value for each row of the table."""

    @cached_property
    @seldom_collected()
    def cells(self) -> pd.DataFrame:
        """A row for each gap, as in the cells file. `row` counts positions from 1."""
        lines = (one.flat(decimals=None) for one in self.outcomes)
        cells = pd.DataFrame(lines, columns=CELLS_HEADER)
        cells = cells.astype({"row": int, "confidence": float})
        return cells.assign(**{n: keys.take(cells["row"] - 1) for n, keys in self._keys.items()})

    def __repr__(self) -> str:
        return as_text(SUMMARY_HEADER, summary_rows(self.summary), summary_lines(self.summary))

    def _repr_html_(self) -> str:
        from prpmi.report.page import result_html

        return result_html(self.summary, self.outcomes)


class BaseImputer(TransformerMixin, BaseEstimator, ABC):
    """A transformer that fills gaps."""

    add_indicator: bool
    _fitted_in: Path | None = None
    _opened: tuple[str, Session] | None = None
    _completer: tuple[Session, Completer] | None = None

    @seldom_collected()
    def fit(self, X: Any, y: object = None) -> Self:
        """Learn every column, so that later tables may have gaps anywhere. `y` is never read."""
        self._fitted_in = Path.cwd()
        table, session = self._open(X, reset=True), self._fresh()
        self.model_ = train(table, session, every_column=True).model
        self._opened = (self._stamp(), session)
        return self

    @seldom_collected()
    def transform(self, X: Any) -> Any:
        """Fill every gap, even those that look meant, since the next step would reject them.

        Columns are matched by name, and come back as the fit had them, without any others.
        """
        check_is_fitted(self)
        table = self._open(X, reset=False)
        session = self._resumed().with_settings(every_gap=True)
        filler = resume(table, self.model_, session)
        filled = self._run(table, filler, is_tested=bool(session.settings.fail_under)).table
        as_array = isinstance(table, ArrayTable) and isinstance(filled, list)
        return pd.DataFrame(filled).to_numpy() if as_array else filled

    @seldom_collected()
    def impute(self, X: Any) -> Result:
        """Fill the gaps that should be filled, and tell what became of each.

        An imputer that is not fitted learns from `X` alone, and stays unfitted.
        """
        table = open_frame(X, self._header)
        filler = self._filler(table)
        result = self._run(table, filler, is_tested=self.__sklearn_is_fitted__())
        return replace(result, _keys=_keys(X, table, filler.settings.key))

    @seldom_collected()
    def draw(self, X: Any, n: int = 20) -> list[Any]:
        """Multiple imputation: `n` copies of `X`, each with other plausible values in the gaps.

        It fills the gaps that `impute` fills, and likewise needs no `fit`.
        """
        table = open_frame(X, self._header)
        filler = self._filler(table, n)
        fill = partial(with_draws, filler, n)
        filled = fill_table(table, filler, filler.summary(table), self.add_indicator, fill)
        by_chunk = [list(one.draws) for one in filled]
        return [table.patched(patches) for patches in zip(*by_chunk, strict=True)]

    def complete(self, record: Mapping[Any, Any]) -> Suggestions:
        """Ranked suggestions for each field that `record` lacks or leaves empty."""
        return self._completing().complete(record, blend=True)

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the fitted model to a folder. It holds rows of the training table."""
        check_is_fitted(self)
        save_model(self.model_, Path(folder), overwrite)

    @classmethod
    def load(cls, folder: str | PathLike[str], **parameters: Any) -> Self:
        """Read a saved model. `parameters` are the constructor's, such as its retrievers."""
        saved, imputer = saved_settings(Path(folder)), cls(**parameters)
        given = {*parameters, *(parameters.get("settings") or ())}
        stored = saved.model_dump(mode="json", exclude_defaults=True, exclude=given)
        imputer.set_params(
            **{name: stored[name] for name in imputer.get_params() if name in stored}
        )
        session = imputer._after_fit(saved)
        imputer._fitted_in = Path.cwd()
        imputer.model_ = load_model(Path(folder), session.runtime)
        imputer._opened = (imputer._stamp(), session)
        header = imputer.model_.header
        imputer.n_features_in_ = len(header)
        if any(name.removeprefix("x") != str(place) for place, name in enumerate(header)):
            imputer.feature_names_in_ = np.array(header, dtype=object)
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
        added = {name: name for name in self.model_.settings.added if name not in header}
        renamed, names = dict(zip(header, names, strict=True)) | added, [*names, *added]
        indicated = self.model_.gappy if self.add_indicator else ()
        return np.array([*names, *(indicator_name(renamed[n]) for n in indicated)], dtype=object)

    def set_params(self, **parameters: Any) -> Self:
        self._opened = None  # two tables to look up in may print alike, and so have one stamp
        return super().set_params(**parameters)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # Retrievers hold files and sockets.
        return {**super().__getstate__(), "_opened": None, "_completer": None}

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return redact(super().__repr__(N_CHAR_MAX))

    @property
    def _header(self) -> Sequence[str]:
        return self.model_.header if self.__sklearn_is_fitted__() else ()

    @abstractmethod
    def _session(self, saved: Settings | None) -> Session:
        """The session that the parameters describe, on top of a fitted model's settings."""

    def _fresh(self) -> Session:
        """The session of a new fit."""
        return self._session(None).checked()

    def _after_fit(self, saved: Settings) -> Session:
        """The session of a fitted model. The parameters alone say which gaps are filled."""
        defaults = {name: Settings.model_fields[name].default for name in WHICH_GAPS}
        return self._session(saved.model_copy(update=defaults))

    def _changed(self, *apart: str) -> dict[str, Any]:
        """The settings among the parameters that differ from their defaults, `apart` aside."""
        changed = {}
        for name, default in type(self)().get_params().items():
            value = getattr(self, name)
            if name in _NAME_LISTS:
                value, default = as_list(value), []
            if name not in (*apart, "add_indicator", "settings") and value != default:
                changed[name] = value
        return changed

    def _resumed(self) -> Session:
        """The last session, unless a parameter has changed since."""
        stamp = self._stamp()
        if not self._opened or self._opened[0] != stamp:
            self._opened = (stamp, self._after_fit(self.model_.settings))
        return self._opened[1]

    def _completing(self) -> Completer:
        if not self.__sklearn_is_fitted__():  # asked first, since the full check is slow
            check_is_fitted(self)
        session = self._resumed()
        if not self._completer or self._completer[0] is not session:
            named = session.naming(self.model_.header)
            self._completer = (session, Completer(Filler.resume(self.model_, named)))
        return self._completer[1]

    def _stamp(self) -> str:
        """The parameters as text, but for `estimator`, whose repr takes milliseconds."""
        public = (name for name in vars(self) if name.strip("_") == name)
        return repr([getattr(self, name) for name in public if name != "estimator"])

    def _filler(self, table: FrameTable, draws: int | None = None) -> Filler:
        fitted = self.__sklearn_is_fitted__()
        session = self._resumed() if fitted else self._fresh()
        if draws is not None:
            check_draws(draws, session.settings)
        if fitted:
            return resume(table, self.model_, session)
        return train(table, session, every_column=False, draws=bool(draws))

    def _run(self, table: FrameTable, filler: Filler, is_tested: bool) -> Result:
        summary = assess(table, filler, is_tested).annotate(filler.summary(table))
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
        table = open_frame(X, () if reset else self._header)
        is_named = hasattr(self, "feature_names_in_") and not isinstance(table, ArrayTable)
        if reset or not is_named:
            labels = X if isinstance(table, PandasTable) else pd.DataFrame(columns=table.columns)
            validate_data(self, labels, reset=reset, skip_check_array=True)
            return table
        names = spellings(self._header, table.columns)
        if lacking := [name for name in self._header if name not in names]:
            raise PrpmiError(f"The table lacks columns of the fit: {', '.join(lacking)}.")
        return table if table.columns == list(names) else table.selected(names)


def _keys(X: Any, table: FrameTable, keys: Sequence[str]) -> dict[str, Any]:
    """What identifies each row: a pandas table's index, and the `key` columns."""
    found = {}
    if is_pandas := isinstance(X, pd.DataFrame):
        for level, name in enumerate(X.index.names):
            heading = "index" if X.index.nlevels == 1 else str(name or f"level_{level}")
            found[key_heading(heading)] = X.index.get_level_values(level)
    cells = joined(table.chunks()) if keys and not is_pandas else {}
    for name in (match_name(key, table.columns) for key in keys):
        column = X.iloc[:, table.columns.index(name)] if is_pandas else cells[name]
        found[key_heading(name)] = pd.Index(column)
    return found


def as_list(values: Any) -> list[Any]:
    """A parameter that takes one item or several, as a list."""
    if values is None:
        return []
    if isinstance(values, Mapping):
        return [f"{name}={value}" for name, value in values.items()]
    return [values] if isinstance(values, str | PathLike | Hosted | int | float) else list(values)
