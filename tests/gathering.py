"""Run the retrieval stage on a small table."""

import numpy as np

from prpmi.profile.schema import infer_schema
from prpmi.retrieve.gather import Gatherer
from prpmi.retrieve.queries import plan_queries
from prpmi.settings import Settings


class Stage:
    def __init__(self, table, retrievers=None, plugin_settings=None, **retrieval):
        settings = Settings(retrieval=retrieval, plugin_settings=plugin_settings or {})
        cells = {name: np.array(texts, dtype=object) for name, texts in table.items()}
        schema = infer_schema(cells, settings)
        self.rows, _ = schema.parse(cells)
        self.plan = plan_queries(self.rows, schema.columns, settings)
        self.gatherer = Gatherer(retrievers or {}, self.plan, settings)

    def known(self, *columns):
        return {name: self.blank(name, self.rows.known(name)) for name in columns}

    def gaps(self, *columns):
        return {name: self.blank(name, ~self.rows.known(name)) for name in columns}

    def blank(self, column, which):
        return self.rows.hide({column: which}).take(np.flatnonzero(which))

    def gather_known(self, *columns):
        known = self.known(*columns)
        return self.gatherer.gather_known(
            known, {n: np.zeros(len(r), int) for n, r in known.items()}
        )

    def gather(self, column):
        return self.gatherer.gather(column, self.gaps(column)[column])

    def disclose(self, *columns):
        return self.gatherer.disclose(self.known(*columns), self.gaps(*columns))


def films(known, gaps):
    """A table whose last rows lack both director and genre."""
    return {
        "title": [f"The long story of number {i}" for i in range(known + gaps)],
        "director": [f"Director {i % 7}" for i in range(known)] + [""] * gaps,
        "genre": [("drama", "comedy")[i % 2] for i in range(known)] + [""] * gaps,
    }
