"""The methods of each preset."""

from dataclasses import dataclass

from prpmi.propose.denoiser.linear import learn_linear
from prpmi.propose.denoiser.network import learn_network
from prpmi.propose.denoiser.trees import learn_trees
from prpmi.propose.fields import learn_fields
from prpmi.propose.kernel.learning import learn_kernels
from prpmi.propose.language.learning import learn_language_model
from prpmi.propose.lookup import learn_lookups
from prpmi.propose.records import Method
from prpmi.propose.series import learn_series
from prpmi.propose.spans import learn_spans
from prpmi.settings import Preset


@dataclass(frozen=True)
class Methods:
    """What to fit. The costly methods are told how far the cheap ones got."""

    cheap: tuple[Method, ...]
    costly: tuple[Method, ...] = ()


_CHEAP = (
    learn_lookups,
    learn_fields,
    learn_spans,
    learn_kernels,
    learn_trees,
    learn_linear,
    learn_series,
)

METHODS: dict[Preset, Methods] = {
    "fast": Methods(_CHEAP),
    "default": Methods((*_CHEAP, learn_network), (learn_language_model,)),
    "paper": Methods((), (learn_language_model,)),
}

DENOISERS: dict[Preset, Methods] = {
    "fast": Methods((learn_lookups, learn_trees)),
    "default": Methods((learn_lookups, learn_trees, learn_linear, learn_network)),
}
"""Look-ups serve the columns that have too many different values for a denoiser."""
