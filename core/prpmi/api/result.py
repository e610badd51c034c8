"""What `impute` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from prpmi.pipeline.records import CellOutcome, Summary
from prpmi.pipeline.wording import SUMMARY_HEADER, summary_lines, summary_rows
from prpmi.report.text import as_text


@dataclass(frozen=True, repr=False)
class Result:
    """A filled table, and what became of each gap."""

    table: Any
    """A copy of the input, of the same type, with the fills written in."""
    outcomes: list[CellOutcome]
    summary: Summary

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each gap, as in the cells file. `row` counts positions from 1."""
        cells = pd.DataFrame(self.outcomes, columns=CellOutcome._fields)
        return cells.astype({"row": int, "confidence": float})

    def __repr__(self) -> str:
        return as_text(SUMMARY_HEADER, summary_rows(self.summary), summary_lines(self.summary))

    def _repr_html_(self) -> str:
        from prpmi.report.notebook import result_html

        return result_html(self.summary, self.outcomes)
