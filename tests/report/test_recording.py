"""What is recorded is what the reviewer saw."""

import pytest
from playwright.sync_api import expect

from prpmi import Kind
from prpmi.pipeline.summary import CellOutcome

pytestmark = pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")


@pytest.fixture
def latitudes(make_run):
    others = (("51.0", 0.1), ("48.4", 0.1))
    outcomes = [CellOutcome(row, "lat", "49.8", row / 10, alternatives=others) for row in (1, 2, 3)]
    return make_run({"lat": [""] * 3}, outcomes, kind=Kind.NUMBER)


def test_accept_records_the_box_and_keeps_a_correction(visit, latitudes):
    reviewer = visit(latitudes)
    reviewer.box.fill("53.6")
    reviewer.button("Accept").click()
    reviewer.press("k", "a", "k")
    reviewer.button("Accept").click()
    assert reviewer.recorded() == {1: ("corrected", "53.6")}
    reviewer.press("k")
    reviewer.button("49.8 the fill").click()
    assert reviewer.recorded() == {1: ("accepted", "49.8")}


def test_typed_text_waits_at_its_gap_and_is_no_decision(visit, latitudes):
    reviewer = visit(latitudes)
    reviewer.box.fill("53.6")
    reviewer.lines.nth(1).click()
    expect(reviewer.box).to_have_value("49.8")
    expect(reviewer.lines.first).to_contain_text("typed")
    reviewer.button("Accept all 2").click()
    assert set(reviewer.recorded()) == {2, 3}
    expect(reviewer.page.get_by_role("alert")).to_contain_text("did not accept: see row 1, lat")
    reviewer.page.get_by_label("Show").select_option("undecided")
    reviewer.press("Escape", "a")
    assert reviewer.recorded()[1] == ("corrected", "53.6")


def test_leaving_the_page_warns_of_typed_text(visit, latitudes):
    reviewer = visit(latitudes)
    reviewer.box.click()
    reviewer.type("1")
    with reviewer.page.expect_event("dialog") as warning:
        reviewer.page.reload()
    assert warning.value.type == "beforeunload"


def test_escape_reject_and_an_alternative_drop_typed_text(visit, latitudes):
    reviewer = visit(latitudes)
    reviewer.box.fill("53.6")
    reviewer.press("Escape", "a")
    for name in ("Reject", "2 48.4 10%"):
        reviewer.box.fill("53.6")
        reviewer.button(name).click()
    expect(reviewer.page.locator("#list")).not_to_contain_text("53.6")
    expected = {1: ("accepted", "49.8"), 2: ("rejected", "49.8"), 3: ("corrected", "48.4")}
    assert reviewer.recorded() == expected


def test_a_double_click_decides_one_gap(visit, latitudes):
    reviewer = visit(latitudes)
    for name in ("Accept", "Reject", "1 51.0 10%"):
        reviewer.button(name).dblclick()
        assert list(reviewer.recorded()) == [1]
        reviewer.press("u")


def test_a_held_key_acts_once_unless_it_moves(visit, latitudes):
    reviewer = visit(latitudes)

    def hold(key):
        for _ in range(4):
            reviewer.page.keyboard.down(key)
        reviewer.page.keyboard.up(key)
        reviewer.page.clock.run_for(1000)

    for key in "ar1":
        hold(key)
        assert list(reviewer.recorded()) == [1]
        reviewer.press("u")
    hold("c")
    hold("Enter")
    hold("Enter")
    assert reviewer.recorded() == {1: ("accepted", "49.8")}
    hold("j")
    expect(reviewer.page.locator("#place")).to_have_text("Row 3, lat")


def test_line_breaks_stay(visit, make_run):
    values = ["1 Main St\nOslo", " 2 Main St\r\nOslo\n", "3 Main St\nOslo"]
    outcomes = [CellOutcome(row, "a", value, row / 10) for row, value in enumerate(values, 1)]
    reviewer = visit(make_run({"a": [""] * 3}, outcomes))
    expect(reviewer.page.locator("#value")).to_have_text("1 Main St ↵ Oslo")
    reviewer.press("c", "Enter", "c", "Control+End", "x", "Backspace", "Enter")
    reviewer.press("c", "Control+End", "Shift+Enter", "N", "Enter")
    assert reviewer.recorded() == {
        1: ("accepted", values[0]),
        2: ("accepted", values[1]),
        3: ("corrected", values[2] + "\nN"),
    }


def test_quick_taps_of_one_key_are_no_word(visit, towns):
    reviewer = visit(towns)
    reviewer.press(*"aaa", wait=200)
    reviewer.press("F", "Enter")
    expect(reviewer.page.locator("#tally")).to_have_text("3 accepted · 1 corrected · 0 rejected")


def test_an_emptied_box_accepts_nothing(visit, towns):
    reviewer = visit(towns)
    reviewer.press("c", "Backspace", "Enter")
    expect(reviewer.page.locator("#note")).to_contain_text("Type a value, or reject")
    assert not reviewer.recorded()
