import numpy as np
import pytest

from prpmi.profile.schema import infer_schema
from prpmi.settings import Settings, with_names


class Profiled:
    """A table's schema, with its own cells parsed."""

    def __init__(self, table, hints=None, **settings):
        self.schema = infer_schema(
            self.arrays(table), with_names(Settings(**settings), list(table)), hints or {}
        )
        self.columns = self.schema.columns
        self.rows, self.gaps = self.parse(table)

    def parse(self, table):
        return self.schema.parse(self.arrays(table))

    @staticmethod
    def arrays(table):
        return {name: np.array(list(cells), dtype=object) for name, cells in table.items()}


@pytest.fixture(scope="session")
def profiled():
    return Profiled
