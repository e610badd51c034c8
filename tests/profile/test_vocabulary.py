import pytest

from prpmi.values.column import Vocabulary


@pytest.mark.parametrize(
    ("cells", "outside", "spelt"),
    [
        (["St. Étienne", "Paris"], "st etienne", "St. Étienne"),
        (["coolermaster", "cobra"] * 3, "Cooler Master", "coolermaster"),
        (["George Town", "Lima", "Oslo"], "Georgetown", "Georgetown"),
        (["C++", "C#", "C"], "c#", "C#"),
        (["sony", "cobra"], " Western  Digital", "western digital"),
        (["OSLO", "ROME"], "Bern", "BERN"),
        (["Fort Dodge", "Nome"], "MARTHA'S VINEYARD", "Martha's Vineyard"),
        (["Sony", "Garmin"], "IBM", "IBM"),
        (["Sony", "Garmin"], "eBay", "eBay"),
        (["Sony", "Garmin"], "N/A", None),
        (["Sony", "Garmin"], " ", None),
        (["$5.00", "$1,200.50"], "2500 dollars", "$2,500.00"),
        (["$5.00", "$1,200.50"], "€4", None),
        (["90", "120"], "142 min", "142"),
        (["90 min", "120 min"], "2 hours", "120 min"),
        (["90", "120"], "1.2 million", "1200000"),
        (["90", "120"], "long", None),
        (["1907", "1978"], "4 July 1776", "1776"),
        (["31/01/2024", "01/02/2024"], "March 5, 2020", "05/03/2020"),
    ],
)
def test_outside_text_is_spelt_as_the_table_would(profiled, cells, outside, spelt):
    table = profiled({"x": cells})
    assert Vocabulary.of(table.columns["x"], table.rows.text["x"]).spell(outside) == spelt
