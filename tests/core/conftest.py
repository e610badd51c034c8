from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def airports():
    return pd.read_csv(EXAMPLES / "airports.csv", keep_default_na=False, na_values=[""])


@pytest.fixture
def products():
    """Titles that name their brand, a shelf that follows the item, and gaps in three columns."""
    rng = np.random.default_rng(0)
    items = {"kettle": "kitchen", "toaster": "kitchen", "drill": "tools", "lamp": "lighting"}
    brands = rng.choice(["Bosch", "Philips", "Makita", "Braun", "Tefal"], 120)
    things = rng.choice(list(items), 120)
    table = pd.DataFrame(
        {
            "title": [
                f"{b} {t} {rng.integers(100, 999)}" for b, t in zip(brands, things, strict=True)
            ],
            "brand": brands,
            "shelf": [items[thing] for thing in things],
            "price": [round(10 * len(thing) + rng.normal(), 2) for thing in things],
        }
    )
    return table.mask((rng.random(table.shape) < 0.1) & (table.columns != "title"))


@pytest.fixture
def cli(cli):
    """Run prpmi-cli in a folder that holds the example table."""
    Path("airports.csv").write_bytes((EXAMPLES / "airports.csv").read_bytes())
    return cli
