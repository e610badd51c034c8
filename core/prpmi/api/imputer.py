"""The whole pipeline as a scikit-learn transformer."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from prpmi.api.base import BaseImputer, Names, as_list
from prpmi.config import build_settings
from prpmi.pipeline.session import Session
from prpmi.plugins.protocols import Retriever
from prpmi.settings import Settings

Source = str | PathLike[str]


class Imputer(BaseImputer):
    """Fills the gaps of a pandas, Polars or Arrow table, or of an array.

    The parameters match the options of `prpmi-cli run`. `retrievers` holds plugin names, plugin
    files or `Retriever` objects, and `settings` any other setting, such as
    `{"model.backbone": "distilbert/distilbert-base-uncased"}`.

    >>> import pandas as pd
    >>> pets = pd.DataFrame({"pet": ["cat", "dog", "cat", None], "kg": [4, 30, 5, 29]})
    >>> Imputer(preset="fast").impute(pets).table["pet"].tolist()
    ['cat', 'dog', 'cat', 'dog']
    """

    def __init__(
        self,
        fill: Names | None = None,
        ignore: Names = (),
        preset: str = "default",
        retrievers: Sequence[Source | Retriever] = (),
        *,
        lake: Source | None = None,
        docs: Source | None = None,
        leave: Names = (),
        kinds: Mapping[str, str] | None = None,
        missing: Names = (),
        every_gap: bool = False,
        min_confidence: float = 0.0,
        precision: float | None = None,
        add_indicator: bool = False,
        device: str = "auto",
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.fill = fill
        self.ignore = ignore
        self.preset = preset
        self.retrievers = retrievers
        self.lake = lake
        self.docs = docs
        self.leave = leave
        self.kinds = kinds
        self.missing = missing
        self.every_gap = every_gap
        self.min_confidence = min_confidence
        self.precision = precision
        self.add_indicator = add_indicator
        self.device = device
        self.seed = seed
        self.settings = settings

    def _session(self, saved: Settings | None) -> Session:
        given, sources = self._changed("retrievers"), as_list(self.retrievers)
        given["plugins"] = [fspath(one) for one in sources if isinstance(one, str | PathLike)]
        ready = [one for one in sources if not isinstance(one, str | PathLike)]
        return Session.open(build_settings(self.settings or {}, given, saved=saved), ready)
