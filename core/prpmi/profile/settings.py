"""Settings that settle how cells are read."""

from typing import Literal

from prpmi.shared.options import Options


class ColumnSettings(Options):
    """What to assume where a table's own cells cannot tell."""

    decimal_mark: Literal[".", ","] | None = None
    """The mark before the decimals, in a column where 1.234 or 1,234 could be read both ways."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February, in a column that does not show it."""
    not_missing: tuple[str, ...] = ()
    """Texts such as NA that are real values and mark no gap, each as TEXT or COLUMN=TEXT."""
