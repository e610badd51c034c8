import numpy as np
import pytest

from prpmi import Kind
from prpmi.choose.records import Grades
from prpmi.choose.values import learn_value_chooser
from prpmi.profile.column import Column
from prpmi.profile.rows import Rows
from prpmi.propose.records import Candidates, Citation, Examples, Learned, Questions

VALUES = np.array([f"v{n}" for n in range(30)], dtype=object)


def examples(rng, count):
    questions = Questions(Column("c", Kind.CATEGORY), Rows({}, {}), [()] * count)
    order = np.arange(count)
    return Examples(questions, order, rng.choice(VALUES, count), None, order % 5, order >= 0)


def guesses(rng, answers, skill, claimed):
    """One value a cell, right with the chance `skill`."""
    count = len(answers)
    values = np.where(rng.random(count) < skill, answers, rng.choice(VALUES, count))
    return Candidates(np.arange(count), values, np.full(count, claimed), lambda _: Citation())


def fitted(rng, count, skills, scored=(None, None)):
    known = examples(rng, count)
    learned = [
        Learned("c", None, guesses(rng, known.answers, skill, 0.95), cells)
        for skill, cells in zip(skills, scored, strict=True)
    ]
    chooser, grades = learn_value_chooser(known, learned, 0)
    new = examples(rng, 3000)
    offers = [(f"p{n}", guesses(rng, new.answers, s, 0.95)) for n, s in enumerate(skills)]
    choices = chooser.choose(new.questions, offers)
    return choices, choices.values[:, 0] == new.answers, grades


@pytest.mark.parametrize("seed", range(3))
def test_it_follows_the_better_proposer_and_discounts_its_boasts(seed):
    choices, right, grades = fitted(np.random.default_rng(seed), 1500, (0.2, 0.7))
    assert right.mean() > 0.68
    assert choices.confidences[:, 0].mean() == pytest.approx(right.mean(), abs=0.04)
    assert grades.accuracy() == pytest.approx(right.mean(), abs=0.04)
    assert (choices.confidences.sum(axis=1) <= 1).all()
    assert choices.explain(0)[0] == "p1"


def test_a_proposer_that_scored_one_fold_still_counts():
    scored = (None, np.arange(1000) % 5 == 0)
    _, right, grades = fitted(np.random.default_rng(0), 1000, (0.3, 0.9), scored)
    assert right.mean() > 0.85
    assert len(grades) == 200


def test_few_known_cells_give_less_confidence():
    few, many = (fitted(np.random.default_rng(0), n, (1, 1))[0] for n in (4, 400))
    assert few.confidences.max() < 0.85
    assert many.confidences[:, 0].min() > 0.98


def test_the_precision_threshold_needs_evidence():
    confidences = np.linspace(1, 0.5, 400)
    right = np.random.default_rng(0).random(400) < confidences
    least = Grades(confidences, right).threshold(0.9)
    assert right[confidences >= least].mean() >= 0.9
    assert 0.75 < least < 0.95
    assert Grades(confidences[:5], np.ones(5, bool)).threshold(0.95) == np.inf
