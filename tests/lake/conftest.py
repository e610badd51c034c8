import numpy as np
import pandas as pd
import pytest

from prpmi import Kind, KnownCells, Request
from prpmi_plugins.lake.retriever import LakeRetriever


class Lake:
    """A folder of tables, and a retriever fitted on it."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def add(self, file, **columns):
        path = self.folder / file
        path.parent.mkdir(exist_ok=True)
        pd.DataFrame(columns).to_csv(path, index=False)
        return path

    def fit(self, target, *, kinds=None, origin=None, language_models=False, **columns):
        text = {name: np.array(list(map(str, cells)), object) for name, cells in columns.items()}
        kinds = dict.fromkeys(text, Kind.TEXT) | (kinds or {})
        folds = np.arange(len(text[target])) % 5
        self.target = target
        self.retriever = LakeRetriever(self.folder)
        self.retriever.fit(KnownCells(text, kinds, [target], folds, origin, "cpu", language_models))
        return "\n".join(self.retriever.findings())

    def restore(self, target, table, column, **join):
        """Take up a lookup as format version 1 stored it."""
        lookup = {"column": column, "direct": True, "coverage": 1, "inexact": 0, "agreement": 1}
        self.target, self.retriever = target, LakeRetriever(self.folder)
        self.retriever.restore({target: [{"join": {"table": table, **join}, **lookup}]}, "cpu")

    def ask(self, **row):
        return self.retriever.retrieve_batch([Request(self.target, row, "")])[0]

    def values(self, **row):
        return [field.value for field in self.ask(**row)]


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")


@pytest.fixture
def coin():
    """Makes up distinct words that resemble nothing."""
    rng = np.random.default_rng(0)
    letters = list("bcdfghjklmnprstvwz")
    return lambda count: ["".join(rng.choice(letters, 9)).title() for _ in range(count)]
