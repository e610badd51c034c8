"""A confidence is the chance that the cell is right as written."""

import numpy as np
import pandas as pd
import pytest
from training import invented_words

from prpmi import Imputer, PrpmiError, evaluate


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fills(table, column, rows, **options):
    """The cells file's lines for `rows` of `column`, once those are hidden."""
    gappy = table.astype(str)
    gappy.loc[rows, column] = None
    cells = Imputer(preset="fast", **options).impute(gappy).cells
    return cells.assign(truth=table[column].astype(str)[rows].to_numpy())


def test_a_size_in_the_title_is_quoted_and_a_model_number_is_not(rng):
    sizes = rng.choice([32, 64, 128, 256], 120)
    titles = [
        f"{name} X{n} {size}GB"
        for n, (name, size) in enumerate(zip(invented_words(120), sizes, strict=True))
    ]
    titles[1], sizes[1] = "Zorpa X7 512GB", 512
    titles[2] = "Zorpa 64 Pro"
    cells = fills(pd.DataFrame({"title": titles, "storage": sizes}), "storage", [0, 1, 2])
    assert cells["value"][:2].tolist() == cells["truth"][:2].tolist()
    assert cells["basis"][:2].tolist() == ["quoted"] * 2
    assert cells["confidence"][0] > 0.9
    assert cells["confidence"][2] < 0.7


def test_a_payees_usual_price_is_exact_and_another_amount_is_an_estimate(rng):
    payee = np.resize(["Stream", "Grocer", "Gym", "Fuel"], 200)
    amount = (
        pd.Series(payee)
        .map({"Stream": 10.69, "Gym": 35.5})
        .fillna(pd.Series(rng.uniform(5, 90, 200).round(2)))
    )
    cells = fills(pd.DataFrame({"payee": payee, "amount": amount}), "amount", [0, 1])
    assert cells.loc[0, ["value", "low", "high", "basis"]].tolist() == [*["10.69"] * 3, "predicted"]
    assert cells["confidence"][0] > 0.9 > 0.05 > cells["confidence"][1]
    assert cells["basis"][1] == "estimated"


def test_a_word_that_no_known_row_has_is_no_clue(rng):
    plan, prices = rng.choice(3, 150), np.array([10, 25, 60])
    names = zip(invented_words(150), np.array(["basic", "plus", "max"])[plan], strict=True)
    table = pd.DataFrame({"title": [" ".join(pair) for pair in names], "price": prices[plan]})
    table.loc[1, "title"] = "zorpa ultra"
    cells = fills(table, "price", [0, 1])
    assert cells["confidence"][0] > 0.9 > 0.6 > cells["confidence"][1]


def test_a_key_that_the_lake_lacks_is_not_sure_and_says_why(rng, tmp_path):
    parts = pd.DataFrame({"part": invented_words(90), "watts": rng.integers(20, 400, 90)})
    parts[1:].to_csv(tmp_path / "master.csv", index=False)
    cells = fills(parts, "watts", [0, 1], lake=tmp_path)
    assert cells["confidence"][0] < 0.2
    assert "found no match" in cells["reason"][0]
    assert int(cells["high"][0]) - int(cells["low"][0]) > 200
    assert cells.loc[1, ["value", "basis"]].tolist() == [cells["truth"][1], "quoted"]


def test_a_page_about_a_namesake_is_no_evidence(tmp_path):
    words = [word.title() for word in invented_words(160)]
    table = pd.DataFrame({"name": [f"{word} Field" for word in words[:80]], "city": words[80:]})
    for number, (name, city) in enumerate(
        [*table[1:].to_numpy(), (f"Jim {table['name'][0]}", "Lexington")]
    ):
        (tmp_path / f"{number}.md").write_text(
            f"# {name}\n\n{name} is an airport that serves {city}."
        )
    (tmp_path / "own.md").write_text(f"# {table['name'][0]}\n\n{table['name'][0]} has one runway.")
    cells = fills(table, "city", [0, 1], docs=tmp_path)
    assert cells["value"].tolist() == ["", cells["truth"][1]]


@pytest.mark.parametrize("seed", range(3))
def test_a_column_of_levels_gets_only_its_levels(seed):
    rng = np.random.default_rng(seed)
    levels, load = np.sort(rng.choice(500, 5, replace=False)), rng.normal(size=200).round(2)
    size = levels[(load + 2 + rng.normal(size=200)).round().clip(0, 4).astype(int)]
    cells = fills(pd.DataFrame({"load": load, "size": size}), "size", range(40))
    assert set(cells["value"].astype(int)) <= set(levels)


