"""Kernel ridge regression with exact held-out predictions, and the tuning of its kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.special import softmax

from prpmi.methods.kernel.views import Features
from prpmi.shared.arrays import Floats, Ints
from prpmi.shared.threads import one_blas_thread, parallel_map

_COMMON_SHARE = 0.04
"""A term in more than this share of rows is cheaper in a dense product than in a sparse one."""
_BLOCK = 512
_TILE = 64
"""So many rows are transposed at a time, which the cache holds."""
_STEPS = 14
_STEP_SIZE = 0.5
_PRIOR = 0.15
_LARGEST_SUM = 60.0
"""Beyond this the kernel is too ill-conditioned for single precision."""
_LOGIT_SCALE = 8.0
_BAND = 128
_LEAST_WEIGHT = 0.01
_MIN_LOSS_GAIN = 0.002
"""In nats a cell. Embedding a column costs more than all else, so it must gain this much."""
_LEAST_ALIGNMENT = 1e-6


@dataclass(frozen=True)
class KernelRows:
    """Rows' sparse and dense features, laid out for fast dot products with other rows'."""

    terms: sparse.csr_matrix
    vectors: Floats

    @classmethod
    def of(cls, features: Sequence[sparse.csr_matrix | Floats], weights: Floats) -> "KernelRows":
        """Join the views' features, scaled so that dot products add up by `weights`."""
        rows = features[0].shape[0]
        terms = [sparse.csr_matrix((rows, 0), dtype=np.float32)]
        vectors = [np.zeros((rows, 0), dtype=np.float32)]
        for part, weight in zip(features, np.sqrt(weights, dtype=np.float32), strict=True):
            (terms if sparse.issparse(part) else vectors).append(part * weight)
        return cls(sparse.hstack(terms, format="csr"), np.hstack(vectors))

    def take(self, rows: Ints) -> "KernelRows":
        return KernelRows(self.terms[rows], self.vectors[rows])

    def similarities(self, others: "KernelRows") -> Floats:
        """The dot products (others, these rows)."""
        common, rare, dense, by_term = self._layout
        products = np.hstack([others.terms[:, common].toarray(), others.vectors]) @ dense.T
        if len(rare):
            products += (others.terms[:, rare] @ by_term).toarray()
        return products

    def upper_kernel(self, quadratic: float | None = None) -> Floats:
        """The upper triangle of the kernel matrix or, without `quadratic`, of the dot products.

        It is half the work of the whole, and the pages below the diagonal stay unused.
        """
        _, rare, dense, by_term = self._layout
        by_row = by_term.T.tocsr()
        upper = np.zeros((len(dense), len(dense)), dtype=np.float32)

        def fill(start: int) -> None:
            band = slice(start, start + _BLOCK)
            products = dense[band] @ dense[start:].T
            if len(rare):
                products += (by_row[band] @ by_term[:, start:]).toarray()
            upper[band, start:] = (
                products if quadratic is None else polynomial_kernel(products, quadratic)
            )

        list(parallel_map(fill, range(0, len(dense), _BLOCK)))
        return upper

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Floats, sparse.csr_matrix]:
        rows = np.bincount(self.terms.indices, minlength=self.terms.shape[1])
        often = rows > _COMMON_SHARE * self.terms.shape[0]
        common, rare = np.flatnonzero(often), np.flatnonzero(~often & (rows > 0))
        dense = np.hstack([self.terms[:, common].toarray(), self.vectors])
        return common, rare, dense, self.terms[:, rare].T.tocsr()


