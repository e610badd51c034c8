from types import SimpleNamespace

import numpy as np
import pytest

from prpmi.stacking.numbers import TYPICAL, fit_number_stacker
from prpmi.types import Candidates, Citation, Estimates, FitResult

SEEN, UNSEEN = 2000, 2000


def estimates(means, spreads=None):
    return lambda cells: Estimates(
        means[cells], lambda _: Citation(), None if spreads is None else spreads[cells]
    )


def stated(values, chances):
    return lambda cells: Candidates(
        np.arange(len(cells)),
        values[cells].astype(str).astype(object),
        chances[cells],
        lambda _: Citation("book", outside=True),
    )


@pytest.fixture
def choose(make_table):
    """Fit a chooser to the named methods' proposals, and apply it to unseen cells."""

    def run(truth, unseen=UNSEEN, **methods):
        table = make_table({"y": truth}, ["y"], unseen, kinds={"y": "number"})
        examples, samples = table.data.examples["y"], table.ask("y")
        learned = [
            FitResult("y", SimpleNamespace(method=name), predict(examples.positions))
            for name, predict in methods.items()
        ]
        stacker, scores = fit_number_stacker(examples, learned, 0)
        predictions = [(name, predict(table.unseen)) for name, predict in methods.items()]
        choices, answers = stacker.choose(samples, predictions), table.truth("y")
        fills = choices.values[:, 0].astype(float)
        return SimpleNamespace(
            stacker=stacker,
            scores=scores,
            choices=choices,
            fills=fills,
            errors=fills - answers,
            covered=(choices.bounds[:, 0] <= answers) & (answers <= choices.bounds[:, 1]),
            drawn=stacker.draw(
                samples, predictions, np.zeros(len(fills)), np.random.default_rng(0)
            ).astype(float),
        )

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_intervals_and_confidences_hold_for_easy_and_hard_cells_alike(choose, rng):
    means, spreads = rng.normal(0, 3, SEEN + UNSEEN), rng.choice([0.2, 2.0], SEEN + UNSEEN)
    truth = (means + spreads * rng.standard_t(5, len(means))).round(1)
    run = choose(truth, model=estimates(means, spreads))
    close = np.abs(run.errors) < 1e-9
    for cells in (spreads[SEEN:] < 1, spreads[SEEN:] > 1):
        assert run.covered[cells].mean() == pytest.approx(0.9, abs=0.03)
        assert run.choices.confidences[cells, 0].mean() == pytest.approx(
            close[cells].mean(), abs=0.04
        )
    assert run.scores.accuracy() == pytest.approx(close.mean(), abs=0.04)


def test_rounded_intervals_of_whole_numbers_cover_no_more_than_promised(choose, rng):
    means = rng.uniform(2, 8, SEEN + UNSEEN)
    run = choose(
        np.rint(means + rng.normal(0, 0.7, len(means))).astype(int), model=estimates(means)
    )
    assert run.covered.mean() == pytest.approx(0.9, abs=0.025)
    assert all(text.lstrip("-").isdigit() for text in run.choices.values[:, 0])


def test_a_blend_beats_its_parts_and_ignores_noise(choose, rng):
    truth = rng.normal(0, 5, SEEN + UNSEEN)
    one, two, noise = rng.normal(size=(3, len(truth)))
    run = choose(truth, a=estimates(truth + one), b=estimates(truth + two), c=estimates(5 * noise))
    assert run.errors.std() < 0.75
    assert run.stacker.shares == pytest.approx((0.5, 0.5, 0), abs=0.06)


def test_cells_that_the_best_method_lacks_get_wide_intervals_of_their_own(choose, rng):
    truth, lacking = rng.normal(0, 5, SEEN + UNSEEN), rng.random(SEEN + UNSEEN) < 0.1
    fine = np.where(lacking, np.nan, truth + rng.normal(0, 0.02, len(truth)))
    run = choose(truth, fine=estimates(fine), rough=estimates(truth + rng.normal(0, 3, len(truth))))
    assert run.errors[~lacking[SEEN:]].std() < 0.03
    assert run.covered[lacking[SEEN:]].mean() == pytest.approx(0.9, abs=0.06)


def test_a_likely_stated_value_is_taken_as_it_stands_and_an_unlikely_one_is_not(choose, rng):
    truth, sure = rng.integers(1800, 2000, 800), rng.random(800) < 0.7
    right = rng.random(800) < np.where(sure, 0.9, 0.05)
    quoted = np.where(right, truth, rng.integers(1800, 2000, 800))
    book, model = (
        stated(quoted, np.where(sure, 0.8, 0.1)),
        estimates(truth + rng.normal(0, 15, 800)),
    )
    run = choose(truth, 300, model=model, book=book)
    methods = np.array([run.choices.explain(cell)[0] for cell in range(300)])
    assert np.array_equal(run.fills[sure[500:]], quoted[500:][sure[500:]])
    assert set(methods[sure[500:]]) == {"book"}
    assert set(methods[~(sure | right)[500:]]) == {"model"}


def test_draws_keep_the_spread_that_fills_lose(choose, rng):
    means = rng.normal(size=SEEN + UNSEEN)
    truth = np.exp(0.3 * means + 0.4 * rng.normal(size=len(means)))
    run = choose(truth, model=estimates(np.exp(0.3 * means + 0.08)))
    assert run.fills.std() < 0.7 * truth.std()
    assert np.quantile(run.drawn, [0.1, 0.5, 0.9]) == pytest.approx(
        np.quantile(truth, [0.1, 0.5, 0.9]), rel=0.1
    )


def test_a_wild_estimate_stays_near_the_known_range(choose, rng):
    truth = rng.uniform(10, 20, 101)
    run = choose(truth, 1, model=estimates(np.append(truth[:100], 1e12)))
    assert 10 < run.fills[0] <= 30


@pytest.mark.parametrize("known", [[4.5], [3.0, 5.0], [3.0, 9.0, 5.0, 4.0], [1e200, -1e200, 5.0]])
def test_few_known_values_give_the_typical_one_and_promise_little(choose, known):
    run = choose([*known, 4.0], 1)
    assert run.choices.explain(0)[0] == TYPICAL[0]
    assert run.choices.confidences[0, 0] < 0.5
    assert run.choices.bounds[0] == pytest.approx([min(known), max(known)])
