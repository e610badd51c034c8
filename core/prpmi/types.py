"""What a method learns from, is asked about and answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from prpmi.plugins.protocols import Evidence, Field, Masking, Passage
from prpmi.plugins.registry import Runtime
from prpmi.profile.schema import Rows
from prpmi.profile.timeline import Timeline
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.shared.progress import track
from prpmi.shared.threads import parallel_map
from prpmi.values.column import Column

N_FOLDS = 5
BATCH = 512
_ENOUGH_SCORED = 2_000


@dataclass(frozen=True)
class Samples:
    """Cells of one column to find values for."""

    column: Column
    rows: Rows
    """One row for each cell, with that cell blank."""
    evidence: Sequence[Sequence[Evidence]]
    """What the retrievers found for each cell, best first."""

    def __len__(self) -> int:
        return len(self.evidence)

    def take(self, cells: Ints) -> Samples:
        """The samples at `cells`."""
        return Samples(self.column, self.rows.view(cells), [self.evidence[i] for i in cells])


@dataclass(frozen=True)
class LabeledSamples:
    """Known cells of one column, posed as samples."""

    samples: Samples
    positions: Ints
    """Each cell's row in the training data."""
    answers: Texts
    numbers: Floats | None
    """The answers' values, in a numeric column."""
    folds: Ints
    """Each cell's fold, below `N_FOLDS`. Rows come in a seeded order that depends on content."""
    asked: Bools
    """Whether the cell counts in scores: it is like the gaps, and no query cap spared it."""
    grouped: bool = False
    """Whether a fold holds whole groups, so that leaving out one cell would be too easy."""
    comparable: bool = True
    """Whether an accuracy measured on these cells holds for the real gaps."""

    @classmethod
    def of(cls, samples: Samples, rows: Rows, positions: Ints, folds: Ints) -> LabeledSamples:
        """Label `samples` with the cells at `positions` in `rows`."""
        name = samples.column.name
        numbers = rows.numbers[name][positions] if name in rows.numbers else None
        asked = np.ones(len(positions), dtype=bool)
        return cls(samples, positions, rows.text[name][positions], numbers, folds, asked)

    def copied(self, samples: Samples, origins: Ints) -> LabeledSamples:
        """`samples`, labelled as the examples at `origins` are."""
        numbers = None if self.numbers is None else self.numbers[origins]
        labels = self.positions[origins], self.answers[origins], numbers, self.folds[origins]
        return LabeledSamples(samples, *labels, self.asked[origins])

    @property
    def name(self) -> str:
        """The column's name."""
        return self.samples.column.name

    @property
    def can_cross_fit(self) -> bool:
        """Whether the cells lie in more than one fold."""
        return bool(np.ptp(self.folds))

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def inputs(self) -> list[Input]:
        """Everything that there is to read for these cells."""
        return find_inputs(self.samples)

    @property
    def repeats_or_numeric(self) -> bool:
        """Whether another row's value tells anything: it is a number, or values repeat."""
        return self.numbers is not None or not self.samples.column.mostly_unique

    def marking(self, cells: Ints) -> Bools:
        """A mark for each example, set at `cells`."""
        return np.isin(np.arange(len(self)), cells)

    def to_score(self, cells: Ints) -> Bools:
        """Which of the examples at `cells` to score: whole folds, until there are enough.

        Methods that all follow this give the stacker the same cells to learn from.
        """
        folds = self.folds[cells]
        asked = np.cumsum(np.bincount(folds, self.asked[cells]))
        return folds <= (N_FOLDS if self.grouped else np.searchsorted(asked, _ENOUGH_SCORED))


@dataclass(frozen=True)
class WholeTable:
    """All rows of a table, with the gaps that will be filled."""

    rows: Rows
    wanted: Mapping[str, Bools]


class Coverage(IntEnum):
    """How much of a column's inputs a method models so well that later ones may spare effort."""

    NONE = 0
    STRUCTURED = 1
    """The numbers and the categories."""
    ALL = 2


