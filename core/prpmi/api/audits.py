"""`evaluate`, `check` and `apply` for tables in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from prpmi.api.base import BaseImputer
from prpmi.api.imputers import Imputer
from prpmi.io.frames import FrameTable, open_frame
from prpmi.pipeline.decisions import read_decisions
from prpmi.pipeline.session import Session
from prpmi.settings import Settings
from prpmi.shared.garbage import seldom_collected
from prpmi.shared.tables import as_text
from prpmi.tasks.apply import decided_patches
from prpmi.tasks.check.findings import (
    FINDINGS_HEADER,
    Findings,
    Suspect,
    findings_lines,
    findings_rows,
)
from prpmi.tasks.check.search import check_table, for_check, repair_patches
from prpmi.tasks.evaluate import evaluate_table
from prpmi.tasks.scores import Evaluation


@dataclass(frozen=True, repr=False)
class Check:
    """The known cells of a table that look wrong."""

    findings: Findings
    _table: FrameTable

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """A row for each suspect, as in the suspects file. `row` counts positions from 1."""
        suspects = pd.DataFrame(self.findings.suspects, columns=Suspect._fields)
        return suspects.astype({"row": int, "confidence": float})

    def repaired(self) -> Any:
        """A copy of the table, of the same type, with the suggestions in place."""
        return self._table.patched(repair_patches(self._table, self.findings))

    def __repr__(self) -> str:
        return as_text(FINDINGS_HEADER, findings_rows(self.findings), findings_lines(self.findings))


@seldom_collected()
def evaluate(table: Any, imputer: BaseImputer | None = None) -> Evaluation:
    """Hide known cells of `table`, fill them as `imputer` would, and score the fills.

    Only the imputer's settings are used: whatever it has learned may hold the hidden values.
    """
    return evaluate_table(open_frame(table), _session(imputer or Imputer(), Session.checked))


@seldom_collected()
def check(table: Any, imputer: BaseImputer | None = None) -> Check:
    """Find the known cells of `table` that look wrong, with the imputer's settings and sources."""
    opened = open_frame(table)
    return Check(check_table(opened, _session(imputer or Imputer(), for_check)), opened)


def apply(table: Any, decisions: str | PathLike[str]) -> Any:
    """A copy of `table` with the fills that a reviewer accepted or corrected in a report."""
    opened = open_frame(table)
    return opened.patched(decided_patches(opened, read_decisions(Path(decisions)), Settings()))


def _session(imputer: BaseImputer, adapt: Callable[[Session], Session]) -> Session:
    if hasattr(imputer, "model_"):
        return imputer._after_fit(imputer.model_.settings)
    return adapt(imputer._session(None))
