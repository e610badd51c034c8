"""Which gaps are meant, and how rows are ordered in time."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from prpmi.shared.options import Options


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _split(value: Any) -> Any:
    """Names as the command line gives them: "a,b", or "" for none."""
    if not isinstance(value, str):
        return value
    return [name.strip() for name in value.split(",") if name.strip()]


def _spelt(value: Any) -> Any:
    """TOML's dates and booleans as a table would hold them."""
    return value if value is None else str(value)


Text = Annotated[str, BeforeValidator(_spelt)]
OneOrMore = Annotated[tuple[Text, ...], BeforeValidator(_listed)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split)]


class GapRule(Options):
    """Gaps that the user knows to be meant."""

    columns: OneOrMore = Field(min_length=1)
    """The columns whose gaps stay open."""
    where: str | None = None
    """The column that the condition is about. Without it, every gap stays open."""
    equals: OneOrMore = ()
    """The values of `where` that meet the condition. An empty text stands for a gap."""
    below: Text | None = None
    """A number or date that `where` is less than."""
    above: Text | None = None
    """A number or date that `where` is more than."""
    reason: str = ""
    """The words to show beside each such gap."""

    @model_validator(mode="after")
    def _has_one_condition(self) -> Self:
        bounded = self.below is not None or self.above is not None
        if bounded and self.equals:
            raise ValueError("a rule takes either equals, or below and above")
        if (self.where is not None) != (bounded or bool(self.equals)):
            raise ValueError("a condition needs both where and one of equals, below or above")
        return self


class GapSettings(Options):
    """Which gaps are meant, and how rows are ordered in time."""

    rules: tuple[GapRule, ...] = ()
    """Gaps to leave open, besides those that look meant."""
    series: bool = True
    """Whether to treat rows as series in time."""
    time: Names = ()
    """The column that orders rows in time, or its parts from year to hour. Found if not set."""
    entity: Names | None = None
    """The columns that tell one series from another, or none for one series. Found if not set."""
    past_only: bool = False
    """Take neighbours in a series from earlier times only."""
