"""The one interface of every method: what it learns from, is asked and answers.

A method is a function from a `Lesson` to what it `Learned` about each column that it serves.
A fitted proposer is a dataclass of plain data (numbers, text, containers, arrays, sparse
matrices, settings and other such dataclasses), which is how it is saved. Anything else that it
needs is rebuilt in a `cached_property`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from prpmi.gaps.timeline import Timeline
from prpmi.plugins.records import Evidence
from prpmi.plugins.registry import Registry
from prpmi.plugins.runtime import Runtime
from prpmi.profile.column import Column
from prpmi.profile.rows import Rows
from prpmi.propose.inputs import Input, find_inputs
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.shared.progress import track
from prpmi.shared.threads import spread

FOLDS = 5
BATCH = 512
_ENOUGH_SCORED = 2_000


@dataclass(frozen=True)
class Questions:
    """Cells of one column to find values for."""

    column: Column
    rows: Rows
    """One row for each cell, with that cell blank."""
    evidence: Sequence[Sequence[Evidence]]
    """What the retrievers found for each cell, best first."""

    def __len__(self) -> int:
        return len(self.evidence)

    def take(self, cells: Ints) -> "Questions":
        """The questions at `cells`."""
        return Questions(self.column, self.rows.take(cells), [self.evidence[i] for i in cells])


@dataclass(frozen=True)
class Examples:
    """Known cells of one column, posed as questions."""

    questions: Questions
    positions: Ints
    """Each cell's row in the lesson."""
    answers: Texts
    numbers: Floats | None
    """The answers' values, in a numeric column."""
    folds: Ints
    """Each cell's fold, below `FOLDS`. Rows come in a seeded order that depends on content."""
    asked: Bools
    """Whether every retriever was asked about the cell. A query cap may have spared some."""
    grouped: bool = False
    """Whether a fold holds whole groups, so that leaving out one cell would be too easy."""

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def inputs(self) -> list[Input]:
        """Everything that there is to read for these cells."""
        return find_inputs(self.questions)

    @property
    def can_be_lent(self) -> bool:
        """Whether another row's value tells anything: it is a number, or values repeat."""
        return self.numbers is not None or not self.questions.column.mostly_unique

    def marking(self, cells: Ints) -> Bools:
        """A mark for each example, set at `cells`."""
        return np.isin(np.arange(len(self)), cells)

    def to_score(self, cells: Ints) -> Bools:
        """Which of the examples at `cells` to score: whole folds, until there are enough.

        Methods that all follow this give the chooser the same cells to learn from.
        """
        folds = self.folds[cells]
        asked = np.cumsum(np.bincount(folds, self.asked[cells]))
        return folds <= (FOLDS if self.grouped else np.searchsorted(asked, _ENOUGH_SCORED))


@dataclass(frozen=True)
class Whole:
    """All rows of a table, with the gaps that will be filled."""

    rows: Rows
    wanted: Mapping[str, Bools]


@dataclass(frozen=True)
class Lesson:
    """All that a method may learn from."""

    rows: Rows
    folds: Ints
    columns: Mapping[str, Column]
    examples: Mapping[str, Examples]
    """The known cells of each column to fill."""
    settings: Settings
    runtime: Runtime
    timeline: Timeline | None = None
    wanted: Mapping[str, Bools] = field(default_factory=dict)
    """The gaps that will be filled, in each column of `examples`."""
    whole: Whole | None = None
    """Where `rows` are a sample of a table with a timeline: the table, to find neighbours in."""
    accuracy: Mapping[str, float] = field(default_factory=dict)
    """For costly methods: what the cheap ones already reach on each column that is no number."""
    reliance: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For costly methods: what the cheap ones rely on for each column."""

    @property
    def registry(self) -> Registry:
        """The plugins at hand."""
        return self.runtime.registry


@dataclass(frozen=True)
class Citation:
    """Where a value comes from, and the words that support it."""

    source: str = ""
    quote: str = ""
    outside: bool = False
    """Whether a retriever's evidence states the value."""


