"""A prompt encoder: --plugin my_prompt_encoder.py --set model.prompt_encoder=normalised"""

from prpmi import Plugin, hookimpl


def normalised(width):
    from torch import nn

    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))


@hookimpl
def prpmi_prompt_encoders():
    yield Plugin("normalised", lambda settings: normalised)
