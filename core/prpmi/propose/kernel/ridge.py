"""Kernel ridge regression, with exact held-out predictions from one solve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from prpmi.shared.arrays import Floats, Ints
from prpmi.shared.threads import spread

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

        list(spread(fill, range(0, len(dense), _BLOCK)))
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
