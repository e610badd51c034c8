"""The built-in methods. A preset is a list of their names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from prpmi.plugins.protocols import Plugin, TableMethod, hookimpl
from prpmi.shared.options import Options

if TYPE_CHECKING:
    from prpmi.types import FitResult, Reranker, TrainingData

_ESTIMATORS = ("kernel", "network", "trees", "linear", "series", "embeddings")
"""These see skewed and circular columns on their own scale."""
_ENCODER = ("model.encoder", "model.effort")
_DENOISER = ("denoiser", "model.masking")
_TRAINING = tuple(
    f"model.{key}"
    for key in (
        *("backbone", "loader", "prompts", "prompt_encoder", "head"),
        *("epochs", "batch_size", "learning_rate", "max_tokens"),
    )
)


class LlmSettings(Options):
    """The generative model that runs in this process."""

    model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    """A Hugging Face causal model, by name or folder. chat.url takes its place."""


def _plugin(
    name: str, fit: str, summary: str, *reads: str, costly: bool = False
) -> Plugin[TableMethod]:
    def fit_table(data: TrainingData) -> Iterable[FitResult]:
        function = resolve_name(f"{__name__}.{fit}")
        if name not in _ESTIMATORS:
            return function(data)
        return resolve_name(f"{__name__}.rescaling:fit_rescaled")(function, data, name == "series")

    method = TableMethod(fit_table, costly, reads, exact=name == "programs")
    return Plugin(name, lambda _: method, summary=summary)


@hookimpl
def prpmi_methods() -> Iterator[Plugin[TableMethod | Reranker]]:
    yield _plugin("groups", "lookup:fit_lookups", "The usual value of rows that share a cell.")
    yield _plugin("fields", "fields:fit_fields", "What retrieved fields state or imply.")
    yield _plugin("spans", "spans.method:fit_spans", "Words copied from the row or a passage.")
    yield _plugin("programs", "programs.method:fit_programs", "Formulas that the known cells obey.")
    yield _plugin(
        "tagger", "tagger.method:fit_taggers", "Several columns from one text.", *_ENCODER
    )
    yield _plugin("kernel", "kernel.method:fit_kernels", "Kernel ridge regression on n-grams.")
    yield _plugin("network", "network.method:fit_network", "A denoising network.", *_DENOISER)
    yield _plugin("trees", "trees:fit_trees", "Gradient-boosted trees.", *_DENOISER)
    yield _plugin("linear", "linear:fit_linear", "Linear regression on other numbers.")
    yield _plugin("series", "series.method:fit_series", "Neighbours in time.", "gaps.past_only")
    yield _plugin(
        "embeddings",
        "kernel.method:fit_embeddings",
        "Similar rows and values by sentence embeddings.",
        *_ENCODER,
        costly=True,
    )
    yield _plugin(
        "reader",
        "tagger.method:fit_readers",
        "The tagger, for a lone column.",
        *_ENCODER,
        costly=True,
    )
    yield _plugin(
        "bert",
        "language.method:fit_language_model",
        "The prompt-tuned language model.",
        *(*_TRAINING, "model.effort", "model.masking"),
        costly=True,
    )
    yield _plugin("paper", "language.method:fit_paper", "The published recipe.", *_TRAINING)
    yield Plugin(
        "llm",
        lambda options: resolve_name(f"{__name__}.llm.method:Llm")(options.model),
        LlmSettings,
        "A generative model's knowledge, for the cells that stay unsure.",
    )
