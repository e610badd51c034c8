"""Where a scorer's labels come from: the known cells, a file or a chat model."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from prpmi.propose.records import Examples
from prpmi.retrieve.relevance.pairs import Pair, pairs_of
from prpmi.shared.arrays import Bools, Floats
from prpmi.shared.text import match_key

MAX_PAIRS = 6_000
STRANGERS = 100
"""The passages of other rows that show how often an answer turns up by chance."""


def sample_pairs(examples: Examples) -> tuple[list[Pair], list[str]]:
    """The passages of the first examples, each with its row's answer."""
    found = list(islice(pairs_of(examples.questions), MAX_PAIRS))
    return [pair for _, pair in found], [examples.answers[cell] for cell, _ in found]


def held_answers(pairs: Sequence[Pair], answers: Sequence[str]) -> tuple[Bools, Floats]:
    """Whether each passage holds its answer, and the chance that any passage would."""
    lines = [f" {match_key(f'{pair.passage.title} {pair.passage.text}')} " for pair in pairs]
    keys = [f" {match_key(answer)} " for answer in answers]
    strangers = lines[:: len(lines) // STRANGERS + 1]
    # One sighting is no sign of a common answer, as it may be the row's own passage.
    seen = {key: max(sum(key in line for line in strangers) - 1, 0.1) for key in set(keys)}
    holds = np.array([key in line for key, line in zip(keys, lines, strict=True)], bool)
    return holds, np.array([seen[key] for key in keys]) / max(len(strangers), STRANGERS / 10)
