import numpy as np
import pytest

from prpmi import PrpmiError
from prpmi.plugins.registry import Registry

COLUMNS = ["street", "zip", "height", "weight", "name"]
REGISTRY = Registry.installed()


def mask(name, known, copies=1, seed=0, **settings):
    strategy = REGISTRY.build("masking strategy", name, {name: settings})
    return strategy(known, COLUMNS[: known.shape[1]], copies, np.random.default_rng(seed))


@pytest.mark.parametrize("name", ["random", "exhaustive", "domain", "observed"])
@pytest.mark.parametrize("seed", range(8))
def test_only_known_cells_are_hidden_and_the_seed_decides_which(name, seed):
    known = np.random.default_rng(seed).random((seed * 3, 5)) < 0.7
    settings = {"groups": "street+zip"} if name == "domain" else {}
    rows, hidden = mask(name, known, 3, seed, **settings)
    assert hidden.shape == (len(rows), 5)
    assert not (hidden & ~known[rows]).any()
    assert np.array_equal(hidden, mask(name, known, 3, seed, **settings)[1])


def test_random_keeps_to_its_rate_and_copies():
    rows, hidden = mask("random", np.ones((500, 5), bool), copies=4, rate=0.3)
    assert set(np.bincount(rows)) == {4}
    assert hidden.mean() == pytest.approx(0.3, abs=0.02)


def test_exhaustive_makes_each_proper_subset_once():
    known = np.array([[1, 1, 1, 1], [1, 0, 1, 1], [0, 0, 1, 0], [0, 0, 0, 0]], bool)
    rows, hidden = mask("exhaustive", known)
    assert np.bincount(rows).tolist() == [14, 6]
    assert len(np.unique(np.column_stack([rows, hidden]), axis=0)) == 20
    assert hidden.any(axis=1).all()
    assert (known[rows] & ~hidden).any(axis=1).all()


def test_exhaustive_refuses_a_wide_table():
    with pytest.raises(PrpmiError, match="more than 1,000,000 copies"):
        mask("exhaustive", np.ones((10, 150), bool))


@pytest.mark.parametrize("groups", ["street+zip", ["street+zip"], [["street", "zip"]]])
def test_domain_hides_groups_whole_and_spares_what_is_always_given(groups):
    _, hidden = mask("domain", np.ones((300, 5), bool), groups=groups, never=["name"])
    assert np.array_equal(hidden[:, 0], hidden[:, 1])
    assert hidden.any(axis=0).tolist() == [True, True, True, True, False]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({}, "needs rules"), ({"groups": "stret+zip"}, "Did you mean 'street'")],
)
def test_domain_explains_wrong_rules(settings, message):
    with pytest.raises(PrpmiError, match=message):
        mask("domain", np.ones((3, 5), bool), **settings)


def test_observed_repeats_the_gaps_of_the_table():
    known = np.ones((50, 5), bool)
    known[:10, 2:4] = False
    rows, hidden = mask("observed", known)
    assert np.unique(hidden[rows >= 10], axis=0).tolist() == [[False, False, True, True, False]]


def test_observed_hides_something_in_a_complete_table():
    assert mask("observed", np.ones((50, 5), bool))[1].any()