def test_a_skewed_column_is_estimated_in_proportion(rng):
    staff = np.exp(rng.uniform(1, 10, 300)).round()
    table = pd.DataFrame({"staff": staff, "sales": (staff * rng.lognormal(4, 0.1, 300)).round()})
    cells = fills(table, "sales", range(60))
    assert (cells["value"].astype(float) / cells["truth"].astype(float)).between(0.6, 1.6).all()


def test_a_direction_is_estimated_across_north(rng):
    table = pd.DataFrame({"site": np.resize(["cape", "bay"], 200)})
    table["wind direction"] = (np.resize([0, 100], 200) + rng.normal(0, 15, 200)).round() % 360
    value = float(fills(table, "wind direction", [0])["value"][0])
    assert min(value, 360 - value) < 15


def test_a_censored_value_can_be_a_fill(rng):
    table = pd.DataFrame({"well": np.resize(["deep", "farm", "town"], 150)})
    table["lead"] = np.where(
        table["well"] == "deep", "<0.5", rng.uniform(1, 9, 150).round(1).astype(str)
    )
    assert fills(table, "lead", [0])["value"][0] == "<0.5"


def test_a_long_shot_stays_open_unless_every_gap_is_asked_for(rng):
    table = pd.DataFrame(
        {"kg": rng.normal(size=200).round(2), "colour": rng.choice(list("abcdef"), 200)}
    )
    [cell] = fills(table, "colour", [0]).itertuples()
    assert cell.value == ""
    assert "more likely right than wrong" in cell.reason
    assert fills(table, "colour", [0], every_gap=True)["value"][0] == cell.alternatives[0][0]


@pytest.fixture
def weights(rng):
    cm = rng.uniform(150, 200, 1200).round(1)
    return pd.DataFrame({"cm": cm, "kg": (cm - 100 + rng.normal(0, 3, 1200)).round(1)})


@pytest.mark.parametrize(
    ("tolerance", "allowed"), [((), 0), ({"kg": 3}, 3), ("kg=5%", 3.75), ("0.25sd", 3.7)]
)
def test_confidences_follow_the_tolerance(weights, tolerance, allowed):
    cells = fills(weights, "kg", range(400), tolerance=tolerance)
    right = (cells["value"].astype(float) - cells["truth"].astype(float)).abs() <= allowed + 1e-9
    assert cells["confidence"].mean() == pytest.approx(right.mean(), abs=0.06)


def test_precision_evaluate_and_the_summary_follow_the_tolerance(weights):
    assert (fills(weights, "kg", range(50), precision=0.9)["value"] == "").all()
    assert (fills(weights, "kg", range(50), precision=0.9, tolerance=9)["value"] != "").all()
    assert (
        evaluate(weights, Imputer("kg", preset="fast", tolerance=9)).columns["kg"].accuracy.value
        > 0.95
    )
    weights.loc[0, "kg"] = None
    assert "within 9" in str(Imputer(preset="fast", tolerance=9).impute(weights))
    assert "typical error 2." in str(Imputer(preset="fast").impute(weights))


@pytest.mark.parametrize(
    ("tolerance", "cause"),
    [("kg=near", "Write it as"), ("kilo=2", "kilo"), ("kg=3d", "does not suit")],
)
def test_a_tolerance_that_makes_no_sense_is_refused(weights, tolerance, cause):
    with pytest.raises(PrpmiError, match=cause):
        fills(weights, "kg", [0], tolerance=tolerance)


@pytest.mark.parametrize("payees", [12, 60])
@pytest.mark.parametrize("prices", [False, True])
def test_known_keys_stay_sure_where_most_gaps_have_a_new_key(payees, prices):
    rng = np.random.default_rng(0)
    values = rng.integers(100, 9999, payees) if prices else np.resize(list("wxyz"), payees)
    keys = rng.integers(payees, size=10 * payees)
    table = pd.DataFrame({"payee": np.array(invented_words(payees))[keys], "y": values[keys]})
    new = keys < payees // 3
    table["y"] = table["y"].mask(new | (rng.random(len(keys)) < 0.08))
    cells = Imputer(preset="fast", every_gap=True).impute(table).cells
    of_new = new[cells["row"] - 1]
    assert cells["confidence"][~of_new].min() > 0.9
    assert cells["confidence"][of_new].mean() < 0.5
