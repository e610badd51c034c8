from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def shops():
    """Makes tables in which the region follows the city, and the rent the area."""

    def make(rows):
        rng = np.random.default_rng(0)
        city, area = rng.integers(6, size=rows), rng.integers(20, 200, size=rows)
        table = pd.DataFrame(
            {
                "city": np.array(["Lyon", "Nice", "Graz", "Linz", "Bari", "Pisa"])[city],
                "region": np.array(["France", "Austria", "Italy"])[city // 2],
                "area": area,
                "rent": (12 * area + rng.normal(0, 30, rows)).round(1),
            }
        )
        return table.mask((rng.random(table.shape) < 0.05) & [False, True, False, True])

    return make


@pytest.fixture
def cli(cli):
    """Run prpmi-cli, and return what it printed."""
    return lambda *arguments, **options: cli(*arguments, **options).output


@pytest.fixture
def parts(cli, shops):
    """shops.csv, and its 600 rows again in the files of the folder parts/."""
    table, folder = shops(600), Path("parts")
    table.to_csv("shops.csv", index=False)
    (folder / "late").mkdir(parents=True)
    table[:200].to_csv(folder / "a.csv", index=False)
    table[200:400].to_csv(folder / "b.csv.gz", index=False)
    table[400:].to_csv(folder / "late" / "c.csv", index=False)
    (folder / "_SUCCESS").touch()
    return folder
