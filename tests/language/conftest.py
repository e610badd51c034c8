import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

ARCHITECTURES = {
    "bert": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "distilbert": "distilbert/distilbert-base-uncased",
}


@pytest.fixture(scope="session")
def small_backbone(tmp_path_factory):
    """A folder with a real model's tokenizer and architecture, shrunk and untrained."""

    def build(architecture):
        folder = tmp_path_factory.getbasetemp() / architecture
        if not folder.exists():
            name = ARCHITECTURES[architecture]
            config = AutoConfig.from_pretrained(name)
            config.hidden_size, config.num_hidden_layers, config.num_attention_heads = 32, 1, 2
            config.intermediate_size = config.hidden_dim = 64
            torch.manual_seed(0)
            AutoModel.from_config(config).save_pretrained(folder)
            AutoTokenizer.from_pretrained(name).save_pretrained(folder)
        return str(folder)

    return build


@pytest.fixture
def shop():
    """Complete rows, in which the title settles the shelf."""
    shelves = {"kettle": "kitchen", "drill": "tools", "lamp": "lighting"}
    rng = np.random.default_rng(0)
    things = rng.choice(list(shelves), 48)
    return pd.DataFrame(
        {
            "title": [f"{thing} {rng.integers(100)}" for thing in things],
            "shelf": [shelves[thing] for thing in things],
        }
    )
