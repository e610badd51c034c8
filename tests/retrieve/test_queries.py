import random

import pytest
from gathering import Stage

from prpmi import PrpmiError
from prpmi.retrieve.personal import is_personal, scrub
from prpmi.retrieve.requests import MAX_QUERY_CHARACTERS, RequestBuilder

NAMES = [f"{a} {b}" for a in ("Golden", "Blue", "Old", "Wild") for b in ("Fox", "Anchor", "Mill")]
COUNT = range(len(NAMES))
EMAILS = [f"owner{i}@example.org" for i in COUNT]


def queries(stage, column, outside=True):
    rows = stage.rows.hide({column: stage.rows.known(column)})
    return ["".join(key) for key in RequestBuilder(stage.plan, outside, True).keys(column, rows)]


def test_a_query_has_the_name_model_number_and_year_but_no_ids_measures_or_prose():
    stage = Stage(
        {
            "id": [str(i) for i in COUNT],
            "uuid": [f"{i:08x}-aaaa-4bbb-8ccc-0123456789ab" for i in COUNT],
            "review": [f"Review {i}. " + "It is very good indeed. " * 20 for i in COUNT],
            "product": NAMES,
            "model": [f"XR-{i}00b" for i in COUNT],
            "year": [str(1990 + i) for i in COUNT],
            "price": [f"{i}.99" for i in COUNT],
            "colour": ["red", "green"] * 6,
        }
    )
    assert queries(stage, "colour")[1] == "Golden Anchor XR-100b 1991"
    assert queries(stage, "model")[1] == "Golden Anchor 1991"
    assert queries(stage, "product")[1].startswith("XR-100b")


def test_a_bare_number_is_searched_for_only_if_it_is_a_public_code():
    numbers = [f"97803064061{i:02}" for i in COUNT]
    assert Stage({"isbn": numbers}).plan.outside.columns == ("isbn",)
    plan = Stage({"order_id": numbers}).plan
    assert (plan.outside.columns, plan.inside.columns) == ((), ("order_id",))


def test_a_year_alone_is_no_query():
    stage = Stage({"title": NAMES, "year": [str(1990 + i) for i in COUNT]})
    assert set(queries(stage, "title")) == {""}


def test_personal_columns_stay_inside_unless_named():
    table = {"contact": EMAILS, "pub": NAMES[:3] * 4, "town": ["Ely"] * 12}
    assert queries(Stage(table), "town")[0] == "Golden Fox"
    assert EMAILS[0] in queries(Stage(table), "town", outside=False)[0]
    assert queries(Stage(table, columns=["contact"]), "town")[0] == EMAILS[0]


def test_a_misspelt_query_column_is_refused():
    with pytest.raises(PrpmiError, match="Did you mean 'title'"):
        Stage({"title": NAMES}, columns=["titel"])


@pytest.mark.parametrize(
    "name",
    ["E-Mail", "customerEmail", "phone2", "Mobile", "tel", "SSN", "date_of_birth", "DOB", "IBAN",
     "client_ip", "IPAddress", "Passport No.", "card_number", "billing address", "patient_id"],
)  # fmt: skip
def test_personal_by_name(name):
    assert is_personal(name, ["12345"])


@pytest.mark.parametrize("name", ["title", "hotel", "zip", "phone_model", "shipping", "cell type"])
def test_not_personal_by_name(name):
    assert not is_personal(name, ["12345"])


@pytest.mark.parametrize(
    "identifier",
    ["a.b+c@mail.example.org", "josé@example.org", "+44 20 7946 0958", "(202) 555-0142",
     "202/555-0142", "020 7946 0958", "06 39 98 12 34", "4111 1111 1111 1111", "378282246310005",
     "GB82 WEST 1234 5698 7654 32", "DE89370400440532013000", "000-12-3456", "QQ 12 34 56 C",
     "192.0.2.17", "2001:db8::8a2e:370:7334", "00:00:5e:00:53:af", "DOB: 1980-02-03"],
)  # fmt: skip
def test_personal_by_content_and_inside_text(identifier):
    assert is_personal("x", [identifier])
    assert scrub(f"Ask for {identifier} today") == "Ask for today"


@pytest.mark.parametrize(
    "text",
    ["Dune 1984", "ISBN 978-0-306-40615-7", "0-306-40615-2", "4006381333931", "1080p@59.94",
     "2024-03-05", "05.03.2024", "12:30:45", "DSLR-A350K 18-70mm", "4111111111111112", "1 000 000",
     "0.378282246310005"],
)  # fmt: skip
def test_look_alikes_are_kept(text):
    assert scrub(text) == text


def test_any_query_is_one_short_line_without_an_identifier():
    rng = random.Random(0)
    pieces = ["word", "ü" * 300, "\n", "\t", "a b", "me@example.org", "202-555-0142", "x" * 90]
    table = {name: [" ".join(rng.choices(pieces, k=9)) for _ in range(200)] for name in "abcd"}
    for query in queries(Stage(table, columns=["a", "b", "c"]), "d"):
        assert len(query) <= MAX_QUERY_CHARACTERS
        assert query.isprintable()
        assert "@" not in query
        assert "555" not in query
