"""Show a result as plain text."""

from collections.abc import Sequence

import pandas as pd


def as_text(header: Sequence[str], rows: Sequence[Sequence[str]], lines: Sequence[str]) -> str:
    """A table, unless it has no row, and the lines under it."""
    table = [pd.DataFrame(rows, columns=header).to_string(index=False)] if rows else []
    return "\n".join([*table, *lines])
