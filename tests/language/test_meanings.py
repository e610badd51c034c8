"""The second kernel, with a real sentence encoder."""

import json

import numpy as np
import pandas as pd
import pytest
from training import invented_words

from prpmi import Imputer
from prpmi.methods.kernel.views import Embedder
from prpmi.plugins.registry import Runtime
from prpmi.settings import ModelSettings

KINDS = {
    "animal": "dog cat horse sheep tiger lion wolf rabbit donkey camel zebra otter badger leopard "
    "giraffe goat monkey hamster panda elephant",
    "fruit": "apple pear banana cherry mango peach plum grape lemon melon apricot papaya guava "
    "lime strawberry raspberry pineapple fig tangerine blueberry",
    "instrument": "violin piano flute guitar drum trumpet cello harp oboe clarinet banjo tuba "
    "trombone saxophone accordion viola bassoon mandolin ukulele xylophone",
}
WITH_EMBEDDINGS = {"preset": "fast", "settings": {"model.encoder": ModelSettings().encoder}}


@pytest.fixture
def things():
    rows = [(thing, kind) for kind, names in KINDS.items() for thing in names.split()]
    return pd.DataFrame(rows, columns=["thing", "kind"])


def test_meaning_fills_what_spelling_cannot_and_is_saved(things, tmp_path):
    hidden = things.index % 4 == 0
    gappy = things.assign(kind=things["kind"].mask(hidden))
    imputer = Imputer(fill="kind", **WITH_EMBEDDINGS).fit(gappy)
    result, plain = imputer.impute(gappy), Imputer(preset="fast").impute(gappy)
    assert (result.table["kind"] == things["kind"])[hidden].mean() > 0.9
    assert (plain.table["kind"] == things["kind"])[hidden].mean() < 0.7
    imputer.save(tmp_path / "model")
    records = json.loads((tmp_path / "model/records.json").read_text())["records"]
    [saved] = [members for tag, members in records if tag.endswith(":Embedder")]
    assert (saved["prefix"], len(saved["revision"])) == ("query: ", 40)
    alone = Imputer.load(tmp_path / "model").impute(gappy[:1]).outcomes[0]
    assert alone.confidence == pytest.approx(result.outcomes[0].confidence, abs=1e-4)


def test_an_embedder_that_was_saved_without_a_prefix_gets_none():
    name, runtime = ModelSettings().encoder, Runtime("cpu", (), {})
    old, new = Embedder(name, runtime), Embedder.pinned(name, runtime)
    assert np.allclose(old.embed(["query: fig"], False), new.embed(["fig"], False), atol=1e-6)
    assert not np.allclose(old.embed(["fig"], False), new.embed(["fig"], False), atol=1e-3)


def test_nothing_is_embedded_for_a_column_that_is_settled(monkeypatch):
    monkeypatch.delattr(Embedder, "embed")
    kinds = np.resize(list(KINDS), 120)
    titles = [f"{word} {kind}" for word, kind in zip(invented_words(120), kinds, strict=True)]
    table = pd.DataFrame({"title": titles, "kind": [None, *kinds[1:]]})
    assert Imputer(**WITH_EMBEDDINGS).impute(table).table["kind"][0] == kinds[0]