@dataclass(frozen=True)
class Solution:
    """The dual coefficients, and what gives held-out predictions for the last rows."""

    duals: Floats
    inverse: Floats
    """The block of the last rows in the inverse of the kernel plus the identity."""

    @classmethod
    def of(cls, upper: Floats, targets: Floats, held: int) -> "Solution":
        """Solve for `targets`, overwriting `upper`, the kernel's upper triangle.

        That block needs only the same block of the Cholesky factor, so that holding out a part
        of the rows costs a third of inverting the whole.
        """
        upper[np.diag_indices_from(upper)] += 1
        factor, _ = lapack.spotrf(upper.T, lower=True, overwrite_a=True, clean=False)
        duals, _ = lapack.spotrs(factor, targets, lower=True)
        inverse, _ = lapack.spotri(factor[-held:, -held:], lower=True, overwrite_c=True)
        return cls(np.ascontiguousarray(duals), mirror(inverse.T))

    def held_out(self, targets: Floats, groups: Ints | None = None) -> Floats:
        """The last rows' predictions, each by the model fitted without it or its whole group."""
        inverse, duals = self.inverse, self.duals[-len(self.inverse) :]
        predictions = targets[-len(inverse) :].copy()
        if groups is None:
            return predictions - duals / inverse.diagonal()[:, None]
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            predictions[rows] -= np.linalg.solve(inverse[np.ix_(rows, rows)], duals[rows])
        return predictions


