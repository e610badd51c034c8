"""The kernel's shortcuts against the plain computation."""

import numpy as np
import pytest
from scipy import sparse

from prpmi.methods.kernel import ridge
from prpmi.methods.kernel.ridge import loss_and_gradient
from prpmi.methods.kernel.views import character_grams, stems, whole_values, word_grams


@pytest.fixture(params=range(3))
def rng(request, monkeypatch):
    monkeypatch.setattr(ridge, "_BLOCK", 7)
    monkeypatch.setattr(ridge, "_TILE", 4)
    monkeypatch.setattr(ridge, "_BAND", 8)
    return np.random.default_rng(request.param)


def gram(rng, rows=30):
    points = rng.normal(size=(rows, 5)).astype(np.float32) / 3
    return points @ points.T


def test_similarities_are_dot_products(rng):
    terms = sparse.random(90, 200, 0.03, "csr", np.float32, random_state=rng)
    vectors = rng.normal(size=(90, 4)).astype(np.float32)
    plain = (terms @ terms.T).toarray() + vectors @ vectors.T
    rows = ridge.KernelRows(terms, vectors)
    np.testing.assert_allclose(rows.similarities(rows), plain, atol=1e-5)
    np.testing.assert_allclose(ridge.mirror(rows.upper_kernel()), plain, atol=1e-5)
    last = ridge.last_rows(rows.upper_kernel(quadratic=0.5), 17)
    np.testing.assert_allclose(last, (1 + plain + plain**2 / 2)[-17:], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("held", [1, 12, 30])
@pytest.mark.parametrize("grouped", [False, True])
def test_held_out_predictions_equal_refits(rng, grouped, held):
    kernel, targets = gram(rng), rng.normal(size=(30, 2)).astype(np.float32)
    groups = np.arange(held) % (4 if grouped else held)
    solution = ridge.Solution.of(np.triu(kernel), targets, held)
    found = solution.held_out(targets, groups if grouped else None)
    for group in np.unique(groups):
        rest = np.append(np.ones(30 - held, bool), groups != group)
        duals = np.linalg.solve(kernel[rest][:, rest] + np.eye(rest.sum()), targets[rest])
        expected = kernel[~rest][:, rest] @ duals
        np.testing.assert_allclose(found[groups == group], expected, atol=1e-4)


@pytest.mark.parametrize("classes", [False, True])
def test_the_gradient_matches_finite_differences(rng, classes):
    stack, point = np.stack([gram(rng), gram(rng)]), np.array([1.0, 2.0, 0.3, 4.0])
    targets = np.eye(3)[rng.integers(3, size=30)] if classes else rng.normal(size=(30, 1))
    targets = targets.astype(np.float32)
    gradient = loss_and_gradient(stack, targets, point, classes)[1]
    for nudge, expected in zip(np.exp(0.02 * np.eye(4)), gradient, strict=True):
        up, down = (
            loss_and_gradient(stack, targets, point * n, classes)[0] for n in (nudge, 1 / nudge)
        )
        assert (up - down) / 0.04 == pytest.approx(expected, abs=0.02, rel=0.02)


def test_words_pair_within_each_text_and_share_their_stems():
    expected = whole_values(["red", "wine", "red wine"]).sum(axis=0)
    assert (word_grams(["Red wine", "", "x"])[0] == expected).all()
    counts = stems(["haunted", "", "Haunting house", "!"])
    assert (counts @ counts.T).toarray()[0].tolist() == [3, 0, 2, 0]


def test_grams_are_counted_within_each_text():
    counts = character_grams(["abab", "", "ÁBAB", "x"])
    assert counts.sum(axis=1).ravel().tolist() == [[5 + 4 + 3, 0, 12, 2 + 1]]
    assert (counts[0] != counts[2]).nnz == 0
    assert counts[0].max() == 2