@dataclass(frozen=True)
class TrainingData:
    """All that a method may learn from."""

    rows: Rows
    folds: Ints
    columns: Mapping[str, Column]
    examples: Mapping[str, LabeledSamples]
    """The known cells of each column to fill."""
    settings: Settings
    runtime: Runtime
    timeline: Timeline | None = None
    wanted: Mapping[str, Bools] = field(default_factory=dict)
    """The gaps that will be filled, in each column of `examples`."""
    whole: WholeTable | None = None
    """Where `rows` are a sample of a table with a timeline: the table, to find neighbours in."""
    accuracy: Mapping[str, float] = field(default_factory=dict)
    """For costly methods: what the cheap ones already reach on each column that is no number."""
    importances: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For costly methods: what the cheap ones rely on for each column."""
    covered: Mapping[str, Coverage] = field(default_factory=dict)
    """How much of each column's inputs an earlier method models well."""

    def masking(self) -> Masking:
        """The masking strategy that the settings name."""
        return self.runtime.build("masking strategy", self.settings.model.masking)


class Basis(StrEnum):
    """What kind of fill a value is."""

    DERIVED = "derived"
    """Worked out by a rule that the known rows obey."""
    QUOTED = "quoted"
    """Found in the row, a table, a document or a page."""
    PREDICTED = "predicted"
    """Picked by a model as one exact value."""
    ESTIMATED = "estimated"
    """Placed on a scale, with an interval."""
    CORRECTED = "corrected"


@dataclass(frozen=True)
class Citation:
    """Where a value comes from, and the words that support it."""

    source: str = ""
    quote: str = ""
    outside: bool = False
    """Whether a retriever's evidence states the value."""
    basis: Basis = Basis.PREDICTED
    spelling: str = ""
    """How to write a number, where its source knows that better than its column does."""
    example: int | None = None
    """The position in the training data of a known row that bears the value out."""


def uncited(entry: int) -> Citation:
    """The `cite` of a prediction that has nothing to point at."""
    return Citation()


