"""The built-in strategies for hiding known cells."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from prpmi import Masking, Options, Plugin, PrpmiError, hookimpl
from prpmi.shared.errors import match_name

if TYPE_CHECKING:
    from prpmi.shared.arrays import Bools, Ints


class RandomSettings(Options):
    """Settings of `random`."""

    rate: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The chance that a cell is hidden."""


class DomainSettings(RandomSettings):
    """Settings of `domain`."""

    groups: tuple[tuple[str, ...], ...] = ()
    """Columns that go missing together, as lists or as in "street+zip,height+weight"."""
    never: tuple[str, ...] = ()
    """Columns that are always given."""

    @field_validator("groups", mode="before")
    @classmethod
    def _split_groups(cls, groups: object) -> object:
        if isinstance(groups, list | tuple):
            return [group.split("+") if isinstance(group, str) else group for group in groups]
        return groups


class ExhaustiveSettings(Options):
    """Settings of `exhaustive`."""

    max_copies: PositiveInt = 1_000_000
    """Refuse a table whose rows have more masked copies than this in all."""


@dataclass(frozen=True)
class RandomMasking:
    """Hides each cell on a coin toss of its own."""

    settings: RandomSettings

    def __call__(
        self, known: Bools, columns: Sequence[str], copies: int, rng: np.random.Generator
    ) -> tuple[Ints, Bools]:
        rows = np.tile(np.arange(len(known)), copies)
        return rows, known[rows] & (rng.random((len(rows), len(columns))) < self.settings.rate)


@dataclass(frozen=True)
class DomainMasking:
    """Hides each of the user's groups on one coin toss, and any other column on its own."""

    settings: DomainSettings

    def __call__(
        self, known: Bools, columns: Sequence[str], copies: int, rng: np.random.Generator
    ) -> tuple[Ints, Bools]:
        rows = np.tile(np.arange(len(known)), copies)
        members = self._members(columns)
        tosses = rng.random((len(rows), len(members))) < self.settings.rate
        return rows, known[rows] & (tosses @ members)

    def _members(self, columns: Sequence[str]) -> Bools:
        """Which columns each coin hides (coins, columns)."""
        groups, never = self.settings.groups, self.settings.never
        if not groups and not never:
            raise PrpmiError(
                "The domain masking needs rules. Name the columns that go missing together "
                "(domain.groups=street+zip) or those that are always given (domain.never=id)."
            )
        groups = tuple(tuple(match_name(name, columns) for name in group) for group in groups)
        never = tuple(match_name(name, columns) for name in never)
        grouped = [name for group in groups for name in group]
        coins = [*groups, *((name,) for name in columns if name not in grouped)]
        return np.array([[name in c and name not in never for name in columns] for c in coins])


@dataclass(frozen=True)
class ExhaustiveMasking:
    """Hides every subset of each row's known cells, but for none and all. Ignores `copies`."""

    settings: ExhaustiveSettings

    def __call__(
        self, known: Bools, columns: Sequence[str], copies: int, rng: np.random.Generator
    ) -> tuple[Ints, Bools]:
        sizes = [max(2**count - 2, 0) for count in known.sum(axis=1).tolist()]
        if sum(sizes) > self.settings.max_copies:
            raise PrpmiError(
                f"Exhaustive masking of {len(known):,} rows and {len(columns)} columns makes more "
                f"than {self.settings.max_copies:,} copies. Use the random masking, or raise "
                "exhaustive.max_copies."
            )
        counts = np.array(sizes, dtype=np.int64)
        rows = np.repeat(np.arange(len(known)), counts)
        # A row's copies are numbered from 1, and each bit of the number hides one known cell.
        subsets = np.arange(len(rows)) - (counts.cumsum() - counts)[rows] + 1
        bits = np.maximum(known.cumsum(axis=1) - 1, 0)
        return rows, known[rows] & (subsets[:, None] >> bits[rows] & 1 == 1)


@dataclass(frozen=True)
class ObservedMasking:
    """Gives each copy the gaps of another row, or random ones if the table has no gap."""

    settings: Options

    def __call__(
        self, known: Bools, columns: Sequence[str], copies: int, rng: np.random.Generator
    ) -> tuple[Ints, Bools]:
        gaps = ~known & known.any(axis=0)
        patterns = gaps[gaps.any(axis=1)]
        if not len(patterns):
            return RandomMasking(RandomSettings())(known, columns, copies, rng)
        rows = np.tile(np.arange(len(known)), copies)
        return rows, known[rows] & patterns[rng.integers(len(patterns), size=len(rows))]


@hookimpl
def prpmi_maskings() -> Iterable[Plugin[Masking]]:
    """Offer the four strategies."""
    yield Plugin("random", RandomMasking, RandomSettings, "Hides each cell by chance.")
    yield Plugin(
        "exhaustive", ExhaustiveMasking, ExhaustiveSettings, "Hides every subset of a row's cells."
    )
    yield Plugin("domain", DomainMasking, DomainSettings, "Hides your groups of columns together.")
    yield Plugin("observed", ObservedMasking, summary="Repeats the table's own gap patterns.")
