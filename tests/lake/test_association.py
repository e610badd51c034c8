import numpy as np
import pytest
from scipy.stats.contingency import association, crosstab

from prpmi_plugins.lake.join_scores import cramers_v


def test_it_nears_the_plain_coefficient_on_many_rows():
    rng = np.random.default_rng(0)
    first = rng.integers(4, size=20_000)
    second = np.where(rng.random(20_000) < 0.5, first, rng.integers(5, size=20_000))
    plain = association(crosstab(first, second).count)
    assert cramers_v(first, second) == pytest.approx(plain, abs=0.002)


def test_chance_and_unique_values_score_nothing():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    assert cramers_v(np.arange(300), labels) == 0
    assert np.mean([cramers_v(rng.integers(100, size=300), labels) for _ in range(20)]) < 0.1
    assert cramers_v(labels, labels) == pytest.approx(1)
