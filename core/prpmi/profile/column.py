"""What is known about one column."""

from dataclasses import dataclass

from prpmi.profile.forms import Form
from prpmi.profile.kinds import Kind


@dataclass(frozen=True)
class Column:
    """A column's kind, and how its cells are spelt."""

    name: str
    kind: Kind
    mostly_unique: bool = False
    """Whether most known values occur once, as ids and names do."""
    form: Form | None = None
    """How to read and write the values of a numeric kind."""
    markers: tuple[str, ...] = ()
    """Texts besides the empty one that mark a gap."""
    codes: tuple[float, ...] = ()
    """Extreme codes such as -999: no gap, and nothing to learn from."""
