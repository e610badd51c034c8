"""Settings of the language model."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from prpmi.shared.options import Options


class ModelSettings(Options):
    """How the language model is built and trained."""

    backbone: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A Hugging Face encoder, by name or folder."""
    encoder: str = "intfloat/e5-small-v2"
    """A sentence-transformers model whose frozen embeddings help to find similar rows, or ""."""
    loader: str = "huggingface"
    """The backbone plugin that loads it."""
    prompts: bool = True
    """Whether a trainable prompt precedes each name, value and piece of evidence."""
    prompt_encoder: str = "mlp"
    """The plugin that maps prompts to embeddings."""
    masking: str = "random"
    """The plugin that hides cells in training and in `evaluate`."""
    head: Literal["pointer", "paper"] = "pointer"
    """`pointer` also copies spans; `paper` picks among the known values from [CLS]."""
    effort: PositiveFloat = 1.0
    """Multiplies the training budget that suits the hardware."""
    epochs: PositiveInt = 4
    """The most passes over the known cells."""
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 3e-4
    max_tokens: PositiveInt = 160
    """The longest input. Longer rows keep the mask and their most useful columns."""
