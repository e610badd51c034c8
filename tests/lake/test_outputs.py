import pandas as pd
import pytest
from click.testing import CliRunner

from prpmi import Imputer, evaluate
from prpmi.cli import main
from prpmi_plugins.lake.catalog import open_lake


def test_a_filled_folder_is_no_evidence(tmp_path):
    (tmp_path / "pets/2026").mkdir(parents=True)
    (tmp_path / "pets/2026/part.csv").write_text("pet,says\n" + "cat,miaow\n" * 5 + "cat,\n")
    command = ["run", str(tmp_path / "pets"), "--preset=fast", f"--output={tmp_path / 'done'}"]
    assert CliRunner().invoke(main, command).exit_code == 0
    catalog = open_lake(tmp_path)
    assert list(catalog.tables) == ["pets/2026/part.csv"]
    assert "done/2026/part.csv" in catalog.excluded


@pytest.mark.parametrize("source", ["lake", "docs"])
def test_evaluating_a_data_frame_does_not_read_its_own_file(tmp_path, coin, source):
    table = pd.DataFrame({"site": coin(60), "town": coin(60)})
    table.to_csv(tmp_path / "own.csv", index=False)
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    scores = evaluate(table, Imputer(preset="fast", fill=["town"], **{source: tmp_path}))
    assert scores.columns["town"].accuracy.value == 0
