from pathlib import Path

import pandas as pd
from torch import nn

from prpmi import Imputer
from prpmi.plugins.registry import Registry
from prpmi.testing import check_backbone, check_prompt_encoder

EXAMPLES = Path(__file__).parents[2] / "examples"
FILES = [EXAMPLES / "my_prompt_encoder.py", EXAMPLES / "my_backbone.py"]


def test_the_examples_keep_their_contracts():
    registry = Registry()
    for file in FILES:
        registry.add_file(file)
    check_prompt_encoder(registry.build("prompt encoder", "normalised", {}))
    load = registry.build("backbone", "shallow", {})
    backbone = load("sentence-transformers/all-MiniLM-L6-v2")
    check_backbone(backbone)
    assert len(backbone.encoder.encoder.layer) == 2


def test_the_examples_learn_and_save(small_backbone, shop, tmp_path):
    model = {"backbone": small_backbone("bert"), "epochs": 12, "learning_rate": 5e-3}
    model |= {"loader": "shallow", "prompt_encoder": "normalised"}
    imputer = Imputer(
        fill=["shelf"], preset="paper", retrievers=FILES, device="cpu", settings={"model": model}
    )
    imputer.fit(shop).save(tmp_path / "model")
    loaded = Imputer.load(tmp_path / "model", retrievers=FILES)
    rows = pd.DataFrame({"title": ["drill 7", "lamp 12", "kettle 3"], "shelf": None})
    assert loaded.transform(rows)["shelf"].tolist() == ["tools", "lighting", "kitchen"]
    network = loaded.model_.columns["shelf"].ensemble.predictors[0].model.torch_model.network
    assert isinstance(network.prompt_encoder[0], nn.LayerNorm)
    assert len(network.encoder.encoder.layer) == 2
