"""The built-in methods. A preset is a list of their names."""

from collections.abc import Iterator
from pkgutil import resolve_name

from prpmi.plugins.protocols import Plugin, TableMethod, hookimpl

_DENOISER = ("denoiser", "model.masking")
_TRAINING = tuple(
    f"model.{key}"
    for key in (
        *("backbone", "loader", "prompts", "prompt_encoder", "head"),
        *("epochs", "batch_size", "learning_rate", "max_tokens"),
    )
)


def _plugin(
    name: str, fit: str, summary: str, *reads: str, costly: bool = False
) -> Plugin[TableMethod]:
    method = TableMethod(lambda data: resolve_name(f"{__name__}.{fit}")(data), costly, reads)
    return Plugin(name, lambda _: method, summary=summary)


@hookimpl
def prpmi_methods() -> Iterator[Plugin[TableMethod]]:
    yield _plugin("groups", "lookup:fit_lookups", "The usual value of rows that share a cell.")
    yield _plugin("fields", "fields:fit_fields", "What retrieved fields state or imply.")
    yield _plugin("spans", "spans.method:fit_spans", "Words copied from the row or a passage.")
    yield _plugin("kernel", "kernel.method:fit_kernels", "Kernel ridge regression on n-grams.")
    yield _plugin("network", "network.method:fit_network", "A denoising network.", *_DENOISER)
    yield _plugin("trees", "trees:fit_trees", "Gradient-boosted trees.", *_DENOISER)
    yield _plugin("linear", "linear:fit_linear", "Linear regression on other numbers.")
    yield _plugin("series", "series.method:fit_series", "Neighbours in time.", "gaps.past_only")
    yield _plugin(
        "embeddings",
        "kernel.method:fit_embeddings",
        "Similar rows and values by sentence embeddings.",
        *("model.encoder", "model.effort"),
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
