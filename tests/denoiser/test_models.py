from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from prpmi import Field, Imputer, PrpmiError
from prpmi.methods.estimator import fit_estimator
from prpmi.methods.linear import fit_linear
from prpmi.methods.network.method import fit_network
from prpmi.methods.network.mlp import Mlp
from prpmi.methods.network.neighbours import NEIGHBOURS, smallest_products
from prpmi.methods.trees import KEPT_COLUMNS, fit_trees

METHODS = {
    "trees": fit_trees,
    "network": fit_network,
    "regression": fit_linear,
    "estimator": partial(fit_estimator, estimator=DecisionTreeRegressor(min_samples_leaf=5)),
}


@pytest.fixture(scope="module")
def table(make_table, shapes):
    return make_table(shapes, ["area", "size"], unseen=200, denoiser={"effort": 0.5})


@pytest.fixture(scope="module")
def learned(table):
    fitted = (one for learn in METHODS.values() for one in learn(table.data))
    return {(one.predictor.method, one.column): one for one in fitted}


def error(predictor, table, name, **options):
    truth = table.truth(name)
    means = predictor.predict(table.ask(name, **options)).means
    return np.sqrt(np.mean((means - truth) ** 2)) / truth.std()


def accuracy(predictor, table, name):
    offer = predictor.predict(table.ask(name))
    firsts = np.unique(offer.cells, return_index=True)[1]
    return np.mean(offer.values[firsts] == table.truth(name))


@pytest.mark.parametrize("method", METHODS)
def test_a_number_is_told(table, learned, method):
    assert error(learned[method, "area"].predictor, table, "area") < 0.2


@pytest.mark.parametrize("method", ["trees", "network", "estimator"])
def test_a_pattern_of_gaps_that_the_table_lacks_is_no_surprise(table, learned, method):
    predictor = learned[method, "area"].predictor
    assert error(predictor, table, "area", without=["side", "size"]) < 0.35


@pytest.mark.parametrize("method", ["trees", "network", "estimator"])
def test_a_category_is_told(table, learned, method):
    assert accuracy(learned[method, "size"].predictor, table, "size") > 0.9


@pytest.mark.parametrize("method", ["trees", "network"])
def test_spreads_grow_as_cells_go_missing(table, learned, method):
    predict = learned[method, "area"].predictor.predict
    poor = predict(table.ask("area", without=["side", "twin", "noise"])).spreads
    assert poor.mean() > 1.5 * predict(table.ask("area")).spreads.mean()


@pytest.mark.parametrize("method", METHODS)
def test_a_blank_record_gets_no_estimate(table, learned, method):
    blank = table.ask("area", without=list(table.columns))
    assert np.isnan(learned[method, "area"].predictor.predict(blank).means).all()


@pytest.mark.parametrize("method", METHODS)
def test_an_estimate_does_not_depend_on_the_batch(table, learned, method):
    predict, samples = learned[method, "area"].predictor.predict, table.ask("area")
    alone = [predict(samples.take(np.array([cell]))).means[0] for cell in range(10)]
    assert alone == pytest.approx(predict(samples).means[:10], abs=1e-6)


@pytest.mark.parametrize("method", ["trees", "network", "regression"])
def test_reliance_names_the_columns_that_matter(learned, method):
    importances = learned[method, "area"].importances
    assert max(importances, key=importances.get) == "side"
    assert importances.get("noise", 0) < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_held_back_cells_show_no_skill_on_noise(make_table, shapes, method):
    table = make_table({name: cells[:250] for name, cells in shapes.items()}, ["noise"])
    numbers = table.data.examples["noise"].numbers
    errors = [np.nanstd(one.oof.means - numbers) for one in METHODS[method](table.data)]
    assert min(errors, default=np.inf) > 0.95 * numbers.std()


def test_trees_read_text_and_evidence(make_table):
    rng = np.random.default_rng(0)
    grade, gold = rng.uniform(0, 10, 260), rng.random(260) < 0.5
    titles = [
        f"a {'golden' if g else 'wooden'} ring made by smith x{i}" for i, g in enumerate(gold)
    ]
    evidence = [[Field("shop.grade", f"{value:.1f}", "shop.csv")] for value in grade]
    table = make_table({"title": titles, "price": grade + 8 * gold}, ["price"], 60, evidence)
    (one,) = fit_trees(table.data)
    assert set(one.importances) == {"title", "shop.grade"}
    assert error(one.predictor, table, "price") < 0.2


def test_a_straight_line_needs_few_rows(make_table):
    x = np.array([1.5, 2.5, 4.0, 5.5, 7.0, 9.0, 3.0])
    table = make_table({"x": x, "y": 2 * x + 1}, ["y"], unseen=1)
    (one,) = fit_linear(table.data)
    assert one.predictor.predict(table.ask("y")).means == pytest.approx([7], abs=0.01)


def test_neighbours_recover_small_clusters(make_table):
    rng = np.random.default_rng(0)
    points = np.tile(rng.normal(size=(501, 4)), (5, 1)) + rng.normal(0, 0.01, (2505, 4))
    table = make_table(
        dict(zip("abcd", points.T, strict=True)), ["d"], 100, denoiser={"effort": 0.3}
    )
    network, neighbours = (one.predictor for one in fit_network(table.data))
    assert error(neighbours, table, "d") < 0.3 < error(network, table, "d")
    samples = table.ask("d")
    alone = neighbours.predict(samples.take(np.array([7]))).means[0]
    assert alone == pytest.approx(neighbours.predict(samples).means[7], abs=1e-12)