@dataclass(frozen=True)
class Candidates:
    """Ranked values for some cells, one entry for each pair of cell and value."""

    cells: Ints
    """Each entry's position among the samples."""
    values: Texts
    """Spelt as they would be written. A cell has each value once."""
    probabilities: Floats
    """They sum to at most 1 for a cell. The stacker calibrates them."""
    cite: Callable[[int], Citation]
    """Gives an entry's citation. Called for chosen entries only."""
    features: Floats | None = None
    """Further signs of being right (entries, features), each about unit scale."""

    def of_cells(self, cells: Ints) -> Candidates:
        """The prediction for the samples at `cells`."""
        order = np.argsort(self.cells, kind="stable")
        starts, ends = (np.searchsorted(self.cells[order], cells, s) for s in ("left", "right"))
        owners = np.repeat(np.arange(len(cells)), ends - starts)
        kept = order[starts[owners] + np.arange(len(owners)) - np.searchsorted(owners, owners)]
        return Candidates(
            owners,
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

    def of_cells(self, cells: Ints) -> Estimates:
        """The prediction for the samples at `cells`."""
        spreads = None if self.spreads is None else self.spreads[cells]
        return Estimates(self.means[cells], lambda cell: self.cite(cells[cell]), spreads)


Prediction = Candidates | Estimates
Predictions = Sequence[tuple[str, Prediction]]
"""Each method's name with its prediction."""


class Predictor(Protocol):
    """A fitted method."""

    @property
    def method(self) -> str:
        """Its name in the cells file."""

    def predict(self, samples: Samples) -> Prediction:
        """Answer each sample on its own: no answer may depend on the batch."""


@dataclass(frozen=True)
class FitResult:
    """A method fitted to one column."""

    column: str
    predictor: Predictor
    oof: Prediction
    """Predictions for the column's examples, each made without that cell's answer."""
    scored: Bools | None = None
    """Which examples `oof` covers, if not all: a costly method may score fold 0 alone."""
    importances: Mapping[str, float] = field(default_factory=dict)
    """The share of its skill that comes from each other column or evidence field."""
    predict_copies: Callable[[Samples, Ints], Prediction] | None = None
    """Predicts altered copies of scored examples, out of fold. If None, `oof` stands in."""
    covers: Coverage = Coverage.NONE
    one_pass: Any = None
    """A calibrated shortcut that completes a single record, if the method has one."""
    prior: float = 0.0
    """How many known cells its own probabilities are worth. It takes more to overrule them."""


class Reranker(ABC):
    """A method so slow that it is asked last, and only about unsure cells.

    It scores the values that the other methods propose, and may name more.
    """

    name: str
    remote: bool = False

    @abstractmethod
    def start(self, settings: Settings) -> Reranker:
        """A copy for one run, which counts its own queries."""

    @abstractmethod
    def fit(self, data: TrainingData, column: str) -> Any:
        """Plain data for `predict`, or None if it cannot help. The column may have no examples."""

    @abstractmethod
    def predict(
        self, state: Any, samples: Samples, candidates: Texts, held_out: Ints | None = None
    ) -> tuple[Candidates, Bools]:
        """Values for samples with these `candidates` (cells, ranks), and which were asked.

        If the samples are examples, `held_out` tells which.
        """

    def disclosure(self) -> list[str]:
        """What it would send off this machine."""
        return []


def each_column(
    learn: Callable[[str], Sequence[FitResult]],
    names: Sequence[str],
    work: str,
    boosts: bool = False,
) -> Iterator[FitResult]:
    """What `learn` makes of each column, with several at work at once."""
    for _, learned in zip(track(names, work), parallel_map(learn, names, boosts), strict=True):
        yield from learned


def batches(count: int, size: int = BATCH) -> list[Ints]:
    """The positions below `count`, in runs that bound the memory of a prediction."""
    return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


def top_candidates(probabilities: Floats, count: int = 8) -> tuple[Ints, Ints]:
    """The cells and classes of each cell's likeliest values, from a (cells, classes) table."""
    count = min(count, probabilities.shape[1])
    classes = np.argpartition(-probabilities, count - 1, axis=1)[:, :count].ravel()
    cells = np.repeat(np.arange(len(probabilities)), count)
    possible = probabilities[cells, classes] > 0
    return cells[possible], classes[possible]


def concatenate(parts: Sequence[tuple[Ints, Candidates]]) -> Candidates:
    """Join the predictions for several sets of cells, each given with its cells' positions."""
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


PASSAGES = "passages"
JOINT = "; "
"""Stands between the values of a field that has several."""
_MOST_FIELDS = 12
_MOST_VALUES = 3
_SAMPLE = 500
_PROSE_VALUES = 30


@dataclass(frozen=True)
class Input:
    """One column, one evidence field, or the passages."""

    name: str
    origin: Literal["column", "field", "passages"]
    numeric: bool = False
    wordy: bool = False
    """Whether it holds many different values in words, which a language model understands."""

    def texts(self, samples: Samples) -> Texts:
        """Its text for each sample, or ""."""
        if self.origin == "column":
            return samples.rows.text[self.name]
        return np.array([self._text(found) for found in samples.evidence], dtype=object)

    def _text(self, evidence: Sequence[Evidence]) -> str:
        if self.origin == "field":
            values = (e.value for e in evidence if isinstance(e, Field) and e.name == self.name)
            return JOINT.join(list(dict.fromkeys(values))[:_MOST_VALUES])
        passages = [e for e in evidence if isinstance(e, Passage)][:_MOST_VALUES]
        return " ".join(f"{p.title}: {p.text}" if p.title else p.text for p in passages)


def find_inputs(samples: Samples) -> list[Input]:
    """Everything that there is to read for these samples, in the table's order."""
    inputs = [
        Input(name, "column", name in samples.rows.numbers)
        for name in samples.rows.text
        if name != samples.column.name
    ]
    evidence = [item for found in samples.evidence for item in found]
    fields = Counter(item.name for item in evidence if isinstance(item, Field))
    inputs += [Input(name, "field") for name, _ in fields.most_common(_MOST_FIELDS)]
    if fields.total() < len(evidence):
        inputs.append(Input(PASSAGES, "passages"))
    sample = samples.take(np.arange(min(len(samples), _SAMPLE)))
    return [
        one if one.numeric else Input(one.name, one.origin, wordy=_is_wordy(one.texts(sample)))
        for one in inputs
    ]


def _is_wordy(texts: Texts) -> bool:
    distinct = set(texts) - {""}
    with_words = sum(any(len(w) > 2 and w.isalpha() for w in text.split()) for text in distinct)
    varied = len(distinct) > min(_PROSE_VALUES, len(texts) / 2)
    return varied and with_words > len(distinct) / 2
