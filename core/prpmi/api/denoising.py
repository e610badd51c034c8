"""The denoisers alone, as a scikit-learn transformer."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from prpmi.api.base import BaseImputer, Names
from prpmi.config import build_settings
from prpmi.pipeline.complete import Suggestions
from prpmi.pipeline.methods import DENOISERS, Methods
from prpmi.pipeline.session import Session
from prpmi.propose.denoiser.wrapped import learn_wrapped
from prpmi.propose.lookup import learn_lookups
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi.unread import LANGUAGE_MODEL, Unread

_SETTINGS = {"masking": "model.masking", "copies": "denoiser.copies"}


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

    def __init__(
        self,
        estimator: Any = None,
        masking: str = "random",
        copies: int | None = None,
        *,
        preset: str = "default",
        fill: Names | None = None,
        ignore: Names = (),
        leave: Names = (),
        kinds: Mapping[str, str] | None = None,
        missing: Names = (),
        every_gap: bool = False,
        min_confidence: float = 0.0,
        precision: float | None = None,
        add_indicator: bool = False,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.masking = masking
        self.copies = copies
        self.preset = preset
        self.fill = fill
        self.ignore = ignore
        self.leave = leave
        self.kinds = kinds
        self.missing = missing
        self.every_gap = every_gap
        self.min_confidence = min_confidence
        self.precision = precision
        self.add_indicator = add_indicator
        self.seed = seed
        self.settings = settings

    def complete(self, record: Mapping[Any, Any], blend: bool = False) -> Suggestions:
        """Ranked suggestions for each field that `record` lacks or leaves empty.

        One pass of the network answers all the fields that it serves. With `blend`, every method
        has its say, as in `transform`: that is a little more accurate, and takes milliseconds.
        """
        return self._completing().complete(record, blend)

    def _session(self, saved: Settings | None) -> Session:
        changed = self._changed("estimator")
        given = {_SETTINGS.get(name, name): value for name, value in changed.items()}
        settings = build_settings(self.settings or {}, given, saved=saved)
        if settings.preset not in DENOISERS:
            raise unknown_name("preset", settings.preset, DENOISERS)
        session = Session.open(settings)
        if session.retrievers:
            raise PrpmiError("DenoisingImputer looks nothing up. Use Imputer for retrievers.")
        return session

    def _unread(self) -> list[Unread]:
        unread = [((*LANGUAGE_MODEL, "model.encoder"), "DenoisingImputer has no language model")]
        if self.estimator is None:
            return unread
        return [*unread, (("denoiser.effort",), "your estimator has its own parameters")]

    def _methods(self, settings: Settings) -> Methods:
        if self.estimator is None:
            return DENOISERS[settings.preset]
        return Methods((learn_lookups, partial(learn_wrapped, estimator=self.estimator)))
