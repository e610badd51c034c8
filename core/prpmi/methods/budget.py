"""How much text the pretrained models may read in one fit.

It is counted in tokens, not seconds, so that a seed repeats a fit on the same hardware.
"""

from collections.abc import Iterable

import numpy as np

from prpmi.shared.models import has_fast_bfloat16, torch_device
from prpmi.types import Input, LabeledSamples, TrainingData

SETTLED = 0.9
"""Where the cheap methods are right this often, training on a pretrained model does not pay."""
_TOKENS = {"gpu": 20_000_000, "bfloat16": 480_000, "cpu": 240_000}
_SAMPLE = 200
_CHARACTERS_PER_TOKEN = 4


def token_budget(data: TrainingData) -> float:
    """The tokens for one model on this hardware. Asking loads torch."""
    device = torch_device(data.runtime.device)
    if device.startswith("cuda"):
        kind = "gpu"
    else:
        kind = "bfloat16" if device != "cpu" or has_fast_bfloat16(device) else "cpu"
    return data.settings.model.effort * _TOKENS[kind]


def row_tokens(
    examples: LabeledSamples, inputs: Iterable[Input], extra: int, longest: int
) -> float:
    """About how many tokens a row has, with `extra` for each text and `longest` characters of it.

    It needs no tokenizer, since no model may be loaded in vain.
    """
    sample = examples.samples.take(np.arange(min(len(examples), _SAMPLE)))
    lengths = [min(len(text), longest) for one in inputs for text in one.texts(sample) if text]
    return (extra * len(lengths) + sum(lengths) / _CHARACTERS_PER_TOKEN) / len(sample)
