import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from prpmi import DenoisingImputer, Imputer, PrpmiError

BRIEF = {"denoiser.effort": 0.05}


@parametrize_with_checks(
    [Imputer(preset="fast", settings=BRIEF), DenoisingImputer(preset="fast", settings=BRIEF)],
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [Imputer, DenoisingImputer])
def test_in_a_pipeline_with_indicators_and_without_reading_y(kind, orders, with_gaps):
    table = with_gaps(orders[["quantity", "kg"]], 0.2).assign(price=orders.price)
    imputer = kind(preset="fast", add_indicator=True, settings=BRIEF)
    pipeline = make_pipeline(imputer, Ridge()).set_output(transform="pandas")
    assert pipeline.fit(table, orders.total).score(table, orders.total) > 0.7
    filled = imputer.transform(table)
    assert list(filled) == [*table, "quantity_was_missing", "kg_was_missing"]
    assert filled.kg_was_missing.astype(bool).equals(table.kg.isna())
    assert imputer.fit_transform(table, y=object()).equals(filled)


def test_any_estimator_fills_numbers_and_categories_but_is_not_pickled(orders, with_gaps, tmp_path):
    gappy = with_gaps(orders, 0.1)
    imputer = DenoisingImputer(Ridge(), masking="observed", copies=1).fit(gappy)
    result = imputer.impute(gappy)
    assert (result.table["size"] == orders["size"])[gappy["size"].isna()].mean() > 0.7
    assert "estimator" in set(result.cells.method)
    with pytest.raises(PrpmiError, match="pickle"):
        imputer.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    "parameters", [{"preset": "paper"}, {"masking": "randum"}, {"copies": 0}, {"estimator": "knn"}]
)
def test_a_wrong_parameter_is_refused(parameters, orders):
    with pytest.raises(PrpmiError):
        DenoisingImputer(**parameters).fit(orders)


@pytest.fixture(scope="module")
def denoiser(orders):
    return DenoisingImputer().fit(orders)


@pytest.mark.parametrize("blend", [False, True])
def test_complete_ranks_values_for_the_empty_fields(denoiser, blend):
    found = denoiser.complete({"quantity": 11, "price": "2.50", "kg": np.nan, "size": pd.NA}, blend)
    assert list(found) == ["total", "kg", "size"]
    assert found["total"][0].value == "27.5"
    assert found["size"][0].value == "large"
    assert 0.8 < found["size"][0].confidence <= sum(one.confidence for one in found["size"]) <= 1
    assert 4 < float(found["kg"][0].low) < 6.4 < float(found["kg"][0].high) < 8


def test_the_blend_completes_as_it_fills(denoiser, orders):
    row = orders[:1].assign(price=2.5, quantity=4, total=10, kg=np.nan)
    suggestion = denoiser.complete(row.iloc[0], blend=True)["kg"][0]
    assert float(suggestion.value) == denoiser.transform(row).kg[0]


@pytest.mark.filterwarnings("error")
def test_a_loaded_denoiser_answers_alike(denoiser, orders, tmp_path):
    denoiser.save(tmp_path / "model")
    loaded = DenoisingImputer.load(tmp_path / "model")
    assert loaded.complete({"kg": 3}) == denoiser.complete({"kg": 3})
    assert loaded.transform(orders[:2]).equals(orders[:2])


def test_complete_takes_odd_records_and_names_its_faults(denoiser, orders):
    assert all(denoiser.complete({}).values())
    assert denoiser.complete(orders.iloc[0]) == {}
    assert denoiser.complete({"kg": "heavy", "size": "unheard of"})["price"]
    with pytest.raises(PrpmiError, match="quantity"):
        denoiser.complete({"quantiti": 3})
    with pytest.raises(PrpmiError, match="maps columns"):
        denoiser.complete([1, 2])
    with pytest.raises(NotFittedError):
        Imputer().complete({})
