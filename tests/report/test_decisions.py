import json

import pytest

from prpmi import PrpmiError
from prpmi.pipeline.decisions import read_decisions

ACCEPTED = {"row": 3, "column": "country", "decision": "accepted", "value": "Sweden", "was": "N/A"}


@pytest.fixture
def decide(towns, tmp_path):
    def read(*decisions, version=1):
        review = towns.review
        table = {"name": "t.csv", "columns": review.columns, "digest": review.fingerprint.digest()}
        heading = {"format": "prpmi-decisions", "version": version, "table": table}
        (tmp_path / "d.json").write_text(json.dumps({**heading, "decisions": decisions}))
        return read_decisions(tmp_path / "d.json")

    return read


@pytest.mark.parametrize("size", [1, 4, 100])
def test_chunks_and_ignored_columns_do_not_matter(decide, towns, size):
    towns.cells["ignored"][0] = "changed"
    (outcome,) = decide(ACCEPTED).outcomes(towns.chunks(size))
    assert outcome[:3] == (3, "country", "Sweden")


def test_another_table_is_refused(decide, towns):
    decisions = decide(ACCEPTED)
    towns.cells = {name: cells[::-1] for name, cells in towns.cells.items()}
    with pytest.raises(PrpmiError, match="cells differ"):
        decisions.outcomes(towns.chunks(4))
    del towns.cells["town"]
    with pytest.raises(PrpmiError, match="no column 'town'"):
        decisions.outcomes(towns.chunks(4))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"row": 1}, "holds 'Norway'"),
        ({"row": 7}, "table has 6"),
        ({"row": 0}, "greater than 0"),
        ({"row": 2, "value": " "}, "needs a value"),
        ({"column": "ignored"}, "no column 'ignored'"),
        ({}, "twice"),
    ],
)
def test_an_edited_decision_that_does_not_fit_is_refused(decide, towns, change, message):
    with pytest.raises(PrpmiError, match=message):
        decide(ACCEPTED, ACCEPTED | change).outcomes(towns.chunks(4))


def test_other_files_are_explained(decide, tmp_path):
    with pytest.raises(PrpmiError, match="version"):
        decide(version=3)
    with pytest.raises(PrpmiError, match="Cannot read"):
        read_decisions(tmp_path / "absent.json")
    (tmp_path / "table.csv").write_text("row,column\n")
    with pytest.raises(PrpmiError, match="not a valid decisions file"):
        read_decisions(tmp_path / "table.csv")
