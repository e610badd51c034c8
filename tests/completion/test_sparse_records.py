"""`complete` is sensible and calibrated for any subset of the fields."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from prpmi import Imputer

CITIES = ["Oslo", "Rome", "Lima", "Pune"]


@pytest.fixture(scope="module")
def airports():
    table = pd.read_csv(Path(__file__).parents[2] / "examples" / "airports.csv")
    return Imputer(preset="fast", settings={"methods": ["groups", "kernel"]}).fit(table)


def people(count, seed):
    """Whether someone stays follows from two fields together, and loosely from each alone."""
    rng = np.random.default_rng(seed)
    city, age, owner = rng.integers(4, size=count), rng.integers(18, 80, count), rng.random(count)
    return pd.DataFrame(
        {
            "city": np.array(CITIES)[city],
            "age": age,
            "home": np.where(owner < age / 100, "owns", "rents"),
            "stays": np.where((owner < age / 100) & (city > 0), "yes", "no"),
            "rent": (500 + 200 * city + rng.normal(0, 80, count)).round(),
            "pet": rng.choice(["cat", "dog", "fish"], count, p=[0.6, 0.3, 0.1]),
        }
    )


@pytest.fixture(scope="module")
def imputer():
    return Imputer(preset="fast").fit(people(800, 0))


def test_a_known_row_is_recognised(airports):
    found = airports.complete({"code": "CDG", "airport": "Charles de Gaulle Airport"})
    assert [some[0].value for some in found.values()] == ["Paris", "France", "Europe", "EUR", "49"]
    assert all(some[0].confidence > 0.9 for some in found.values())


@pytest.mark.parametrize(
    ("country", "continent", "latitude"),
    [("Norway", "Europe", 61), ("Japan", "Asia", 35), ("Brazil", "South America", -21)],
)
def test_one_field_finds_its_rows(airports, country, continent, latitude):
    found = airports.complete({"country": country})
    assert found["continent"][0].value == continent
    assert float(found["latitude"][0].value) == pytest.approx(latitude, abs=5)
    assert found["code"] == []


def test_an_empty_record_gets_the_frequencies(imputer):
    found = {one.value: one.confidence for one in imputer.complete({})["pet"]}
    shares = people(800, 0)["pet"].value_counts(normalize=True)
    assert found == pytest.approx(shares.to_dict(), abs=0.002)


def test_an_unreadable_number_counts_as_absent(imputer):
    without = imputer.complete({"city": "Rome"})
    del without["age"]
    assert imputer.complete({"city": "Rome", "age": "abc"}) == without


@pytest.mark.parametrize("count", [1, 2, 3])
def test_confidences_and_intervals_hold(imputer, count):
    rng, labels, held = np.random.default_rng(count), [], []
    for record in people(70, count).to_dict("records"):
        given = {name: record[name] for name in rng.choice(list(record), count, replace=False)}
        for name, (best, *_) in imputer.complete(given).items():
            if best.low:
                held.append(float(best.low) <= record[name] <= float(best.high))
            else:
                labels.append((best.confidence, best.value == record[name]))
    confidences, right = np.array(labels).T
    for half in (confidences > np.median(confidences), confidences <= np.median(confidences)):
        assert confidences[half].mean() == pytest.approx(right[half].mean(), abs=0.12)
    assert 0.8 < np.mean(held) < 0.99
