"""No setting is dropped in silence."""

from pathlib import Path

import pytest
from sklearn.linear_model import Ridge

import prpmi
from prpmi import DenoisingImputer, Imputer

LAKE = Path(__file__).parents[2] / "examples" / "lake"


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("--preset fast --set model.backbone=x", "model.backbone has no effect: no method"),
        ("--preset fast --set mlp.hidden=8", "mlp.hidden has no effect"),
        ("--preset paper --set denoiser.effort=2 --set model.effort=2", "denoiser.effort have no"),
        ("--set model.prompts=false --set model.prompt_encoder=lstm", "model.prompts is off"),
        ("--set domain.never=code", "--set model.masking=domain"),
        ("--set relevance.keep=1", "no source is on"),
    ],
)
def test_a_setting_that_nothing_reads_is_named(cli, options, warning):
    assert warning in cli("run", "airports.csv", "--dry-run", *options.split()).stderr


@pytest.mark.parametrize(
    "options",
    [
        "--preset paper",
        "--preset fast --device cpu --set random.rate=0.1 --set denoiser.effort=2",
        "--set model.backbone=x --set model.masking=domain --set domain.never=code",
    ],
)
def test_settings_that_are_read_get_no_warning(cli, options):
    assert "no effect" not in cli("run", "airports.csv", "--dry-run", *options.split()).stderr


def test_python_names_them_too(products, caplog):
    DenoisingImputer(Ridge(), settings={"model.epochs": 2}).impute(products)
    prpmi.check(products, Imputer(precision=0.9))
    named = [line.split()[0] for line in caplog.messages if "no effect" in line]
    assert named == ["model.epochs", "precision"]


def test_a_saved_model_refuses_a_change_to_its_masking(cli):
    Path("prpmi.toml").write_text('table = "airports.csv"\nrandom.rate = 0.1\n')
    cli("fit", "--preset", "fast", "--fill", "country", "-o", "m")
    cli("run", "--model", "m", "--set", "random.rate=0.1")
    assert (
        "'random.rate'" in cli("run", "--model", "m", "--set", "random.rate=0.5", status=1).stderr
    )


def test_a_parameter_may_return_to_its_default_after_the_fit(products, tmp_path):
    fitted = Imputer(preset="fast", min_confidence=1.0).fit(products)
    fitted.save(tmp_path / "m")
    loaded = Imputer.load(tmp_path / "m")
    assert loaded.get_params() == fitted.get_params()
    for imputer in (fitted, loaded):
        assert imputer.impute(products).table.equals(products)
        assert imputer.set_params(min_confidence=0.0).impute(products).table["brand"].notna().all()
    lenient = Imputer.load(tmp_path / "m", min_confidence=0.0)
    assert lenient.impute(products).table["brand"].notna().all()


def test_the_command_line_adds_to_the_columns_that_the_file_ignores(cli):
    Path("prpmi.toml").write_text('ignore = ["latitude"]\n')
    shown = cli("run", "airports.csv", "--ignore", "currency", "--dry-run").stderr
    assert [name in shown for name in ("country", "latitude", "currency")] == [True, False, False]


def test_check_says_that_it_does_not_follow_the_paper(cli):
    assert "preset has no effect" in cli("check", "airports.csv", "--preset", "paper").stderr


def test_an_address_in_a_list_of_a_found_file_is_refused(cli):
    Path("prpmi.toml").write_text('[[google.mirrors]]\nhost = "elsewhere"\n')
    assert "--config" in cli("run", "airports.csv", "--dry-run", status=1).stderr
