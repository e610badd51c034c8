"""A conditional random field over labelled, non-overlapping spans.

A span scores its first word's `start`, each word's `inside` and its last word's `end`. Every label
adds weights of its own to weights that all share, so a rare one borrows where phrases end.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from prpmi.shared.arrays import Floats, Ints
from prpmi.shared.optimize import fit_map

START, INSIDE, END = ROLES = range(3)
_SPAN_COST = 3.0
_PRIOR_WIDTHS = 1.8, 1.1
"""Without dense features, and with them."""
_MOST_SCORE = 25.0


def scores(weights: Floats, lexical: sparse.csr_matrix, dense: Floats) -> Floats:
    """(words, roles, labels), from `weights` of shape (features, roles, labels + 1)."""
    flat, width = weights.reshape(len(weights), -1).astype(np.float32), lexical.shape[1]
    both = (lexical @ flat[:width] + dense @ flat[width:]).reshape(-1, *weights.shape[1:])
    summed = both[:, :, :-1] + both[:, :, -1:]
    summed[:, START] -= _SPAN_COST
    return summed.clip(-_MOST_SCORE, _MOST_SCORE)


@dataclass(frozen=True)
class Lattice:
    """The forward and backward sums of some texts. Arrays are (positions, texts, labels)."""

    start: Floats
    inside: Floats
    end: Floats
    """Scaled so that start × inside × ... × inside × end is a span's probability."""
    marginals: Floats
    """(words, roles, labels)."""
    log_partition: float

    @classmethod
    def of(cls, scored: Floats, texts: Ints, positions: Ints, allowed: Floats) -> "Lattice":
        """`allowed` (words, labels) is 0 where a word cannot have a label, and else 1."""
        shape = (positions.max(initial=0) + 1, texts.max(initial=0) + 1, scored.shape[2])
        start, inside, end = odds = np.zeros((len(ROLES), *shape))
        odds[:, positions, texts] = np.exp(scored).transpose(1, 0, 2) * allowed
        forward, scales, running = np.zeros(shape), np.zeros((*shape[:2], 1)), np.zeros(shape[1:])
        for at in range(shape[0]):
            running = (running + start[at]) * inside[at]
            scales[at] = 1 + (running * end[at]).sum(axis=1, keepdims=True)
            running = forward[at] = running / scales[at]
        inside /= scales
        backward, closed, running = np.zeros(shape), np.ones((shape[1], 1)), np.zeros(shape[1:])
        for at in reversed(range(shape[0])):
            end[at] *= closed
            backward[at] = running + end[at]
            running = backward[at] * inside[at]
            closed = closed / scales[at] + (running * start[at]).sum(axis=1, keepdims=True)
        parts = start * inside * backward, forward * backward, forward * end
        marginals = np.stack([part[positions, texts] for part in parts], axis=1)
        return cls(start, inside, end, marginals, float(np.log(scales).sum()))

    def spans(self, label: int, longest: int) -> Floats:
        """(longest, positions, texts): the probability of each span from each word."""
        found, running = np.zeros((longest, *self.start.shape[:2])), self.start[:, :, label]
        for extra in range(min(longest, len(running))):
            running = running[: len(self.start) - extra] * self.inside[extra:, :, label]
            found[extra, : len(running)] = running * self.end[extra:, :, label]
        return found


def fit_weights(
    lexical: sparse.csr_matrix,
    dense: Floats,
    texts: Ints,
    positions: Ints,
    gold: Floats,
    allowed: Floats,
) -> Floats:
    """Maximise the likelihood of the `gold` roles (words, roles, labels), under a normal prior."""
    transposed, texts = lexical.T.tocsr(), np.unique(texts, return_inverse=True)[1]

    def loss(weights: Floats) -> tuple[float, Floats]:
        scored = scores(weights, lexical, dense)
        lattice = Lattice.of(scored, texts, positions, allowed)
        errors = (lattice.marginals - gold).astype(np.float32)
        errors = np.concatenate([errors, errors.sum(axis=2, keepdims=True)], axis=2)
        errors = errors.reshape(len(errors), -1)
        gradient = np.concatenate([transposed @ errors, dense.T @ errors]).reshape(weights.shape)
        return lattice.log_partition - float((scored * gold).sum(dtype=float)), gradient

    shape = (lexical.shape[1] + dense.shape[1], len(ROLES), gold.shape[2] + 1)
    return fit_map(loss, np.zeros(shape), _PRIOR_WIDTHS[bool(dense.shape[1])]).astype(np.float32)
