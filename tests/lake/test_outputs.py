from click.testing import CliRunner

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
