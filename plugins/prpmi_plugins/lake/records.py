"""What discovery finds, which is also what a saved model keeps."""

from enum import StrEnum

from prpmi import Options


class Matching(StrEnum):
    """How keys are compared. Each way takes up the keys that those before it left over."""

    EXACT = "exact"
    FUZZY = "fuzzy"
    EMBEDDING = "embedding"


class Join(Options):
    """A way to find a row's partners in one lake table."""

    table: str
    keys: tuple[tuple[str, str], ...]
    """One or two pairs of our column and the lake's. A second pair narrows the first."""
    matching: Matching = Matching.EXACT
    common_words: tuple[tuple[str, float], ...] = ()
    """The frequent words in our first key, with their shares."""
    date_formats: tuple[tuple[str, str], ...] = ()
    """Our keys that hold dates, each with the format that reads them."""
    least_score: float = 0.0
    """Matches no better than this told nothing about the known cells."""


class Lookup(Options):
    """A joined column that tells something about one of ours."""

    join: Join
    column: str
    direct: bool
    """Whether it holds the very values sought."""
    coverage: float
    """The share of sampled rows for which it has a value."""
    inexact: float
    """The share of those rows whose key the lake spells in another way."""
    agreement: float | None
    """How often it gives a known cell's value, copied or mapped. None with no known cells."""
    decimal_comma: bool = False
    """Whether its numbers go to a column that has decimal commas."""
    via: "Lookup | None" = None
    """The lookup whose values are this one's key, in a chain of two joins."""
