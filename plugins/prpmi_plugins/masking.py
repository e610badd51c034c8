"""The built-in strategies for hiding known cells."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field, PositiveInt, field_validator

from prpmi import Masking, Options, Plugin, PrpmiError, hookimpl
from prpmi.shared.arrays import Bools, Ints
from prpmi.shared.errors import match_name


class RandomSettings(Options):
    rate: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The chance that a cell is hidden."""


class DomainSettings(RandomSettings):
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
    max_copies: PositiveInt = 1_000_000
    """Refuse a table whose rows have more masked copies than this in all."""


def _random(
    settings: RandomSettings, known: Bools, columns: Sequence[str], copies: int, rng: Generator
) -> tuple[Ints, Bools]:
    """Hide each cell independently."""
    rows = np.tile(np.arange(len(known)), copies)
    return rows, known[rows] & (rng.random((len(rows), len(columns))) < settings.rate)


def _domain(
    settings: DomainSettings, known: Bools, columns: Sequence[str], copies: int, rng: Generator
) -> tuple[Ints, Bools]:
    """Hide each of the user's groups as one, and any other column independently."""
    if not settings.groups and not settings.never:
        raise PrpmiError(
            "The domain masking needs rules. Name the columns that go missing together "
            "(domain.groups=street+zip) or those that are always given (domain.never=id)."
        )
    groups = [[match_name(name, columns) for name in group] for group in settings.groups]
    never = [match_name(name, columns) for name in settings.never]
    groups += [[name] for name in columns if not any(name in group for group in groups)]
    members = np.array([[name in g and name not in never for name in columns] for g in groups])
    rows = np.tile(np.arange(len(known)), copies)
    return rows, known[rows] & ((rng.random((len(rows), len(groups))) < settings.rate) @ members)


def _exhaustive(
    settings: ExhaustiveSettings, known: Bools, columns: Sequence[str], copies: int, rng: Generator
) -> tuple[Ints, Bools]:
    """Hide every subset of each row's known cells, but for none and all. Ignores `copies`."""
    sizes = [max(2**count - 2, 0) for count in known.sum(axis=1).tolist()]
    if sum(sizes) > settings.max_copies:
        raise PrpmiError(
            f"Exhaustive masking of {len(known):,} rows and {len(columns)} columns makes more "
            f"than {settings.max_copies:,} copies. Use the random masking, or raise "
            "exhaustive.max_copies."
        )
    counts = np.array(sizes, dtype=np.int64)
    rows = np.repeat(np.arange(len(known)), counts)
    # A row's copies are numbered from 1, and each bit of the number hides one known cell.
    subsets = np.arange(len(rows)) - (counts.cumsum() - counts)[rows] + 1
    bits = np.maximum(known.cumsum(axis=1) - 1, 0)
    return rows, known[rows] & (subsets[:, None] >> bits[rows] & 1 == 1)


def _observed(
    settings: Options, known: Bools, columns: Sequence[str], copies: int, rng: Generator
) -> tuple[Ints, Bools]:
    """Give each copy the gaps of another row, or random ones if the table has no gap."""
    gaps = ~known & known.any(axis=0)
    patterns = gaps[gaps.any(axis=1)]
    if not len(patterns):
        return _random(RandomSettings(), known, columns, copies, rng)
    rows = np.tile(np.arange(len(known)), copies)
    return rows, known[rows] & patterns[rng.integers(len(patterns), size=len(rows))]


def _plugin(name: str, hide: Callable[..., Any], *described: Any) -> Plugin[Masking]:
    return Plugin(name, lambda settings: partial(hide, settings), *described)


@hookimpl
def prpmi_maskings() -> Iterable[Plugin[Masking]]:
    yield _plugin("random", _random, RandomSettings, "Hides each cell by chance.")
    summary = "Hides every subset of a row's cells."
    yield _plugin("exhaustive", _exhaustive, ExhaustiveSettings, summary)
    yield _plugin("domain", _domain, DomainSettings, "Hides your groups of columns together.")
    yield _plugin("observed", _observed, Options, "Repeats the table's own gap patterns.")
