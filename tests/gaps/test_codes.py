import numpy as np
import pytest

from prpmi.profile.codes import find_codes, with_codes
from prpmi.profile.schema import infer_schema
from prpmi.settings import Settings


@pytest.mark.parametrize(
    ("usual", "extra", "codes"),
    [
        (range(18), [98] * 2 + [99] * 9, (98, 99)),
        (range(18, 90), [-999] * 4 + [999] * 4, (-999, 999)),
        (range(0, 90_000, 700), [-9] * 5, (-9,)),
        (range(40), [-1] * 60, (-1,)),
        (range(1, 3), [9] * 5, (9,)),
        (range(100, 130), [32767] * 30, (32767,)),
        (range(18), [99], ()),
        (range(97), [98, 99] * 9, ()),
        (range(20), [-1] * 4, ()),
        (range(18), [250] * 3, ()),
        (range(1900, 1990), [0] * 40, ()),
        ([1, 3, 10, 30, 100, 300, 600], [999] * 5, ()),
        ([2.5, 4], [9.99] * 4, ()),
        ([9, 29], [99] * 4, ()),
        ([n + 0.99 for n in range(20)], [99.99] * 4, ()),
        ([n / 10 for n in range(200)], [999.9] * 4, (999.9,)),
        ([0, 5, 10], [999] * 4, (999,)),
    ],
)
def test_codes_are_repeated_isolated_and_extreme(usual, extra, codes):
    numbers = np.array([*usual] * 4 + extra, dtype=float)
    assert find_codes(numbers) == codes


@pytest.mark.parametrize("seed", range(8))
def test_a_long_tail_holds_no_code(seed):
    rng = np.random.default_rng(seed)
    assert find_codes(rng.lognormal(1, 2, 2000).round()) == find_codes(rng.poisson(2, 2000)) == ()


def test_the_report_gives_the_count_and_the_override():
    cells = {"school years": np.array([*map(str, range(18)), *["99"] * 3], dtype=object)}
    [line] = with_codes(infer_schema(cells, Settings()), cells).notes
    assert "3 cells" in line
    assert "--missing 'school years=99'" in line
