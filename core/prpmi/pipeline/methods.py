"""The methods of each preset."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from prpmi.propose.denoiser.linear import learn_linear
from prpmi.propose.denoiser.network import learn_network
from prpmi.propose.denoiser.trees import learn_trees
from prpmi.propose.fields import learn_fields
from prpmi.propose.kernel.learning import learn_kernels, learn_meanings, needs_no_denoiser
from prpmi.propose.language.learning import learn_language_model
from prpmi.propose.lookup import learn_lookups
from prpmi.propose.records import Learned, Lesson, Method
from prpmi.propose.series import learn_series
from prpmi.propose.spans import learn_spans
from prpmi.settings import Preset


@dataclass(frozen=True)
class Methods:
    """What to fit. The costly methods are told how far the cheap ones got."""

    cheap: tuple[Method, ...]
    costly: tuple[Method, ...] = ()


def _beside_kernel(denoiser: Method) -> Method:
    """`denoiser`, for the columns where it can add to the kernel."""

    def learn(lesson: Lesson) -> Iterable[Learned]:
        served = {n: e for n, e in lesson.examples.items() if not needs_no_denoiser(lesson, n)}
        return denoiser(replace(lesson, examples=served)) if served else ()

    return learn


_CHEAP = (
    learn_lookups,
    learn_fields,
    learn_spans,
    learn_kernels,
    _beside_kernel(learn_trees),
    learn_linear,
    learn_series,
)

METHODS: dict[Preset, Methods] = {
    "fast": Methods(_CHEAP, (learn_meanings,)),
    "default": Methods(
        (*_CHEAP, _beside_kernel(learn_network)), (learn_meanings, learn_language_model)
    ),
    "paper": Methods((), (learn_language_model,)),
}

DENOISERS: dict[Preset, Methods] = {
    "fast": Methods((learn_lookups, learn_trees)),
    "default": Methods((learn_lookups, learn_trees, learn_linear, learn_network)),
}
"""Look-ups serve the columns that have too many different values for a denoiser."""
