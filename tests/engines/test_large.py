import tracemalloc

import numpy as np
import pandas as pd
import pytest

import prpmi
from prpmi.io import table as records
from prpmi.io.opening import open_table
from prpmi.pipeline import plan
from prpmi.profile.sample import sample_rows
from prpmi.profile.schema import Rows
from prpmi.settings import FileSettings
from prpmi.validation import holdout


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(records, "CHUNK_ROWS", 1_000)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def sample(table, path, most, seed=0):
    table.to_csv(path, index=False)
    with open_table(path, FileSettings()) as file:
        chunk, count = sample_rows(file, file.columns, most, seed)
    assert count == len(table)
    return sorted(zip(*chunk.cells.values(), strict=True))


def test_memory_does_not_grow_with_the_file(cli, shops):
    for rows in (300, 6_000, 30_000):
        shops(rows).to_csv(f"{rows}.csv", index=False)
    cli("fit", "300.csv", "--preset", "fast", "-o", "model")
    cli("run", "300.csv", "--model", "model")  # so that imports are not counted
    small = peak_bytes(lambda: cli("run", "6000.csv", "--model", "model"))
    large = peak_bytes(lambda: cli("run", "30000.csv", "--model", "model"))
    assert large < 1.25 * small


def test_the_sample_depends_on_the_seed_but_not_on_the_order(shops, tmp_path):
    table, path = shops(3_500), tmp_path / "t.csv"
    picked = sample(table, path, 400)
    assert len(picked) == 400
    assert picked == sample(table[::-1], path, 400)
    assert picked != sample(table, path, 400, seed=1)


def test_equal_rows_are_sampled_in_proportion(tmp_path):
    table = pd.DataFrame({"kind": ["common"] * 4_500 + ["rare"] * 500, "size": "large"})
    assert sample(table, tmp_path / "t.csv", 100).count(("rare", "large")) == 10


def test_masked_rows_equal_copies_but_take_no_room_of_their_own(monkeypatch):
    monkeypatch.setattr(holdout, "CACHED_CELLS", 0)
    rng = np.random.default_rng(0)
    numbers = {f"x{number}": rng.normal(size=2_000) for number in range(40)}
    rows = Rows({name: x.astype(str).astype(object) for name, x in numbers.items()}, numbers)
    masker, positions, hidden = (
        holdout.LazyMasker(rows),
        np.arange(0, 2_000, 2),
        rng.random(1_000) < 0.5,
    )
    views = {name: masker.mask(positions, {name: hidden}) for name in numbers}

    def read_all():
        for name, view in views.items():
            copy = rows.take(positions).hide({name: hidden})
            assert all((view.text[other] == copy.text[other]).all() for other in numbers)
            np.testing.assert_equal(dict(view.numbers), copy.numbers)
            few = np.array([700, 3, 3, 41])
            np.testing.assert_equal(dict(view.view(few).numbers), copy.take(few).numbers)

    one_copy = 16 * len(positions) * len(numbers)
    assert peak_bytes(read_all) < 10 * one_copy


@pytest.fixture
def walk():
    """A random walk with gaps, and its true values."""
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.normal(size=6_000).cumsum().round(2))
    times = pd.date_range("2020-01-01", periods=len(truth), freq="h")
    return pd.DataFrame({"time": times, "level": truth.mask(rng.random(len(truth)) < 0.05)}), truth


def impute_from_a_sample(table):
    return prpmi.Imputer(preset="fast", settings={"max_training_rows": 600}).impute(table)


def test_a_sampled_series_keeps_all_its_neighbours(walk):
    table, truth = walk
    error = (impute_from_a_sample(table).table.level - truth).abs().mean()
    assert error < 1.1 * (table.level.interpolate() - truth).abs().mean()


def test_a_series_past_the_limit_says_so(walk, monkeypatch):
    monkeypatch.setattr(plan, "MOST_SERIES_CELLS", 10_000)
    result = impute_from_a_sample(walk[0])
    assert any("from the sample alone" in note for note in result.summary.notes)
    assert result.table.level.notna().all()
