"""The kernel's shortcuts against the plain computation."""

import numpy as np
import pytest
from scipy import sparse

from prpmi.propose.kernel import ridge
from prpmi.propose.kernel.grams import character_grams
from prpmi.propose.kernel.tuning import loss_and_slope


@pytest.fixture(params=range(3))
def rng(request, monkeypatch):
    monkeypatch.setattr(ridge, "_BLOCK", 7)
    return np.random.default_rng(request.param)


def gram(rng, rows=30):
    points = rng.normal(size=(rows, 5)).astype(np.float32) / 3
    return points @ points.T


def test_similarities_are_dot_products(rng):
    terms = sparse.random(90, 200, 0.03, "csr", np.float32, random_state=rng)
    vectors = rng.normal(size=(90, 4)).astype(np.float32)
    plain = (terms @ terms.T).toarray() + vectors @ vectors.T
    np.testing.assert_allclose(ridge.Anchors(terms, vectors).own_similarities(), plain, atol=1e-5)


@pytest.mark.parametrize("grouped", [False, True])
def test_held_out_predictions_equal_refits(rng, grouped):
    kernel, targets = gram(rng), rng.normal(size=(30, 2)).astype(np.float32)
    groups = np.arange(30) % (4 if grouped else 30)
    inverse = ridge.ridge_inverse(kernel.copy())
    found = ridge.held_out(inverse, inverse @ targets, targets, groups if grouped else None)
    for group in np.unique(groups):
        rest = groups != group
        duals = np.linalg.solve(kernel[rest][:, rest] + np.eye(rest.sum()), targets[rest])
        np.testing.assert_allclose(found[~rest], kernel[~rest][:, rest] @ duals, atol=1e-4)


@pytest.mark.parametrize("classes", [False, True])
def test_the_slope_matches_finite_differences(rng, classes):
    stack, point = np.stack([gram(rng), gram(rng)]), np.array([1.0, 2.0, 0.3, 4.0])
    targets = np.eye(3)[rng.integers(3, size=30)] if classes else rng.normal(size=(30, 1))
    targets = targets.astype(np.float32)
    slope = loss_and_slope(stack, targets, point, classes)[1]
    for nudge, expected in zip(np.exp(0.02 * np.eye(4)), slope, strict=True):
        up, down = (
            loss_and_slope(stack, targets, point * n, classes)[0] for n in (nudge, 1 / nudge)
        )
        assert (up - down) / 0.04 == pytest.approx(expected, abs=0.02, rel=0.02)


def test_grams_are_counted_within_each_text():
    counts = character_grams(["abab", "", "ÁBAB", "x"])
    assert counts.sum(axis=1).ravel().tolist() == [[5 + 4 + 3, 0, 12, 2 + 1]]
    assert (counts[0] != counts[2]).nnz == 0
    assert counts[0].max() == 2
