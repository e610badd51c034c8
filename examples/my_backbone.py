"""A backbone loader: --plugin my_backbone.py --set model.loader=shallow"""

from prpmi import Backbone, Plugin, hookimpl


def first_two_layers(name, revision=None):
    from transformers import AutoModel, AutoTokenizer

    encoder = AutoModel.from_pretrained(name, revision=revision, num_hidden_layers=2)
    return Backbone(AutoTokenizer.from_pretrained(name, revision=revision), encoder)


@hookimpl
def prpmi_backbones():
    yield Plugin("shallow", lambda settings: first_two_layers)
