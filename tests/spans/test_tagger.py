"""One tagger reads all the columns that a text states."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from training import invented_words

from prpmi import Imputer
from prpmi.methods.tagger.crf import Lattice

ATTRIBUTES = ["brand", "scent", "size"]


@pytest.fixture(scope="module")
def soaps():
    rng, words = np.random.default_rng(0), [word.title() for word in invented_words(240)]
    rows = []
    for brand, scent in zip(words[:120], words[120:], strict=True):
        size = f"{rng.integers(2, 9)}{rng.choice([' oz', ' Oz', 'oz', ' lb'])}"
        scent = f"{scent} Blossom" if rng.random() < 0.6 else ""
        rows.append(
            (", ".join(filter(None, [f"{brand} Hand Soap", scent, size])), brand, scent, size)
        )
    return pd.DataFrame(rows, columns=["title", *ATTRIBUTES])


def hidden(soaps):
    table = soaps.copy()
    table.loc[:29, ATTRIBUTES] = ""
    return table


def test_attributes_are_copied_as_written_and_unstated_ones_stay_open(soaps):
    result = Imputer(ATTRIBUTES, preset="fast").impute(hidden(soaps))
    assert result.table.equals(soaps)
    filled = result.cells[result.cells["value"] != ""]
    assert set(zip(filled["method"], filled["basis"], strict=True)) == {("tagger", "quoted")}


def test_the_reader_is_saved_and_does_not_depend_on_the_batch(soaps, tmp_path):
    settings = {
        "methods": "groups,tagger",
        "model.encoder": "sentence-transformers/all-MiniLM-L6-v2",
    }
    imputer = Imputer(ATTRIBUTES, settings=settings).fit(table := hidden(soaps))
    imputer.save(tmp_path / "model")
    whole, alone = (
        imputer.impute(table).cells,
        Imputer.load(tmp_path / "model").impute(table[:1]).cells,
    )
    assert "reader" in set(alone["method"])
    assert alone["value"].tolist() == soaps.loc[0, ATTRIBUTES].tolist()
    assert alone["confidence"].tolist() == pytest.approx(
        whole["confidence"][:3].tolist(), abs=1e-4, nan_ok=True
    )


def test_a_quantity_in_another_unit_is_not_taken_at_its_number():
    ounces = np.random.default_rng(0).integers(2, 90, 100)
    table = pd.DataFrame(
        {
            "title": [
                f"{word} oats {n} oz" for word, n in zip(invented_words(100), ounces, strict=True)
            ]
        }
    )
    table["weight"] = [f"{n} oz" for n in ounces]
    table.loc[0] = "zorpa oats 3 lb", ""
    [cell] = Imputer(preset="fast").impute(table).outcomes
    assert cell.value in ("48 oz", "3 lb")
    assert cell.low == cell.high == "48 oz"


@pytest.mark.parametrize("seed", range(5))
def test_the_lattice_agrees_with_counting_every_tagging(seed):
    scored = np.random.default_rng(seed).normal(size=(4, 3, 2))
    lattice = Lattice.of(scored, np.zeros(4, int), np.arange(4), np.ones((4, 2)))
    spans = [(a, b, c) for a, b, c in product(range(4), range(4), range(2)) if a <= b]

    def taggings(start):
        yield ()
        for span in (one for one in spans if one[0] >= start):
            yield from ((span, *rest) for rest in taggings(span[1] + 1))

    def odds(tagging):
        parts = (
            scored[a, 0, c] + scored[a : b + 1, 1, c].sum() + scored[b, 2, c] for a, b, c in tagging
        )
        return np.exp(sum(parts))

    total = sum(map(odds, taggings(0)))
    assert lattice.log_partition == pytest.approx(np.log(total))
    for a, b, c in spans:
        share = sum(odds(one) for one in taggings(0) if (a, b, c) in one) / total
        assert lattice.spans(c, 4)[b - a, a, 0] == pytest.approx(share)


def test_a_column_to_fill_is_tagged_though_the_text_states_too_many(soaps, monkeypatch):
    monkeypatch.setattr("prpmi.methods.tagger.method._MOST_LABELS", 2)
    table = soaps.assign(size=hidden(soaps)["size"])
    result = Imputer("size", preset="fast", settings={"methods": "groups,tagger"}).impute(table)
    assert result.table.equals(soaps)
