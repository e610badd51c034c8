import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from prpmi.cli import main

TOWNS = {
    "Bergen": "Norway",
    "Tromso": "Norway",
    "Uppsala": "Sweden",
    "Gothenburg": "Sweden",
    "Aarhus": "Denmark",
    "Tampere": "Finland",
}


@pytest.fixture
def people():
    """A complete table of text: the town settles the country, and nothing tells the pet."""
    rng = np.random.default_rng(0)
    towns = rng.choice(list(TOWNS), 300)
    heights = rng.normal(172, 8, 300).round()
    return pd.DataFrame(
        {
            "id": [f"P{number:04}" for number in range(300)],
            "town": towns,
            "country": [TOWNS[town] for town in towns],
            "pet": rng.choice(["cat", "dog", "parrot"], 300),
            "height": [f"{height:.0f}" for height in heights],
            "weight": [f"{height - 100 + rng.normal(0, 2):.1f}" for height in heights],
        },
        dtype=object,
    )


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `prpmi-cli` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)
