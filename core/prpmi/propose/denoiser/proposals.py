"""Turn a model's outputs into proposals."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from prpmi.profile.rows import Rows
from prpmi.propose.records import Candidates, Citation, Estimates, Proposal
from prpmi.shared.arrays import Floats

MAX_CANDIDATES = 8
MAX_CITED = 3
CITED_CHARACTERS = 60


def proposal(
    outputs: Floats, classes: Sequence[str] | None, rows: Rows, relies_on: Sequence[str]
) -> Proposal:
    """The proposal for outputs (cells, width), which are NaN where the model had nothing to go on.

    They are the chances of `classes` or, without classes, a mean and perhaps a spread.
    """
    cite = partial(_cite, rows, relies_on)
    if classes is None:
        return Estimates(outputs[:, 0], cite, outputs[:, 1] if outputs.shape[1] > 1 else None)
    answered = np.flatnonzero(~np.isnan(outputs[:, 0]))
    chances = outputs[answered, : len(classes)]
    best = np.argsort(-chances, axis=1, kind="stable")[:, :MAX_CANDIDATES]
    cells = np.repeat(answered, best.shape[1])
    return Candidates(
        cells,
        np.array(classes, dtype=object)[best.ravel()],
        np.take_along_axis(chances, best, axis=1).ravel(),
        lambda entry: cite(cells[entry]),
    )


def ranked(reliance: Mapping[str, float]) -> tuple[str, ...]:
    """The names in `reliance`, the most relied on first."""
    return tuple(sorted(reliance, key=lambda name: -reliance[name]))


def _cite(rows: Rows, relies_on: Sequence[str], cell: int) -> Citation:
    """Name the known cells of the row that the model relies on most."""
    cited = []
    for name in relies_on:
        if name in rows.text and (text := rows.text[name][cell]):
            cited.append(f"{name}: {text[:CITED_CHARACTERS]}")
            if len(cited) == MAX_CITED:
                break
    return Citation("this row", "; ".join(cited))
