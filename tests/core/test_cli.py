import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import prpmi

FAST = ("airports.csv", "--preset", "fast")
LAKE = Path(__file__).parents[2] / "examples" / "lake"


def cells(name="airports.filled.cells.csv"):
    return pd.read_csv(name, keep_default_na=False).set_index(["row", "column"])


def test_help_imports_neither_torch_nor_pandas():
    script = (
        "import sys; from prpmi.cli import main; main(['--help'], standalone_mode=False); "
        "assert not {'torch', 'pandas', 'sklearn', 'faiss', 'pydantic'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert b"run" in shown.stdout


def test_run_changes_only_gaps_and_sums_up(cli):
    output = cli("run", *FAST).output
    before, after = (
        Path(n).read_text().splitlines() for n in ("airports.csv", "airports.filled.csv")
    )
    assert after[3] == "TRD,Trondheim Værnes Airport,Trondheim,Norway,Europe,NOK,63.5"
    assert sum(old != new for old, new in zip(before, after, strict=True)) <= len(cells())
    assert cells().loc[(2, "city"), "evidence"] == "Bergen Flesland Airport"
    assert "of 16 gaps." in output


def test_the_demo_looks_values_up(cli):
    output = cli("run", *FAST, "--lake", LAKE, "--report", "report.html").output
    assert re.search(r"currency +4 +0 +found in countries.csv +9\d%", output)
    assert re.search(r"latitude +1 +0 +estimated from continent +likely \d+.\d to \d+.\d", output)
    assert "agreement" not in output
    assert cells().loc[(60, "currency"), "value"] == "COP"
    assert "countries.csv" in cells().loc[(60, "currency"), "source"]
    assert "COP" in Path("report.html").read_text()


def test_details_explain_a_score_that_is_unlike_its_fills(cli):
    output = cli("run", *FAST, "--lake", LAKE, "--fill", "code", "--details").output
    assert re.search(r"3\d% right .* overall, but the one fill has stronger", output)
    assert "Row 16, code: STR (99%). Found in airfields.csv, row 3, column iata" in output
    assert "code <- iata of airfields.csv" in output


def test_a_lake_that_does_not_help_says_so_unasked(cli):
    Path("lake").mkdir()
    Path("lake/planets.csv").write_bytes((LAKE / "planets.csv").read_bytes())
    assert "No useful join" in cli("run", *FAST, "--lake", "lake", "--fill", "currency").output


def test_fill_leave_and_confidence_say_why_a_gap_is_open(cli):
    cli("run", *FAST, "--fill", "country", "--fill", "latitude", "--min-confidence", "0.999")
    reasons = cells()["reason"]
    assert "--min-confidence" in reasons[3, "country"]
    assert "--fill" in reasons[6, "currency"]


def test_precision_fills_only_reliable_cells(cli):
    cli("run", *FAST, "--precision", "0.95", "--every-gap")
    assert cells().loc[(24, "continent"), "value"] == "Europe"
    assert "--precision" in cells().loc[(16, "code"), "reason"]


def test_a_pipe_goes_to_standard_output(cli):
    result = cli(
        "run", "-", "--preset", "fast", input="pet,kg\ncat,4\ndog,30\ncat,5\ndog,33\n,29\n"
    )
    assert result.stdout == "pet,kg\ncat,4\ndog,30\ncat,5\ndog,33\ndog,29\n"


def test_a_dry_run_writes_nothing(cli):
    assert "To fill" in cli("run", "airports.csv", "--dry-run").output
    assert [path.name for path in Path().iterdir()] == ["airports.csv"]


def test_a_bare_run_reads_the_settings_file(cli):
    Path("prpmi.toml").write_text('table = "airports.csv"\npreset = "fast"\nleave = ["city"]\n')
    cli("run")
    assert "--leave" in cells().loc[(2, "city"), "reason"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fill", "contry"], "Did you mean 'country'?"),
        (["--set", "model.backbon=x"], "Did you mean 'model.backbone'?"),
        (["--set", "modle.backbone=x"], "Did you mean 'model'?"),
        (["--set", "model.epochs=many"], "model.epochs"),
        (["--set", "model.masking=rnadom"], "Did you mean 'random'?"),
        (["--set", "seed"], "KEY=VALUE"),
        (["--kind", "city=place"], "'category'"),
        (["--plugin", "gogle"], "Did you mean 'google'?"),
        (["--plugin", "absent.py"], "absent.py"),
        (["--fill", "city", "--ignore", "city"], "cannot be both"),
        (["--precision", "95"], "precision"),
        (["--device", "abacus"], "not available"),
        (["-o", "nowhere/out.csv"], "Cannot write"),
        (["--lake", ""], "is empty"),
        (["--model", "."], "not a saved model"),
        (["--config", "airports.csv"], "Cannot read airports.csv"),
    ],
)
def test_mistakes_get_a_message(cli, arguments, message):
    assert message in cli("run", *FAST, *arguments, status=1).output


def test_a_saved_model_refuses_settings_that_it_would_ignore(cli):
    cli("fit", *FAST, "--fill", "country", "-o", "m")
    assert "--overwrite" in cli("fit", *FAST, "-o", "m", status=1).output
    assert "Fit again" in cli("run", "airports.csv", "--model", "m", "--seed", "5", status=1).output


def test_plugins_lists_each_kind_with_settings(cli):
    output = cli("plugins").output
    for text in ("Retriever", "Backbone", "lake.source", "mlp.hidden", "random.rate=0.2"):
        assert text in output


@pytest.mark.parametrize("report", ["out.csv", "out.cells.csv"])
def test_the_report_replaces_no_other_output(cli, report):
    assert (
        "would replace" in cli("run", *FAST, "-o", "out.csv", "--report", report, status=1).output
    )


def test_fit_says_which_gaps_will_stay_open(cli):
    Path("t.csv").write_text("n,paid\n" + "".join(f"{n % 7},x\n{n % 7},\n" for n in range(9)))
    assert "paid: 9 gaps stay open" in cli("fit", "t.csv", "--preset", "fast", "-o", "m").output


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl"])
def test_the_example_fills_alike_in_each_format(cli, suffix):
    cli("run", *FAST, "--fill", "country")
    other = LAKE.with_name(f"airports.{suffix}")
    cli("run", other, "--preset", "fast", "--fill", "country", "-o", f"out.{suffix}")
    assert cells("out.cells.csv")["value"].equals(cells()["value"])


def test_every_public_name_can_be_imported():
    assert all(hasattr(prpmi, name) for name in prpmi.__all__)


def test_the_report_may_go_down_a_pipe(cli):
    assert cli("run", *FAST, "--fill", "country", "--report", "-").stdout.endswith("</html>")
    assert not Path("-").exists()


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    (tmp_path / "t.csv").write_text("miasto,ludność\nŁódź,1\nKraków,\nOpole,3\n", "utf-8")
    command = [Path(sys.executable).with_name("prpmi-cli"), "run", tmp_path / "t.csv", "--dry-run"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output(command, stderr=subprocess.STDOUT, env=environment)
    assert "ludność" in printed.decode()
