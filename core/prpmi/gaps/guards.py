"""Keep the gaps that are meant open, and say why."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from prpmi.profile.column import Column
from prpmi.profile.rows import Rows
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Texts


@dataclass(frozen=True)
class Guards:
    def reasons(
        self, column: str, rows: Rows, gaps: Mapping[str, Bools], settings: Settings
    ) -> Texts:
        return np.full(len(rows), "", dtype=object)

    def yields_to_evidence(self, column: str) -> bool:
        return True

    def findings(self, settings: Settings) -> list[str]:
        return []


def learn_guards(
    rows: Rows, gaps: Mapping[str, Bools], columns: Mapping[str, Column], settings: Settings
) -> Guards:
    return Guards()
