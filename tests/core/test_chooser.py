import numpy as np
import pytest

from prpmi import Kind
from prpmi.profile.schema import Rows
from prpmi.stacking.choices import CVScores
from prpmi.stacking.classes import fit_class_stacker
from prpmi.types import Candidates, Citation, FitResult, LabeledSamples, Samples
from prpmi.values.column import Column

VALUES = np.array([f"v{n}" for n in range(30)], dtype=object)


def examples(rng, count):
    samples = Samples(Column("c", Kind.CATEGORY), Rows({}, {}), [()] * count)
    order = np.arange(count)
    return LabeledSamples(samples, order, rng.choice(VALUES, count), None, order % 5, order >= 0)


def guesses(rng, answers, skill, claimed):
    """One value a cell, right with the chance `skill`."""
    count = len(answers)
    values = np.where(rng.random(count) < skill, answers, rng.choice(VALUES, count))
    return Candidates(np.arange(count), values, np.full(count, claimed), lambda _: Citation())


def fitted(rng, count, skills, scored=(None, None), prior=0):
    known = examples(rng, count)
    learned = [
        FitResult("c", None, guesses(rng, known.answers, skill, 0.95), cells, prior=prior)
        for skill, cells in zip(skills, scored, strict=True)
    ]
    stacker, scores = fit_class_stacker(known, learned, 0)
    new = examples(rng, 3000)
    offers = [(f"p{n}", guesses(rng, new.answers, s, 0.95)) for n, s in enumerate(skills)]
    choices = stacker.choose(new.samples, offers)
    return choices, choices.values[:, 0] == new.answers, scores


@pytest.mark.parametrize("seed", range(3))
def test_it_follows_the_better_proposer_and_discounts_its_boasts(seed):
    choices, right, scores = fitted(np.random.default_rng(seed), 1500, (0.2, 0.7))
    assert right.mean() > 0.68
    assert choices.confidences[:, 0].mean() == pytest.approx(right.mean(), abs=0.04)
    assert scores.accuracy() == pytest.approx(right.mean(), abs=0.04)
    assert (choices.confidences.sum(axis=1) <= 1).all()
    assert choices.explain(0)[0] == "p1"


def test_a_proposer_that_scored_one_fold_still_counts():
    scored = (None, np.arange(1000) % 5 == 0)
    _, right, scores = fitted(np.random.default_rng(0), 1000, (0.3, 0.9), scored)
    assert right.mean() > 0.85
    assert len(scores) == 200


def test_few_known_cells_give_less_confidence():
    few, many = (fitted(np.random.default_rng(0), n, (1, 1))[0] for n in (4, 400))
    assert few.confidences.max() < 0.85
    assert many.confidences[:, 0].min() > 0.98


def test_a_prior_carries_a_method_until_known_cells_correct_it():
    def confidence(count, skill):
        choices, *_ = fitted(np.random.default_rng(0), count, (skill,), (None,), prior=50)
        return choices.confidences[:, 0].mean()

    assert confidence(3, 1) > 0.9
    assert confidence(1000, 0.3) == pytest.approx(0.3, abs=0.1)


def test_the_precision_threshold_needs_evidence():
    confidences = np.linspace(1, 0.5, 400)
    right = np.random.default_rng(0).random(400) < confidences
    least = CVScores(confidences, right).threshold(0.9)
    assert right[confidences >= least].mean() >= 0.9
    assert 0.75 < least < 0.95
    assert CVScores(confidences[:5], np.ones(5, bool)).threshold(0.95) == np.inf


def test_a_method_that_was_never_sure_and_right_cannot_claim_a_cell():
    rng = np.random.default_rng(0)
    known, new = examples(rng, 200), examples(rng, 50)
    learned = [
        FitResult("c", None, guesses(rng, known.answers, *one)) for one in ((1, 1), (0, 0.1))
    ]
    stacker, _ = fit_class_stacker(known, learned, 0)
    doubtful, boast = guesses(rng, new.answers, 1, 0.03), guesses(rng, new.answers, 0, 0.99)
    choices = stacker.choose(new.samples, [("join", doubtful), ("guess", boast)])
    assert choices.confidences.max() < 0.5


def test_a_method_that_scored_no_cell_is_left_out():
    _, right, scores = fitted(
        np.random.default_rng(0), 200, (0.8, 0.1), (None, np.zeros(200, bool))
    )
    assert right.mean() > 0.75
    assert len(scores) == 200
