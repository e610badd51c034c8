"""The whole pipeline, and the denoisers alone, as scikit-learn transformers."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from os import PathLike, fspath
from typing import Any

from prpmi.api.base import BaseImputer, Names, as_list
from prpmi.config import build_settings
from prpmi.methods.estimator import fit_estimator
from prpmi.pipeline.session import Session
from prpmi.plugins.protocols import Method, Retriever, TableMethod
from prpmi.plugins.registry import is_plugin_file
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi.tasks.complete import Suggestions

Source = str | PathLike[str]
Lookup = str | Mapping[str, Any]
_DENOISERS = {"fast": ("groups", "trees"), "default": ("groups", "network", "trees", "linear")}
_SETTINGS = {"masking": "model.masking", "copies": "denoiser.copies"}


@dataclass(repr=False, eq=False)
class Imputer(BaseImputer):
    """Fills the gaps of a pandas, Polars, Arrow or DuckDB table, a list of dicts or an array.

    The parameters match the options of `prpmi-cli run`. `retrievers` holds plugin names, plugin
    files, or `Retriever` and `Method` objects, and `settings` any other setting, such as
    `{"model.backbone": "distilbert/distilbert-base-uncased"}`.

    >>> import pandas as pd
    >>> pets = pd.DataFrame({"pet": ["cat", "dog", "cat", None], "kg": [4, 30, 5, 29]})
    >>> Imputer(preset="fast").impute(pets).table["pet"].tolist()
    ['cat', 'dog', 'cat', 'dog']
    """

    fill: Names | None = None
    ignore: Names = ()
    preset: str = "default"
    retrievers: Sequence[Source | Retriever | Method] = ()
    _: KW_ONLY
    lake: Source | Sequence[Source] | None = None
    docs: Source | Sequence[Source] | None = None
    lookup: Lookup | Sequence[Lookup] = ()
    decisions: Source | Sequence[Source] = ()
    fill_down: Names = ()
    add: Names | Mapping[str, str] = ()
    leave: Names = ()
    kinds: Mapping[str, str] | None = None
    missing: Names = ()
    every_gap: bool = False
    min_confidence: float = 0.0
    precision: float | None = None
    tolerance: float | Names | Mapping[str, float | str] = ()
    fail_under: float | Names | Mapping[str, float] = ()
    key: Names = ()
    add_indicator: bool = False
    device: str = "auto"
    seed: int = 0
    settings: Mapping[str, Any] | None = None

    def _session(self, saved: Settings | None) -> Session:
        given, sources = self._changed("retrievers"), as_list(self.retrievers)
        given["plugins"] = [
            self._located(one) for one in sources if isinstance(one, str | PathLike)
        ]
        ready = [one for one in sources if not isinstance(one, str | PathLike)]
        return Session.open(build_settings(self.settings or {}, given, saved=saved), ready)

    def _located(self, plugin: Source) -> str:
        """A plugin's file is sought first in the folder of the fit, which a pickle remembers."""
        name = fspath(plugin)
        if self._fitted_in and is_plugin_file(name) and (self._fitted_in / name).is_file():
            return str(self._fitted_in / name)
        return name


@dataclass(repr=False, eq=False)
class DenoisingImputer(BaseImputer):
    """Fills any pattern of gaps in one pass, having trained on rows with cells hidden on purpose.

    It loads no language model and looks nothing up. By default it blends a network, boosted trees
    and a regression; `preset="fast"` is trees alone, and `estimator` is any scikit-learn model to
    use instead. `masking` names the strategy that hides cells, and `copies` is the number of
    masked copies of each row. The other parameters are those of `Imputer`.

    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> sides = np.array([[side, 4.0 * side] for side in range(1, 21)])
    >>> DenoisingImputer(Ridge()).fit(sides).transform(np.array([[np.nan, 28]])).tolist()
    [[7.0, 28.0]]
    """

    estimator: Any = None
    masking: str = "random"
    copies: int | None = None
    _: KW_ONLY
    preset: str = "default"
    fill: Names | None = None
    fill_down: Names = ()
    decisions: Source | Sequence[Source] = ()
    ignore: Names = ()
    leave: Names = ()
    kinds: Mapping[str, str] | None = None
    missing: Names = ()
    every_gap: bool = False
    min_confidence: float = 0.0
    precision: float | None = None
    tolerance: float | Names | Mapping[str, float | str] = ()
    fail_under: float | Names | Mapping[str, float] = ()
    key: Names = ()
    add_indicator: bool = False
    seed: int = 0
    settings: Mapping[str, Any] | None = None

    def complete(self, record: Mapping[Any, Any], blend: bool = False) -> Suggestions:
        """Ranked suggestions for each field that `record` lacks or leaves empty.

        One pass of the network answers all the fields that it serves. With `blend`, every method
        and the matching rows are used: that is a little more accurate, and takes milliseconds.
        """
        return self._completing().complete(record, blend)

    def _session(self, saved: Settings | None) -> Session:
        changed = self._changed("estimator")
        given = {_SETTINGS.get(name, name): value for name, value in changed.items()}
        settings = build_settings(self.settings or {}, given, saved=saved)
        if settings.preset not in _DENOISERS:
            raise unknown_name("preset", settings.preset, _DENOISERS)
        session = Session.open(settings)
        if session.retrievers or session.reranker:
            raise PrpmiError("DenoisingImputer looks nothing up. Use Imputer for retrievers.")
        if self.estimator is None:
            return session.with_methods(*_DENOISERS[settings.preset])
        fit = partial(fit_estimator, estimator=self.estimator)
        return session.with_methods("groups", estimator=TableMethod(fit, reads=("denoiser",)))

    def _fresh(self) -> Session:
        own = {"denoiser.effort": "your estimator has its own parameters"}
        return self._session(None).checked({} if self.estimator is None else own)
