import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from transformers import AutoTokenizer

from prpmi import Imputer, PrpmiError

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
NEW_ROWS = pd.DataFrame({"title": ["drill 7", "lamp 12", "kettle 3"], "shelf": None})
SHELVES = ["tools", "lighting", "kitchen"]
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def by_the_paper(backbone, **model):
    model = {"backbone": backbone, "epochs": 12, "learning_rate": 5e-3, **model}
    return Imputer(fill=["shelf"], preset="paper", device="cpu", settings={"model": model})


@pytest.mark.parametrize(
    ("architecture", "model"),
    [
        ("bert", {"prompt_encoder": "mlp"}),
        ("roberta", {"prompt_encoder": "lstm"}),
        ("distilbert", {"prompt_encoder": "none"}),
        ("bert", {"prompts": False}),
        ("roberta", {"head": "pointer"}),
    ],
)
def test_each_backbone_and_prompt_encoder_learns_and_saves(
    small_backbone, shop, tmp_path, architecture, model
):
    imputer = by_the_paper(small_backbone(architecture), **model).fit(shop)
    result = imputer.impute(NEW_ROWS)
    assert result.table["shelf"].tolist() == SHELVES
    assert set(result.cells["method"]) == {"language model"}
    imputer.save(tmp_path / "model")
    again = Imputer.load(tmp_path / "model").impute(NEW_ROWS)
    assert np.allclose(again.cells["confidence"], result.cells["confidence"], atol=1e-4)


def test_prompts_start_from_position_embeddings_and_are_trained(small_backbone, shop):
    model = (
        by_the_paper(small_backbone("bert"))
        .fit(shop)
        .model_.columns["shelf"]
        .ensemble.predictors[0]
        .model
    )
    untrained = type(model.torch_model)(model.architecture).network
    positions = untrained.encoder.embeddings.position_embeddings.weight
    assert torch.equal(untrained.prompts, positions[1:5])
    assert not torch.allclose(model.torch_model.network.prompts, untrained.prompts)


def test_the_paper_preset_needs_complete_rows(small_backbone, shop):
    holed = shop.assign(a=[1, None] * 24, b=[None, 2] * 24)
    with pytest.raises(PrpmiError, match="complete rows"):
        by_the_paper(small_backbone("bert")).fit(holed)


def test_a_backbone_without_its_vocabulary_is_refused(small_backbone, shop, tmp_path):
    for name in ("config.json", "model.safetensors"):
        shutil.copy(Path(small_backbone("bert"), name), tmp_path / name)
    with pytest.raises(PrpmiError, match="tokenizer's files are missing"):
        by_the_paper(str(tmp_path)).fit(shop)


def test_a_missing_model_names_the_ways_out(shop, tmp_path):
    with pytest.raises(PrpmiError, match=r"local folder.*--preset fast"):
        by_the_paper(str(tmp_path / "absent")).fit(shop)


@pytest.mark.parametrize("device", DEVICES)
def test_one_minilm_classifies_and_copies_unseen_values(tmp_path, device):
    rng = np.random.default_rng(0)
    words = sorted(
        w for w in AutoTokenizer.from_pretrained(MINILM).vocab if w.isalpha() and len(w) == 7
    )
    makers = [*rng.choice(words, 100, replace=False), *["acme"] * 30]
    rng.shuffle(makers)
    items = rng.choice(["kettle", "drill"], 130)
    truth = pd.DataFrame(
        {
            "title": [f"{item} by {maker}" for item, maker in zip(items, makers, strict=True)],
            "maker": [maker.title() for maker in makers],
            "shelf": np.where(items == "drill", "tools", "kitchen"),
        }
    )
    table = truth.copy()
    table.loc[:9, "maker"], table.loc[5:14, "shelf"] = None, None
    settings = {"model.epochs": 4, "methods": "groups,bert"}
    imputer = Imputer(fill=["maker", "shelf"], device=device, settings=settings).fit(table)
    result = imputer.impute(table)
    assert_frame_equal(result.table, truth)
    heads = [imputer.model_.columns[name].ensemble.predictors[-1] for name in ("maker", "shelf")]
    assert heads[0].model is heads[1].model
    assert not any("word_embeddings" in name for name in heads[0].model.weights)
    imputer.save(tmp_path / "model")
    one_row = Imputer.load(tmp_path / "model", device="cpu").impute(table[:1])
    assert one_row.outcomes[0].confidence == pytest.approx(result.outcomes[0].confidence, abs=1e-4)


def test_code_that_comes_with_a_model_is_not_run(shop, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda prompt: "yes")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(PrpmiError, match="custom code"):
        by_the_paper(str(tmp_path)).fit(shop)
    assert not (tmp_path / "ran").exists()


def test_no_model_is_loaded_for_a_text_that_tells_nothing(tmp_path):
    rng = np.random.default_rng(0)
    words = rng.choice(["oak", "elm", "fir", "ash", "yew", "box", "bay", "fig"], (300, 4))
    table = pd.DataFrame({"note": map(" ".join, words), "grade": rng.choice(["A", "B"], 300)})
    table.loc[:9, "grade"] = None
    settings = {"methods": "groups,kernel,bert", "model.backbone": str(tmp_path / "absent")}
    assert Imputer(every_gap=True, settings=settings).impute(table).table["grade"].notna().all()
    table.loc[(table["grade"] == "A") & (rng.random(300) < 0.6), "note"] += " prime"
    with pytest.raises(PrpmiError, match="absent"):
        Imputer(settings=settings).impute(table)
