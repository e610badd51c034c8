"""Run a plugin's `Method`, which has only `fit` and `predict`, as the built-in methods run."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from prpmi.io.cells import text_of
from prpmi.plugins.protocols import Field, KnownCells, Method, Request, Retriever
from prpmi.plugins.registry import Runtime
from prpmi.profile.schema import Schema, infer_schema
from prpmi.retrieve.calls import blaming
from prpmi.retrieve.sources import identity_of
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.shared.errors import PrpmiError
from prpmi.shared.progress import track
from prpmi.types import (
    Candidates,
    Citation,
    Estimates,
    FitResult,
    Input,
    LabeledSamples,
    Prediction,
    Samples,
    TrainingData,
)
from prpmi.validation.cross_fit import cross_fit
from prpmi.values.column import Column

Columns = dict[str, Texts | Floats]


@dataclass(frozen=True)
class PluginPredictor:
    """A plugin's method, fitted to one column. It is saved as its state, or else as its rows."""

    method: str
    inputs: tuple[Input, ...]
    runtime: Runtime
    state: Any
    rows: Columns | None
    answers: tuple[str, Texts | Floats] | None

    @cached_property
    def fitted(self) -> Method:
        """The plugin's object."""
        method = self.runtime.build("method", self.method)
        if self.rows is None or self.answers is None:
            method.restore(self.state)
        else:
            method.fit(_frame(self.rows), _series(*self.answers))
        return method

    def predict(self, samples: Samples) -> Prediction:
        with blaming(self.method, "method"):
            said = self.fitted.predict(_frame(_columns(self.inputs, samples)))
            return as_prediction(said, samples.column, len(samples), self.method)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "fitted"}


def fit_plugin(name: str, data: TrainingData) -> Iterator[FitResult]:
    """Fit the method `name` to each column that it serves."""
    for examples in track(list(data.examples.values()), f"Fitting {name}"):
        with blaming(name, "method"):
            answers = _series(examples.name, _answers(examples))
            if examples.can_cross_fit and data.runtime.build("method", name).serves(answers):
                yield _fit_column(name, examples, data.runtime)


def _fit_column(name: str, examples: LabeledSamples, runtime: Runtime) -> FitResult:
    inputs, column = tuple(examples.inputs), examples.samples.column
    rows, answers = _columns(inputs, examples.samples), _answers(examples)

    def fit(train: Bools) -> PluginPredictor:
        kept = {key: cells[train] for key, cells in rows.items()}
        return PluginPredictor(name, inputs, runtime, None, kept, (column.name, answers[train]))

    whole = fit(np.ones(len(examples), dtype=bool))
    method = whole.fitted
    if (state := method.state()) is not None:
        whole = PluginPredictor(name, inputs, runtime, state, None, None)
        vars(whole)["fitted"] = method
    own = method.cross_val_predict(_frame(rows), _series(column.name, answers), examples.folds)
    if own is None:
        result = cross_fit(examples, fit, whole)
        return replace(result, predict_copies=partial(_try_copies, result))
    return FitResult(column.name, whole, as_prediction(own, column, len(examples), name))


def _try_copies(result: FitResult, copies: Samples, cells: Ints) -> Prediction:
    """A plugin need not cope with gaps and texts that the table does not have."""
    assert result.predict_copies
    try:
        return result.predict_copies(copies, cells)
    except PrpmiError:
        return result.oof.of_cells(cells)


def as_prediction(said: Any, column: Column, count: int, name: str) -> Prediction:
    """What `Method.predict` returned for `count` rows, checked."""
    cited = Citation("this row", f"predicted by {name}")
    answers = said.to_dict("records") if isinstance(said, pd.DataFrame) else list(said)
    if len(answers) != count:
        raise PrpmiError(f"The method {name!r} gave {len(answers)} predictions for {count} rows.")
    if column.form and not any(isinstance(answer, Mapping) for answer in answers):
        return Estimates(np.array(answers, dtype=float).reshape(count), lambda _: cited)
    entries = [
        (cell, text, float(chance))
        for cell, answer in enumerate(answers)
        for value, chance in (answer if isinstance(answer, Mapping) else {answer: 1}).items()
        if chance and (text := _spelt(value, column))
    ]
    table = pd.DataFrame(entries, columns=["cell", "value", "chance"])
    table = table.groupby(["cell", "value"], as_index=False).sum()
    cells, chances = table["cell"].to_numpy(int), table["chance"].to_numpy(float)
    if not ((chances >= 0).all() and (np.bincount(cells, chances) <= 1.001).all()):
        raise PrpmiError(f"The method {name!r} must give probabilities that add up to at most 1.")
    return Candidates(cells, table["value"].to_numpy(object), chances, lambda _: cited)