def polynomial_kernel(similarities: Floats, quadratic: float) -> Floats:
    """Turn dot products s into 1 + s + `quadratic` * s², in place, so that features interact."""
    for rows in np.array_split(similarities, 1 + similarities.size // 2**16):  # stay in the cache
        rows *= 1 + np.float32(quadratic) * rows
        rows += 1
    return similarities


def mirror(upper: Floats) -> Floats:
    """Complete a symmetric matrix from its upper triangle, in place."""
    for start in range(0, len(upper), _TILE):
        band = slice(start, start + _TILE)
        upper[band, :start] = upper[:start, band].T
        upper[band, band] = np.triu(upper[band, band]) + np.triu(upper[band, band], 1).T
    return upper


def last_rows(upper: Floats, count: int) -> Floats:
    """The last rows of a symmetric matrix, given its upper triangle."""
    rows = np.empty((count, len(upper)), dtype=upper.dtype)
    for start in range(0, len(upper) - count, _TILE):
        rows[:, start : start + _TILE] = upper[start : start + _TILE, -count:].T
    rows[:, -count:] = upper[-count:, -count:]
    mirror(rows[:, -count:])
    return rows


@dataclass(frozen=True)
class KernelParameters:
    """The views' weights, the weight of the kernel's square, and the inverse temperature."""

    weights: Floats
    quadratic: float
    logit_scale: float


def tune(
    views: Sequence[Features], targets: sparse.csr_matrix, classes: bool, costly: int
) -> tuple[KernelParameters, Floats]:
    """The parameters, and each weighted view's kernel-target alignment.

    A view that is not worth computing gets no weight. The last `costly` views must lower the loss.
    """
    answers = (targets[:, np.unique(targets.indices)] if classes else targets).toarray()
    grams = np.empty((len(views), len(answers), len(answers)), dtype=np.float32)

    def multiply(view: int) -> None:
        grams[view] = KernelRows.of([views[view]], np.ones(1)).upper_kernel()
        mirror(grams[view])

    with one_blas_thread():
        list(parallel_map(multiply, range(len(views))))
        point = _minimise_loo_loss(grams, answers, classes)
        point[:-2] *= point[:-2] >= _LEAST_WEIGHT * point[:-2].max()
        point = _prune(range(len(views) - costly, len(views)), grams, answers, point, classes)
        centred = answers - answers.mean(axis=0)
        target_kernel = centred @ centred.T
        np.fill_diagonal(target_kernel, 0)
        alignments = np.tensordot(grams, target_kernel, 2)
    parameters = KernelParameters(point[:-2], *point[-2:].tolist())
    return parameters, parameters.weights * np.maximum(alignments, _LEAST_ALIGNMENT)


def _minimise_loo_loss(grams: Floats, targets: Floats, classes: bool) -> Floats:
    """Minimise the leave-one-out loss, given each view's Gram matrix (views, rows, rows).

    The result holds the fields of `KernelParameters` in one array.
    """
    start = np.log([*np.full(len(grams), 3 / len(grams)), 0.1, _LOGIT_SCALE])
    point, steps, before = start.copy(), np.full(len(start), _STEP_SIZE), np.zeros(len(start))
    best = (np.inf, start)
    for _ in range(_STEPS):
        loss, gradient = loss_and_gradient(grams, targets, np.exp(point), classes)
        loss += _PRIOR * ((point - start) ** 2).sum()
        best = min(best, (loss, point), key=lambda tried: tried[0])
        # Rprop: only the gradient's sign counts, so no learning rate needs tuning.
        signs = np.sign(gradient + 2 * _PRIOR * (point - start))
        steps = np.minimum(steps * np.where(signs * before < 0, 0.5, 1.15), 1.0)
        point, before = point - signs * steps, signs
        point[:-2] -= max(0.0, np.log(np.exp(point[:-2]).sum() / _LARGEST_SUM))
        point[-2] = min(point[-2], 0.0)
    return np.exp(best[1])


def _prune(
    views: Sequence[int], grams: Floats, targets: Floats, point: Floats, classes: bool
) -> Floats:
    """`point` with no weight on those of `views` that hardly lower the loss."""
    if not views:
        return point
    enough = loss_and_gradient(grams, targets, point, classes)[0] + _MIN_LOSS_GAIN * len(targets)
    for view in sorted(views, key=lambda view: point[view]):
        trial = np.where(np.arange(len(point)) == view, 0, point)
        if trial[:-2].any() and loss_and_gradient(grams, targets, trial, classes)[0] < enough:
            point = trial
    return point


def loss_and_gradient(
    grams: Floats, targets: Floats, point: Floats, classes: bool
) -> tuple[float, Floats]:
    """The leave-one-out loss, and its gradient in the logarithms of the parameters."""
    weights, quadratic, logit_scale = (
        point[:-2].astype(np.float32),
        float(point[-2]),
        float(point[-1]),
    )
    bands = [slice(start, start + _BAND) for start in range(0, len(targets), _BAND)]
    linear, kernel = np.zeros((2, *grams.shape[1:]), dtype=np.float32)

    def combine(band: slice) -> None:
        upper = band, slice(band.start, None)
        linear[upper] = products = np.einsum("v,vij->ij", weights, grams[:, *upper])
        kernel[upper] = polynomial_kernel(products, quadratic)

    list(parallel_map(combine, bands))
    solution = Solution.of(kernel, targets, len(targets))
    inverse, duals, predictions = solution.inverse, solution.duals, solution.held_out(targets)
    diagonal = inverse.diagonal()[:, None]
    if classes:
        loss, d_predictions = _class_loss(logit_scale * predictions, targets)
        d_scale, d_predictions = (
            logit_scale * (d_predictions * predictions).sum(),
            logit_scale * d_predictions,
        )
    else:
        squares = float(((predictions - targets) ** 2).mean()) + 1e-6
        loss, d_predictions = len(targets) / 2 * np.log(squares), (predictions - targets) / squares
        d_scale = 0.0
    d_diagonal = (d_predictions * duals / diagonal**2).sum(axis=1)
    d_duals = inverse @ (d_predictions / diagonal)
    left, right = np.hstack([d_duals, duals]), np.hstack([duals, d_duals])

    def band_gradient(band: slice) -> Floats:
        """The gradient from one band of the upper triangle, which stands for the lower too."""
        rest, size = slice(band.start, None), len(inverse[band])
        d_kernel = left[band] @ right[rest].T - 2 * (inverse[band] * d_diagonal) @ inverse[rest].T
        d_kernel[:, :size] /= 2
        products = linear[band, rest]
        d_products = d_kernel * (1 + 2 * quadratic * products)
        d_weights = np.einsum("vij,ij->v", grams[:, band, rest], d_products)
        return np.append(weights * d_weights, quadratic * np.vdot(d_kernel * products, products))

    return loss, np.append(sum(parallel_map(band_gradient, bands)), d_scale)


def _class_loss(scores: Floats, targets: Floats) -> tuple[float, Floats]:
    """Cross-entropy over the rows whose class another row has, and its gradient."""
    learnable = (targets @ targets.sum(axis=0) > 1)[:, None]
    probs = softmax(scores, axis=1)
    loss = -(np.log((probs * targets).sum(axis=1, keepdims=True) + 1e-9) * learnable).sum()
    return float(loss), (probs - targets) * learnable
