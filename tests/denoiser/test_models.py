from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from prpmi import Field, Imputer, PrpmiError
from prpmi.propose.denoiser.linear import learn_linear
from prpmi.propose.denoiser.mlp import Mlp
from prpmi.propose.denoiser.neighbours import NEIGHBOURS, smallest_products
from prpmi.propose.denoiser.network import learn_network
from prpmi.propose.denoiser.trees import learn_trees
from prpmi.propose.denoiser.wrapped import learn_wrapped

METHODS = {
    "trees": learn_trees,
    "network": learn_network,
    "regression": learn_linear,
    "estimator": partial(learn_wrapped, estimator=DecisionTreeRegressor(min_samples_leaf=5)),
}


@pytest.fixture(scope="module")
def table(make_table, shapes):
    return make_table(shapes, ["area", "size"], unseen=200, denoiser={"effort": 0.5})


@pytest.fixture(scope="module")
def learned(table):
    fitted = (one for learn in METHODS.values() for one in learn(table.lesson))
    return {(one.proposer.method, one.column): one for one in fitted}


def error(proposer, table, name, **options):
    truth = table.truth(name)
    means = proposer.propose(table.ask(name, **options)).means
    return np.sqrt(np.mean((means - truth) ** 2)) / truth.std()


def accuracy(proposer, table, name):
    offer = proposer.propose(table.ask(name))
    firsts = np.unique(offer.cells, return_index=True)[1]
    return np.mean(offer.values[firsts] == table.truth(name))


@pytest.mark.parametrize("method", METHODS)
def test_a_number_is_told(table, learned, method):
    assert error(learned[method, "area"].proposer, table, "area") < 0.2


@pytest.mark.parametrize("method", ["trees", "network", "estimator"])
def test_a_pattern_of_gaps_that_the_table_lacks_is_no_surprise(table, learned, method):
    proposer = learned[method, "area"].proposer
    assert error(proposer, table, "area", without=["side", "size"]) < 0.35


@pytest.mark.parametrize("method", ["trees", "network", "estimator"])
def test_a_category_is_told(table, learned, method):
    assert accuracy(learned[method, "size"].proposer, table, "size") > 0.9


@pytest.mark.parametrize("method", ["trees", "network"])
def test_spreads_grow_as_cells_go_missing(table, learned, method):
    propose = learned[method, "area"].proposer.propose
    poor = propose(table.ask("area", without=["side", "twin", "noise"])).spreads
    assert poor.mean() > 1.5 * propose(table.ask("area")).spreads.mean()


@pytest.mark.parametrize("method", METHODS)
def test_a_blank_record_gets_no_estimate(table, learned, method):
    blank = table.ask("area", without=list(table.columns))
    assert np.isnan(learned[method, "area"].proposer.propose(blank).means).all()


@pytest.mark.parametrize("method", METHODS)
def test_an_estimate_does_not_depend_on_the_batch(table, learned, method):
    propose, questions = learned[method, "area"].proposer.propose, table.ask("area")
    alone = [propose(questions.take(np.array([cell]))).means[0] for cell in range(10)]
    assert alone == pytest.approx(propose(questions).means[:10], abs=1e-6)


@pytest.mark.parametrize("method", ["trees", "network", "regression"])
def test_reliance_names_the_columns_that_matter(learned, method):
    reliance = learned[method, "area"].reliance
    assert max(reliance, key=reliance.get) == "side"
    assert reliance.get("noise", 0) < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_held_back_cells_show_no_skill_on_noise(make_table, shapes, method):
    table = make_table({name: cells[:250] for name, cells in shapes.items()}, ["noise"])
    numbers = table.lesson.examples["noise"].numbers
    errors = [np.nanstd(one.held_back.means - numbers) for one in METHODS[method](table.lesson)]
    assert min(errors, default=np.inf) > 0.95 * numbers.std()


def test_trees_read_text_and_evidence(make_table):
    rng = np.random.default_rng(0)
    grade, gold = rng.uniform(0, 10, 260), rng.random(260) < 0.5
    titles = [
        f"a {'golden' if g else 'wooden'} ring made by smith x{i}" for i, g in enumerate(gold)
    ]
    evidence = [[Field("shop.grade", f"{value:.1f}", "shop.csv")] for value in grade]
    table = make_table({"title": titles, "price": grade + 8 * gold}, ["price"], 60, evidence)
    (one,) = learn_trees(table.lesson)
    assert set(one.reliance) == {"title", "shop.grade"}
    assert error(one.proposer, table, "price") < 0.2


def test_a_straight_line_needs_few_rows(make_table):
    x = np.array([1.5, 2.5, 4.0, 5.5, 7.0, 9.0, 3.0])
    table = make_table({"x": x, "y": 2 * x + 1}, ["y"], unseen=1)
    (one,) = learn_linear(table.lesson)
    assert one.proposer.propose(table.ask("y")).means == pytest.approx([7], abs=0.01)


def test_neighbours_recover_small_clusters(make_table):
    rng = np.random.default_rng(0)
    points = np.tile(rng.normal(size=(501, 4)), (5, 1)) + rng.normal(0, 0.01, (2505, 4))
    table = make_table(
        dict(zip("abcd", points.T, strict=True)), ["d"], 100, denoiser={"effort": 0.3}
    )
    network, neighbours = (one.proposer for one in learn_network(table.lesson))
    assert error(neighbours, table, "d") < 0.3 < error(network, table, "d")
    questions = table.ask("d")
    alone = neighbours.propose(questions.take(np.array([7]))).means[0]
    assert alone == pytest.approx(neighbours.propose(questions).means[7], abs=1e-12)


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
    (one,) = learn_wrapped(table.lesson, estimator)
    assert accuracy(one.proposer, table, "size") > 0.8
    assert not hasattr(estimator, "n_features_in_")


@pytest.mark.parametrize(
    ("estimator", "message"),
    [(DecisionTreeClassifier(), "Pass a regressor"), ("forest", "must be")],
)
def test_an_unfit_estimator_is_explained(table, estimator, message):
    with pytest.raises(PrpmiError, match=message):
        list(learn_wrapped(table.lesson, estimator))


@pytest.mark.parametrize("masking", ["exhaustive", "domain", "observed"])
def test_the_network_learns_with_each_masking(make_table, shapes, masking):
    settings = {"model": {"masking": masking}, "plugin_settings": {"domain": {"never": ["area"]}}}
    table = make_table(shapes, ["area"], unseen=450, denoiser={"effort": 0.5}, **settings)
    assert error(next(iter(learn_network(table.lesson))).proposer, table, "area") < 0.25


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
