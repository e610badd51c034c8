import pytest

from prpmi import PrpmiError


@pytest.mark.parametrize(
    ("cells", "gap"),
    [
        (["1.5", "2", "N/A"], True),
        (["1.5", "2", "None"], True),
        (["1.5", "2", "-"], True),
        (["1", "2", "none"], False),
        (["2024-01-31", "2024-02-01", "unknown"], True),
        (["red", "blue", "NA"], True),
        (["YES", "NO", "NA"], True),
        (["red", "blue", "?"], True),
        (["NO", "", "NA"], False),
        (["no", "se", "na"], False),
        (["EMEA", "APAC", "NA"], False),
        (["K", "Cl", "Na"], False),
        (["nuts", "pollen", "None"], False),
        (["+", "++", "-"], False),
    ],
)
def test_whether_the_last_cell_is_a_gap(profiled, cells, gap):
    assert profiled({"x": cells}).gaps["x"][-1] == gap


def test_markers_unseen_at_fit_follow_the_same_rules(profiled):
    table = profiled({"kg": ["4", "5"], "country": ["NO", "SE"]})
    _, gaps = table.parse({"kg": ["NA", " null "], "country": ["NA", "N/A"]})
    assert gaps["kg"].tolist() == [True, True]
    assert gaps["country"].tolist() == [False, True]


def test_the_user_has_the_last_word(profiled):
    table = profiled(
        {"kg": ["4.5", "-999.0", "7"], "country": ["NO", "NA", "<=5"], "note": ["a", "N/A", "?"]},
        missing=["kg=-999", "country=NA", "<=5"],
        columns={"not_missing": ["note=N/A"]},
    )
    assert table.gaps["kg"].tolist() == [False, True, False]
    assert table.gaps["country"].tolist() == [False, True, True]
    assert table.rows.text["note"].tolist() == ["a", "N/A", ""]


def test_a_misspelt_column_gets_the_nearest(profiled):
    with pytest.raises(PrpmiError, match="Did you mean 'weight'"):
        profiled({"weight": ["4"]}, missing=["wieght=0"])


def test_findings_say_what_was_a_gap(profiled):
    table = profiled({"kg": ["4", "N/A"], "cm": ["N/A", "9"], "country": ["NO", "NA"]})
    assert list(table.schema.notes) == [
        "'N/A' was treated as a gap in kg, cm.",
        "'NA' was kept as a value in country.",
    ]
