import gc

import pandas as pd
import pytest

from prpmi import Imputer, PrpmiError


def test_the_collector_is_left_as_it_was_after_a_fill_and_after_an_error():
    usual, table = gc.get_threshold(), pd.DataFrame({"a": list("xyxy"), "b": [*"pqp", None]})
    Imputer(preset="fast").impute(table)
    with pytest.raises(PrpmiError):
        Imputer("absent", preset="fast").impute(table)
    assert gc.get_threshold() == usual
