"""Kernel ridge regression, with exact held-out predictions from one solve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from prpmi.shared.arrays import Floats, Ints

_COMMON_SHARE = 0.03
"""A term in more than this share of rows is cheaper in a dense product than in a sparse one."""
_BLOCK = 1024


@dataclass(frozen=True)
class Anchors:
    """The training rows' features, laid out for fast products with other rows'."""

    terms: sparse.csr_matrix
    vectors: Floats

    def similarities(self, terms: sparse.csr_matrix, vectors: Floats) -> Floats:
        """The dot products (rows, anchors)."""
        common, rare, dense, by_term = self._layout
        products = np.hstack([terms[:, common].toarray(), vectors]) @ dense.T
        terms = terms[:, rare]
        for start in range(0, len(products), _BLOCK):
            products[start : start + _BLOCK] += (terms[start : start + _BLOCK] @ by_term).toarray()
        return products

    def own_similarities(self) -> Floats:
        """The dot products (anchors, anchors)."""
        return self.similarities(self.terms, self.vectors)

    @cached_property
    def _layout(self) -> tuple[Ints, Ints, Floats, sparse.csr_matrix]:
        rows = np.bincount(self.terms.indices, minlength=self.terms.shape[1])
        often = rows > _COMMON_SHARE * self.terms.shape[0]
        common, rare = np.flatnonzero(often), np.flatnonzero(~often & (rows > 0))
        dense = np.hstack([self.terms[:, common].toarray(), self.vectors])
        return common, rare, dense, self.terms[:, rare].T.tocsr()


def bend(similarities: Floats, curve: float) -> Floats:
    """Turn dot products into a kernel, in place. The square lets features act in pairs."""
    for start in range(0, len(similarities), _BLOCK):
        block = similarities[start : start + _BLOCK]
        block *= 1 + np.float32(curve) * block
        block += 1
    return similarities


def ridge_inverse(kernel: Floats) -> Floats:
    """The inverse of `kernel` plus the identity, in place."""
    kernel[np.diag_indices_from(kernel)] += 1
    factor, _ = lapack.spotrf(kernel.T, lower=True, overwrite_a=True, clean=True)
    inverse = lapack.spotri(factor, lower=True, overwrite_c=True)[0].T
    for start in range(0, len(inverse), _BLOCK):  # LAPACK fills one triangle
        band = slice(start, start + _BLOCK)
        inverse[band, :start] = inverse[:start, band].T
        inverse[band, band] += np.triu(inverse[band, band], 1).T
    return inverse


def held_out(inverse: Floats, duals: Floats, targets: Floats, groups: Ints | None) -> Floats:
    """Each row's prediction by the model fitted without it, or without its whole group."""
    if groups is None:
        return targets - duals / inverse.diagonal()[:, None]
    predictions = targets.copy()
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        predictions[members] -= np.linalg.solve(inverse[np.ix_(members, members)], duals[members])
    return predictions