@pytest.mark.parametrize("members", [NEIGHBOURS + 1, 100, 273, 1000])
def test_the_folded_search_agrees_with_sorting(members):
    rng = np.random.default_rng(members)
    queries = rng.integers(-9, 9, (40, 6)).astype(np.float32)
    table = rng.integers(-9, 9, (6, members)).astype(np.float32)
    positions, values = smallest_products(queries, table)
    assert np.array_equal(np.sort(values), np.sort(queries @ table)[:, :NEIGHBOURS])
    assert np.array_equal(values, np.take_along_axis(queries @ table, positions, axis=1))


def test_gradients_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    mlp = Mlp.random(3, 4, 2, 2, rng).copy(np.float64)
    mlp.weights[-1][:] = rng.normal(size=(4, 2))
    inputs, slopes = rng.normal(size=(5, 3)), rng.normal(size=(5, 2))
    for parameter, gradient in zip(
        mlp.parameters, mlp.backward(mlp.forward(inputs), slopes), strict=True
    ):
        before, nudge = mlp.forward(inputs).outputs, 1e-7 * rng.normal(size=parameter.shape)
        parameter += nudge
        change = ((mlp.forward(inputs).outputs - before) * slopes).sum()
        assert change == pytest.approx((gradient * nudge).sum(), rel=1e-3)


@pytest.mark.parametrize(
    "estimator",
    [LinearRegression(), LinearSVR(C=0.1), LogisticRegression(), DecisionTreeClassifier()],
)
def test_regressors_and_classifiers_both_fill_a_category(make_table, shapes, estimator):
    table = make_table(
        shapes | {"size": np.where(shapes["side"] < 3, "low", "high")}, ["size"], 400
    )
    (one,) = fit_estimator(table.data, estimator)
    assert accuracy(one.predictor, table, "size") > 0.8
    assert not hasattr(estimator, "n_features_in_")


@pytest.mark.parametrize(
    ("estimator", "message"),
    [(DecisionTreeClassifier(), "Pass a regressor"), ("forest", "must be")],
)
def test_an_unfit_estimator_is_explained(table, estimator, message):
    with pytest.raises(PrpmiError, match=message):
        list(fit_estimator(table.data, estimator))


@pytest.mark.parametrize("masking", ["exhaustive", "domain", "observed"])
def test_the_network_learns_with_each_masking(make_table, shapes, masking):
    settings = {"model": {"masking": masking}, "plugin_settings": {"domain": {"never": ["area"]}}}
    table = make_table(shapes, ["area"], unseen=450, denoiser={"effort": 0.5}, **settings)
    assert error(next(iter(fit_network(table.data))).predictor, table, "area") < 0.25


def test_a_saved_model_fills_alike(shapes, tmp_path):
    frame = pd.DataFrame(shapes)[:300].round(3).drop(columns="size")
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    imputer = Imputer(settings={"denoiser.effort": 0.3}).fit(frame)
    imputer.save(tmp_path / "model")
    assert Imputer.load(tmp_path / "model").transform(frame).equals(imputer.transform(frame))


def test_one_wild_value_spoils_no_fill(shapes):
    frame = pd.DataFrame(shapes)[:210].round(3).drop(columns="size")
    truth = frame["area"][:20].copy()
    frame.loc[:19, "area"] = np.nan
    frame.loc[50, "area"] = frame.loc[60, "side"] = 1e9
    filled = Imputer(settings={"denoiser.effort": 0.3}).impute(frame).table
    assert (filled["area"][:20] - truth).abs().max() < 2


def test_trees_find_the_few_columns_that_matter_in_a_wide_table(make_table, monkeypatch):
    values = np.random.default_rng(0).normal(size=(120, 3000))
    columns = {f"reading {number}": one for number, one in enumerate(values)}
    total = np.abs(values[7]) + values[90] * (values[50] > 0) + values[119]
    wide = make_table(columns | {"total": total}, ["total"], unseen=300)
    [result] = fit_trees(wide.data)
    assert len(result.predictor.layout.sources) <= KEPT_COLUMNS
    assert set(result.predictor.relies_on[:4]) == {f"reading {n}" for n in (7, 50, 90, 119)}
    monkeypatch.setattr("prpmi.methods.trees.MANY_COLUMNS", len(columns))
    [unscreened] = fit_trees(wide.data)
    assert error(result.predictor, wide, "total") < 0.8 * error(unscreened.predictor, wide, "total")


def test_screening_keeps_the_column_that_tells_a_rare_class(make_table, monkeypatch):
    monkeypatch.setattr("prpmi.methods.trees.TRIAL_ROWS", 200)
    monkeypatch.setattr("prpmi.methods.trees.KEPT_COLUMNS", 3)
    values = np.random.default_rng(0).normal(size=(50, 3000))
    values[41, :300] = values[41, :300].clip(max=2)
    columns = {f"reading {number}": one for number, one in enumerate(values)}
    state = np.where(values[41] > 2.4, "fault", np.where(values[3] > 0, "busy", "idle"))
    [result] = fit_trees(make_table(columns | {"state": state}, ["state"]).data)
    assert {"reading 3", "reading 41"} <= set(result.predictor.layout.sources)