def uncited(entry: int) -> Citation:
    """The `cite` of a proposal that has nothing to point at."""
    return Citation()


@dataclass(frozen=True)
class Candidates:
    """Ranked values for some cells, one entry for each pair of cell and value."""

    cells: Ints
    """Each entry's position among the questions."""
    values: Texts
    """Spelt as they would be written. A cell has each value once."""
    probabilities: Floats
    """They sum to at most 1 for a cell. The chooser calibrates them."""
    cite: Callable[[int], Citation]
    """Gives an entry's citation. Called for chosen entries only."""
    features: Floats | None = None
    """Further signs of being right (entries, features), each about unit scale."""

    def of_cells(self, cells: Ints) -> "Candidates":
        """The proposal for the questions at `cells`, which are in rising order."""
        kept = np.flatnonzero(np.isin(self.cells, cells))
        return Candidates(
            np.searchsorted(cells, self.cells[kept]),
            self.values[kept],
            self.probabilities[kept],
            lambda entry: self.cite(kept[entry]),
            None if self.features is None else self.features[kept],
        )


@dataclass(frozen=True)
class Estimates:
    """A distribution over numbers for each cell."""

    means: Floats
    """NaN where the method has nothing to say."""
    cite: Callable[[int], Citation]
    """Gives a cell's citation."""
    spreads: Floats | None = None
    """The expected size of each error, if the method can tell."""


Proposal = Candidates | Estimates


class Proposer(Protocol):
    """A fitted method."""

    method: ClassVar[str]
    """Its name in the cells file."""

    def propose(self, questions: Questions) -> Proposal:
        """Answer each question on its own: no answer may depend on the batch."""


@dataclass(frozen=True)
class Learned:
    """A method fitted to one column."""

    column: str
    proposer: Proposer
    held_back: Proposal
    """Proposals for the column's examples, each made without that cell's answer."""
    scored: Bools | None = None
    """Which examples `held_back` covers, if not all: a costly method may score fold 0 alone."""
    reliance: Mapping[str, float] = field(default_factory=dict)
    """The share of its skill that comes from each other column or evidence field."""


Method = Callable[[Lesson], Iterable[Learned]]


def each_column(
    learn: Callable[[str], Sequence[Learned]], names: Sequence[str], work: str, boosts: bool = False
) -> Iterator[Learned]:
    """What `learn` makes of each column, with several at work at once."""
    for _, learned in zip(track(names, work), spread(learn, names, boosts), strict=True):
        yield from learned


def batches(count: int, size: int = BATCH) -> list[Ints]:
    """The positions below `count`, in runs that bound the memory of a proposal."""
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


def top_candidates(probabilities: Floats, count: int = 8) -> tuple[Ints, Ints]:
    """The cells and classes of each cell's likeliest values, from a (cells, classes) table."""
    count = min(count, probabilities.shape[1])
    classes = np.argpartition(-probabilities, count - 1, axis=1)[:, :count].ravel()
    cells = np.repeat(np.arange(len(probabilities)), count)
    possible = probabilities[cells, classes] > 0
    return cells[possible], classes[possible]


def joined(parts: Sequence[tuple[Ints, Candidates]]) -> Candidates:
    """Join the proposals for several sets of cells, each given with its cells' positions."""
    offers = [offer for _, offer in parts]
    starts = np.cumsum([0, *(len(offer.cells) for offer in offers)])
    features = [offer.features for offer in offers if offer.features is not None]

    def cite(entry: int) -> Citation:
        part = int(np.searchsorted(starts, entry, side="right")) - 1
        return offers[part].cite(entry - starts[part])

    return Candidates(
        np.concatenate([cells[offer.cells] for cells, offer in parts]),
        np.concatenate([offer.values for offer in offers]),
        np.concatenate([offer.probabilities for offer in offers]),
        cite,
        np.concatenate(features) if features else None,
    )
