"""The backbone plugin for any Hugging Face encoder."""

from collections.abc import Callable, Iterable

from prpmi import Backbone, Plugin, PrpmiError, hookimpl
from prpmi.shared.models import load_pretrained, load_tokenizer, revision_of


def load_backbone(name: str, revision: str | None = None) -> Backbone:
    """Load an encoder and its tokenizer, by name or from a folder."""
    import torch
    from transformers import AutoModel

    # On rows, which are short, eager attention trains a third faster than the fused kernel.
    options = {"dtype": torch.float32, "attn_implementation": "eager"}
    encoder = load_pretrained(AutoModel.from_pretrained, name, revision=revision, **options)
    tokenizer = load_tokenizer(name, revision)
    if encoder.config.is_encoder_decoder or tokenizer.mask_token_id is None:
        raise PrpmiError(
            f"The backbone {name!r} is not an encoder with a mask token, as BERT, RoBERTa, "
            "DistilBERT and MiniLM are."
        )
    return Backbone(tokenizer, encoder, revision_of(name, revision))


@hookimpl
def prpmi_backbones() -> Iterable[Plugin[Callable[[str, str | None], Backbone]]]:
    summary = "Any Hugging Face encoder, by name or folder (model.backbone)."
    yield Plugin("huggingface", lambda _: load_backbone, summary=summary)
