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


@dataclass(frozen=True)
class Anchors:
    """The training rows' features, laid out for fast products with other rows'."""

    terms: sparse.csr_matrix
    vectors: Floats

    @classmethod
    def of(cls, features: Sequence[sparse.csr_matrix | Floats], weights: Floats) -> "Anchors":
        """Join the views' features, scaled so that dot products add up by `weights`."""
        rows = features[0].shape[0]
        terms = [sparse.csr_matrix((rows, 0), dtype=np.float32)]
        vectors = [np.zeros((rows, 0), dtype=np.float32)]
        for part, weight in zip(features, np.sqrt(weights, dtype=np.float32), strict=True):
            (terms if sparse.issparse(part) else vectors).append(part * weight)
        return cls(sparse.hstack(terms, format="csr"), np.hstack(vectors))

    def take(self, rows: Ints) -> "Anchors":
        """The anchors at `rows`."""
        return Anchors(self.terms[rows], self.vectors[rows])

    def similarities(self, rows: "Anchors") -> Floats:
        """The dot products (rows, anchors)."""
        common, rare, dense, by_term = self._layout
        products = np.hstack([rows.terms[:, common].toarray(), rows.vectors]) @ dense.T
        if len(rare):
            products += (rows.terms[:, rare] @ by_term).toarray()
        return products

    def upper_kernel(self, curve: float | None = None) -> Floats:
        """The upper triangle of the kernel among the anchors or, without `curve`, their products.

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
            upper[band, start:] = products if curve is None else bend(products, curve)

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
    """A solve, and what it tells of the last rows, which are held out."""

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


def bend(similarities: Floats, curve: float) -> Floats:
    """Turn dot products into a kernel, in place. The square lets features act in pairs."""
    for rows in np.array_split(similarities, 1 + similarities.size // 2**16):  # stay in the cache
        rows *= 1 + np.float32(curve) * rows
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


_STEPS = 14
_STEP_SIZE = 0.5
_PRIOR = 0.15
_LARGEST_SUM = 60.0
"""Beyond this the kernel is too ill-conditioned for single precision."""
_SHARPNESS = 8.0
_BAND = 128
_LEAST_WEIGHT = 0.01
_IDLE_LOSS = 0.002
"""In nats a cell. Embedding a column costs more than all else, so it must gain this much."""
_LEAST_ALIGNMENT = 1e-6


@dataclass(frozen=True)
class Tuning:
    """The views' weights, the weight of their pairs, and the softmax's sharpness."""

    weights: Floats
    curve: float
    sharpness: float


def tune(
    views: Sequence[Features], targets: sparse.csr_matrix, classes: bool, dear: int
) -> tuple[Tuning, Floats]:
    """The tuning, and how much each weighted view draws rows with like answers together.

    A view that is not worth computing gets no weight. The last `dear` views must prove it.
    """
    answers = (targets[:, np.unique(targets.indices)] if classes else targets).toarray()
    stack = np.empty((len(views), len(answers), len(answers)), dtype=np.float32)

    def multiply(view: int) -> None:
        stack[view] = Anchors.of([views[view]], np.ones(1)).upper_kernel()
        mirror(stack[view])

    with one_blas_thread():
        list(parallel_map(multiply, range(len(views))))
        point = _descend(stack, answers, classes)
        point[:-2] *= point[:-2] >= _LEAST_WEIGHT * point[:-2].max()
        point = _without_idle(range(len(views) - dear, len(views)), stack, answers, point, classes)
        centred = answers - answers.mean(axis=0)
        likeness = centred @ centred.T
        np.fill_diagonal(likeness, 0)
        alignments = np.tensordot(stack, likeness, 2)
    tuning = Tuning(point[:-2], *point[-2:].tolist())
    return tuning, tuning.weights * np.maximum(alignments, _LEAST_ALIGNMENT)


def _descend(stack: Floats, targets: Floats, classes: bool) -> Floats:
    """Descend the leave-one-out loss, given each view's dot products (views, rows, rows).

    The point that is reached holds the views' weights, then the curve and the sharpness.
    """
    start = np.log([*np.full(len(stack), 3 / len(stack)), 0.1, _SHARPNESS])
    point, steps, before = start.copy(), np.full(len(start), _STEP_SIZE), np.zeros(len(start))
    best = (np.inf, start)
    for _ in range(_STEPS):
        loss, slope = loss_and_slope(stack, targets, np.exp(point), classes)
        loss += _PRIOR * ((point - start) ** 2).sum()
        best = min(best, (loss, point), key=lambda tried: tried[0])
        # Resilient propagation: only the slope's sign counts, so no scale needs tuning.
        features = np.sign(slope + 2 * _PRIOR * (point - start))
        steps = np.minimum(steps * np.where(features * before < 0, 0.5, 1.15), 1.0)
        point, before = point - features * steps, features
        point[:-2] -= max(0.0, np.log(np.exp(point[:-2]).sum() / _LARGEST_SUM))
        point[-2] = min(point[-2], 0.0)
    return np.exp(best[1])


def _without_idle(
    views: Sequence[int], stack: Floats, targets: Floats, point: Floats, classes: bool
) -> Floats:
    """`point` with no weight on those of `views` that hardly lower the loss."""
    if not views:
        return point
    enough = loss_and_slope(stack, targets, point, classes)[0] + _IDLE_LOSS * len(targets)
    for view in sorted(views, key=lambda view: point[view]):
        trial = np.where(np.arange(len(point)) == view, 0, point)
        if trial[:-2].any() and loss_and_slope(stack, targets, trial, classes)[0] < enough:
            point = trial
    return point


def loss_and_slope(
    stack: Floats, targets: Floats, point: Floats, classes: bool
) -> tuple[float, Floats]:
    """The loss, and its slope along the logarithm of each parameter."""
    weights, curve, sharpness = point[:-2].astype(np.float32), float(point[-2]), float(point[-1])
    bands = [slice(start, start + _BAND) for start in range(0, len(targets), _BAND)]
    linear, kernel = np.zeros((2, *stack.shape[1:]), dtype=np.float32)

    def combine(band: slice) -> None:
        upper = band, slice(band.start, None)
        linear[upper] = products = np.einsum("v,vij->ij", weights, stack[:, *upper])
        kernel[upper] = bend(products, curve)

    list(parallel_map(combine, bands))
    solution = Solution.of(kernel, targets, len(targets))
    inverse, duals, predictions = solution.inverse, solution.duals, solution.held_out(targets)
    diagonal = inverse.diagonal()[:, None]
    if classes:
        loss, pull = _class_loss(sharpness * predictions, targets)
        along_sharpness, pull = sharpness * (pull * predictions).sum(), sharpness * pull
    else:
        squares = float(((predictions - targets) ** 2).mean()) + 1e-6
        loss, pull = len(targets) / 2 * np.log(squares), (predictions - targets) / squares
        along_sharpness = 0.0
    on_diagonal = (pull * duals / diagonal**2).sum(axis=1)
    spent = inverse @ (pull / diagonal)
    left, right = np.hstack([spent, duals]), np.hstack([duals, spent])

    def along(band: slice) -> Floats:
        """The slopes from one band of the upper triangle, which stands for the lower too."""
        rest, size = slice(band.start, None), len(inverse[band])
        on_kernel = left[band] @ right[rest].T - 2 * (inverse[band] * on_diagonal) @ inverse[rest].T
        on_kernel[:, :size] /= 2
        products = linear[band, rest]
        on_products = on_kernel * (1 + 2 * curve * products)
        along_weights = np.einsum("vij,ij->v", stack[:, band, rest], on_products)
        return np.append(weights * along_weights, curve * np.vdot(on_kernel * products, products))

    return loss, np.append(sum(parallel_map(along, bands)), along_sharpness)


def _class_loss(scores: Floats, targets: Floats) -> tuple[float, Floats]:
    """Cross-entropy over the rows whose class another row has, and its slope."""
    learnable = (targets @ targets.sum(axis=0) > 1)[:, None]
    chances = softmax(scores, axis=1)
    loss = -(np.log((chances * targets).sum(axis=1, keepdims=True) + 1e-9) * learnable).sum()
    return float(loss), (chances - targets) * learnable
