"""The one optimiser for small penalised likelihoods."""

from collections.abc import Callable

import numpy as np

from prpmi.shared.arrays import Floats

_ROUGH = {"maxiter": 40, "gtol": 0.02, "ftol": 1e-6}


def fit_map(
    loss: Callable[[Floats], tuple[float, Floats]],
    prior: Floats,
    widths: Floats | float = 1.0,
    bounds: Floats | None = None,
    rough: bool = True,
) -> Floats:
    """Minimise a negative log-likelihood, given with its gradient, under a normal prior.

    `widths` are the prior's standard deviations, and `bounds` each parameter's (low, high).
    A `rough` fit stops well within the posterior's own width.
    """
    from scipy.optimize import minimize

    def posterior(flat: Floats) -> tuple[float, Floats]:
        shifts = flat.reshape(prior.shape)
        value, gradient = loss(prior + shifts * widths)
        return value + float(flat @ flat) / 2, (gradient * widths + shifts).ravel()

    limits = None if bounds is None else ((bounds.T - prior) / widths).T
    start, options = np.zeros(prior.size), _ROUGH if rough else {}
    found = minimize(posterior, start, jac=True, method="L-BFGS-B", bounds=limits, options=options)
    return prior + found.x.reshape(prior.shape) * widths
