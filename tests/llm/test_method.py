import subprocess
import sys

import pandas as pd
import pytest

from prpmi import Imputer, Passage, PrpmiError, Retriever


def imputer(small, *others, **options):
    return Imputer(
        preset="fast", retrievers=["llm", *others], settings={"llm.model": small}, **options
    )


def test_it_knows_what_the_table_does_not_and_is_saved(small, capitals, tmp_path):
    table, truth = capitals
    fitted = imputer(small, fill="capital").fit(table)
    result = fitted.impute(table)
    filled = result.cells.query("value != ''")
    assert (result.cells["value"] == truth).sum() >= 6
    assert set(zip(filled["method"], filled["source"], filled["basis"], strict=True)) == {
        ("llm", small, "predicted")
    }
    assert result.summary.columns["capital"].scores.accuracy() > 0.6
    assert "llm is used for capital" in repr(result)
    drawn = [one["capital"][16:].tolist() for one in fitted.draw(table, 3)]
    assert sum(a == b for values in drawn for a, b in zip(values, truth, strict=True)) >= 12

    fitted.save(tmp_path)
    loaded = Imputer.load(tmp_path, retrievers=["llm"], settings={"llm.model": small})
    pd.testing.assert_frame_equal(loaded.impute(table).cells, result.cells, atol=0.02)
    with pytest.raises(PrpmiError, match="turns no plugin on"):
        Imputer.load(tmp_path).impute(table)
    with pytest.raises(PrpmiError, match="hold for no other"):
        Imputer.load(tmp_path, retrievers=["llm"]).impute(table)


def test_it_fills_a_new_column_without_a_confidence(small, capitals):
    table, truth = capitals
    result = imputer(small, add="capital", every_gap=True).impute(table[["country"]][16:])
    assert (result.table["capital"] == truth).sum() >= 5
    assert result.cells["confidence"].isna().all()
    assert "unmeasured" in repr(result)


def test_it_reads_passages_and_quotes_them(small):
    pets = ["cat", "dog", "horse", "rabbit", "goat", "parrot", "hamster", "turtle"]
    owners = ["Ada", "Ben", "Cy", "Dot", "Eli", "Fay", "Gus", "Hal"]

    class Diary(Retriever):
        def retrieve(self, request):
            owner = request.row["owner"]
            return [
                Passage(f"It rained. The pet of {owner} is a {pets[owners.index(owner)]}.", "diary")
            ]

    table = pd.DataFrame({"owner": owners, "pet": [*pets[:6], None, None]})
    options = {"llm.model": small, "methods": "groups"}
    cells = imputer(small, Diary()).set_params(settings=options).impute(table).cells
    assert cells["value"].tolist() == pets[6:]
    assert cells.loc[0, ["method", "source", "basis"]].tolist() == ["llm", "diary", "quoted"]


def test_many_open_labels_suggest_it_and_nothing_loads_unasked():
    script = (
        "import sys, pandas as pd, prpmi; words = [f'w{n * 7919 % 1000}x' for n in range(60)]; "
        "table = pd.DataFrame({'a': [f'n {n}' for n in range(60)], 'b': words[:40] + [''] * 20})\n"
        "print(prpmi.Imputer(preset='fast').impute(table)); assert 'torch' not in sys.modules"
    )
    shown = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert b"--plugin llm asks one" in shown.stdout


def test_a_model_that_cannot_be_loaded_is_a_clear_error(capitals, tmp_path):
    with pytest.raises(PrpmiError, match="could not be loaded"):
        imputer(str(tmp_path)).impute(capitals[0])
