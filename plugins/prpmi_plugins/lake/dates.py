"""Bring the dates of different tables to one spelling, so that they can meet."""

import re
import warnings
from collections.abc import Mapping, Sequence

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from prpmi_plugins.lake.cells import Cells

ISO = "%Y-%m-%d"


def date_format(texts: Sequence[str]) -> str:
    """The one format that reads all `texts` as days, or "" if none does, or two differ."""
    if not texts:
        return ""
    with warnings.catch_warnings(action="ignore"):  # pandas remarks on the order that it finds
        guesses = {guess_datetime_format(texts[0], dayfirst=first) for first in (False, True)}
    formats = [
        guess
        for guess in guesses
        if guess and "%d" in guess and "%Y" in guess and "%M" not in guess
        if not re.match("%Y.?%d", guess)  # nobody writes year, day, month
        if all(iso_dates(texts, guess))
    ]
    return formats[0] if len(formats) == 1 else ""


def iso_dates(texts: Sequence[str], spelling: str) -> list[str]:
    """Each text as year-month-day, or "" if it does not follow the format `spelling`."""
    days = pd.to_datetime(pd.Series(texts, dtype=object), format=spelling, errors="coerce")
    return days.dt.strftime(ISO).fillna("").tolist()


def key_cells(name: str, texts: Sequence[str], formats: Mapping[str, str]) -> Cells:
    """One of our columns, with its dates respelt if `formats` says how to read them."""
    return Cells.of(name, iso_dates(texts, formats[name]) if name in formats else texts)
