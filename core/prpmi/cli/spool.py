"""Keep the patches of the drawn tables on disk until the filled table is written."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from prpmi.files.records import Fill, Patch


@dataclass(frozen=True)
class Spool:
    """A file for each drawn table, with a line for each chunk's patch."""

    folder: Path

    def add(self, patches: Iterable[Patch]) -> None:
        """Append the next chunk's patch of each table."""
        for number, patch in enumerate(patches):
            fills = [list(vars(fill).values()) for fill in patch.fills]
            appended = {name: cells.tolist() for name, cells in patch.appended.items()}
            with (self.folder / str(number)).open("a") as file:
                file.write(json.dumps([fills, appended]) + "\n")

    def patches(self, number: int) -> Iterator[Patch]:
        """One table's patches, in order."""
        with (self.folder / str(number)).open() as file:
            for fills, appended in map(json.loads, file):
                columns = {name: np.array(cells, dtype=object) for name, cells in appended.items()}
                yield Patch([Fill(*fill) for fill in fills], columns)


@contextmanager
def spooling() -> Iterator[Spool]:
    """A spool that is deleted afterwards."""
    with TemporaryDirectory(prefix="prpmi-") as folder:
        yield Spool(Path(folder))
