"""The checks of `prpmi.testing` pass the built-ins and catch broken plugins."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from gathering import films

from prpmi import Backbone, Imputer, Passage, Retriever
from prpmi.plugins.registry import Registry
from prpmi.testing import check_backbone, check_masking, check_prompt_encoder, check_retriever

REGISTRY = Registry.installed()


@pytest.fixture(scope="module")
def backbone():
    load = REGISTRY.build("backbone", "huggingface", {})
    return load("sentence-transformers/all-MiniLM-L6-v2", None)


@pytest.mark.parametrize("name", ["random", "exhaustive", "domain", "observed"])
def test_built_in_maskings(name):
    check_masking(REGISTRY.build("masking strategy", name, {"domain": {"groups": "a+b"}}))


@pytest.mark.parametrize("name", ["mlp", "lstm", "none"])
def test_built_in_prompt_encoders(name):
    check_prompt_encoder(REGISTRY.build("prompt encoder", name, {}))


def test_built_in_backbone(backbone):
    check_backbone(backbone)


@pytest.mark.parametrize("name", ["lake", "docs"])
def test_built_in_local_retrievers(name, tmp_path):
    table = films(40, 2)
    pairs = list(zip(table["title"], table["director"], strict=True))
    if name == "lake":
        (tmp_path / "a.csv").write_text("film,by\n" + "".join(f"{a},{b}\n" for a, b in pairs))
    else:
        (tmp_path / "a.txt").write_text("".join(f"{a} is by {b}.\n\n" for a, b in pairs))
    settings = {name: {"source": str(tmp_path)}}
    check_retriever(lambda: REGISTRY.build("retriever", name, settings), table, "director")


class Sound(Retriever):
    def retrieve(self, request):
        return [Passage(request.query, "here")]


class Silent(Retriever):
    def retrieve(self, request):
        return []


class Anonymous(Retriever):
    def retrieve(self, request):
        return [Passage(request.query, "")]


class Batchy(Retriever):
    def retrieve_batch(self, requests):
        return [[Passage(str(len(requests)), "here")] for _ in requests]


class Forgetful(Retriever):
    learned = "nothing"

    def fit(self, known):
        self.learned = known.targets[0]

    def retrieve(self, request):
        return [Passage(self.learned, "here")]


class Unsavable(Sound):
    def state(self):
        return {"a set"}


@pytest.mark.parametrize(
    ("build", "rule"),
    [
        (object, r"prpmi\.Retriever"),
        (Retriever, "must define retrieve"),
        (Silent, "found nothing"),
        (Anonymous, "name its source"),
        (Batchy, "depend on the batch"),
        (Forgetful, "restore"),
        (Unsavable, "JSON"),
    ],
)
def test_broken_retrievers_are_caught(build, rule):
    check_retriever(Sound, films(3, 1), "genre")
    with pytest.raises(AssertionError, match=rule):
        check_retriever(build, films(3, 1), "genre")


SEEDS = itertools.count()


@pytest.mark.parametrize(
    ("hide", "rule"),
    [
        (np.ones_like, "Only known cells"),
        (np.zeros_like, "Some cells"),
        (lambda known: known.astype(int), "booleans"),
        (
            lambda known: known & (np.random.default_rng(next(SEEDS)).random(known.shape) < 0.5),
            "rng",
        ),
    ],
)
def test_broken_maskings_are_caught(hide, rule):
    with pytest.raises(AssertionError, match=rule):
        check_masking(lambda known, *_: (np.arange(len(known)), hide(known)))


class Detached(torch.nn.Module):
    def forward(self, prompts):
        return prompts.detach()


@pytest.mark.parametrize(
    ("encoder", "rule"),
    [
        (lambda width: width, "torch module"),
        (lambda width: torch.nn.Linear(width, 2), "shape"),
        (lambda _: Detached(), "Gradients must reach"),
    ],
)
def test_broken_prompt_encoders_are_caught(encoder, rule):
    with pytest.raises(AssertionError, match=rule):
        check_prompt_encoder(encoder)


def test_a_backbone_that_reads_padding_is_caught(backbone):
    class Unmasked(torch.nn.Module):
        get_input_embeddings = backbone.encoder.get_input_embeddings

        def forward(self, inputs_embeds, attention_mask):
            return backbone.encoder(inputs_embeds=inputs_embeds)

    with pytest.raises(AssertionError, match="Padding"):
        check_backbone(Backbone(backbone.tokenizer, Unmasked()))


def test_a_restored_retriever_is_told_this_runs_device(tmp_path):
    devices = []

    class Placed(Sound):
        def restore(self, state, device):
            devices.append(device)

    table = pd.DataFrame(films(3, 1))
    Imputer(preset="fast", retrievers=[Placed()]).fit(table).save(tmp_path / "model")
    devices.clear()
    Imputer.load(tmp_path / "model", retrievers=[Placed()], device="cpu").impute(table)
    assert set(devices) == {"cpu"}
