"""The paper's choice: the value that the one model finds likeliest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from prpmi.choose.ranking import backing, ranked
from prpmi.choose.records import Choices
from prpmi.propose.records import Candidates, Proposal, Questions


@dataclass(frozen=True)
class PlainChooser:
    """Passes on a lone proposer's probabilities, uncalibrated."""

    shares: tuple[float, ...] = (1.0,)

    def choose(self, questions: Questions, proposals: Sequence[tuple[str, Proposal]]) -> Choices:
        """Rank the proposer's candidates."""
        [(method, proposal)] = proposals
        offer = cast(Candidates, proposal)
        values, chances = ranked(offer, len(questions))
        entries = backing(offer, values[:, 0])
        return Choices(values, chances, lambda cell: (method, offer.cite(entries[cell])))