class RemoteMethod(Retriever):
    """A remote method as a retriever, which gets it disclosure, redaction, caps and the cache."""

    remote = True
    sends_known_cells = True

    def __init__(self, name: str, build: Callable[[], Method]) -> None:
        method = build()
        self.trusted, self.concurrency = method.trusted, method.concurrency
        self.address = f"{method.address}, which may be sent known rows as examples".lstrip(", ")
        self._name, self._build = name, build
        self._known: dict[str, Any] = {"text": {}, "kinds": {}, "targets": []}
        self._schema, self._fitted = Schema({}), dict[str, Method]()

    def fit(self, known: KnownCells) -> None:
        text = {name: cells.tolist() for name, cells in known.text.items()}
        kinds = {name: known.kinds[name].value for name in text}
        targets = [name for name in known.targets if any(text.get(name, ()))]
        self.restore({"text": text, "kinds": kinds, "targets": targets}, known.device)

    def state(self) -> Any:
        return self._known

    def restore(self, state: Any, device: str) -> None:
        cells = {name: np.array(texts, dtype=object) for name, texts in state["text"].items()}
        self._known, self._fitted = state, {}
        self._schema = infer_schema(cells, Settings(kinds=state["kinds"]))
        columns = self._columns(cells)
        for name in state["targets"]:
            known, method = cells[name] != "", self._build()
            if method.serves(answers := _series(name, columns[name][known])):
                method.fit(_frame({n: c[known] for n, c in columns.items() if n != name}), answers)
                self._fitted[name] = method

    def cache_key(self) -> str:
        known = hashlib.sha256(json.dumps(self._known).encode()).hexdigest()
        return f"{self.identity} {known}"

    @cached_property
    def identity(self) -> str:
        """The method's code and configuration."""
        return identity_of(self._build(), None)

    def retrieve(self, request: Request) -> list[Field]:
        if (name := request.column) not in self._fitted:
            return []
        row = {n: np.array([request.row.get(n, "")], dtype=object) for n in self._schema.columns}
        rows = _frame({n: cells for n, cells in self._columns(row).items() if n != name})
        column = self._schema.columns[name]
        said = as_prediction(self._fitted[name].predict(rows), column, 1, self._name)
        if isinstance(said, Estimates):
            pairs = [(_spelt(said.means[0], column), 1.0)]
        else:
            pairs = sorted(zip(said.values, said.probabilities, strict=True), key=lambda p: -p[1])
        state = partial(Field, self._name, source=self._name, direct=True)
        return [state(value, match=min(float(chance), 1)) for value, chance in pairs if value]

    def _columns(self, cells: Mapping[str, Texts]) -> Columns:
        rows, _ = self._schema.parse(cells)
        return {**rows.text, **rows.numbers}


def _spelt(value: Any, column: Column) -> str:
    if column.form and not isinstance(value, str):
        return str(column.form.format(np.array([value], dtype=float), clip=False)[0])
    return "" if pd.isna(value) else text_of(value)


def _columns(inputs: tuple[Input, ...], samples: Samples) -> Columns:
    return {
        one.name: samples.rows.numbers[one.name] if one.numeric else one.texts(samples)
        for one in inputs
    }


def _answers(examples: LabeledSamples) -> Texts | Floats:
    return examples.answers if examples.numbers is None else examples.numbers


def _series(name: str, cells: Texts | Floats) -> pd.Series:
    series = pd.Series(cells, name=name, dtype="str" if cells.dtype == object else float, copy=True)
    return series.mask(series == "") if cells.dtype == object else series


def _frame(columns: Columns) -> pd.DataFrame:
    return pd.DataFrame({name: _series(name, cells) for name, cells in columns.items()})
