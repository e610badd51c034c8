from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from prpmi.profile.missingness.guards import learn_guards
from prpmi.profile.schema import Rows, infer_schema
from prpmi.profile.timeline import find_timeline
from prpmi.settings import Settings
from prpmi.types import N_FOLDS
from prpmi.validation.holdout import Holdout


@dataclass
class Study:
    """A data frame as the gaps stage sees it."""

    columns: dict
    rows: Rows
    gaps: dict
    settings: Settings

    @property
    def timeline(self):
        return find_timeline(self.rows, self.columns, self.settings)

    @property
    def guards(self):
        return learn_guards(self.rows, self.gaps, self.columns, self.settings, self.timeline)

    def reasons(self, column, **settings):
        """The reason for each gap, and "" elsewhere."""
        reasons = self.guards.reasons(column, self.rows, self.gaps, Settings(**settings))
        return pd.Series(np.where(self.gaps[column], reasons, ""))

    def left_open(self, column, **settings):
        return (self.reasons(column, **settings) != "").to_numpy()

    def hold_out(self, column):
        folds = np.arange(len(self.rows)) % N_FOLDS
        holdout = Holdout(self.rows, self.gaps, folds, self.timeline, seed=0)
        return holdout.hold_out(self.columns[column], self.gaps[column])


@pytest.fixture
def study():
    def build(table, **options):
        settings = Settings(**options)
        cells = {
            name: np.array([_text(cell) for cell in column], dtype=object)
            for name, column in pd.DataFrame(table).items()
        }
        schema = infer_schema(cells, settings)
        return Study(schema.columns, *schema.parse(cells), settings)

    return build


def _text(cell):
    if pd.isna(cell):
        return ""
    return f"{cell:.10g}" if isinstance(cell, float) else str(cell)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def panel(rng):
    """40 sites over 30 years, shuffled. `level` wanders, and jumps with `rain`."""
    sites, years = np.divmod(np.arange(1200), 30)
    rain = rng.normal(size=1200).round(2)
    walk = rng.normal(size=(40, 30)).cumsum(axis=1) + rng.normal(0, 30, size=(40, 1))
    owners = (rng.random((40, 30)) < 0.06).cumsum(axis=1) + rng.integers(5, size=(40, 1))
    table = pd.DataFrame(
        {
            "site": [f"site {site}" for site in sites],
            "year": 1990 + years,
            "rain": rain,
            "level": (walk.ravel() + 3 * rain).round(2),
            "owner": np.array(["Ash", "Birch", "Cedar", "Elm", "Fir"])[owners.ravel() % 5],
        }
    )
    return table.sample(frac=1, random_state=0).reset_index(drop=True)
