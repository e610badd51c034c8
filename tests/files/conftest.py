from pathlib import Path

import numpy as np
import pytest

from prpmi.io.opening import beside, open_table
from prpmi.io.table import Patch
from prpmi.settings import FileSettings


def patches_for(table, fills, appended):
    for chunk in table.chunks():
        rows = range(chunk.start, chunk.start + len(chunk))
        extra = {
            name: np.array(cells[rows.start : rows.stop], dtype=object)
            for name, cells in (appended or {}).items()
        }
        yield Patch([fill for fill in fills if fill.row in rows], extra)


class Files:
    """Saves, reads and fills tables in a test's own folder."""

    def __init__(self, folder: Path):
        self.folder = folder

    def save(self, content, name="table.csv"):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def open(self, path, **settings):
        return open_table(path, FileSettings(**settings))

    def cells(self, table):
        chunks = list(table.chunks())
        return {name: [x for chunk in chunks for x in chunk.cells[name]] for name in table.columns}

    def read(self, path, **settings):
        with self.open(path, **settings) as table:
            return self.cells(table)

    def fill(self, path, *fills, appended=None, target=None, **settings):
        target = target or beside(path, "filled")
        with self.open(path, **settings) as table:
            table.check_target(target)
            table.write(target, patches_for(table, fills, appended))
        return target

    def patched(self, table, *fills, appended=None):
        return table.patched(patches_for(table, fills, appended))


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("prpmi.io.table.CHUNK_ROWS", 2)
