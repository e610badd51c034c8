import pytest
from playwright.sync_api import expect

from prpmi.pipeline.decisions import read_decisions
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.clues import Clue

pytestmark = pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>{{ 7 * 7 }} &amp; (\\"


def test_a_fill_shows_its_row_evidence_and_charts(visit, towns):
    reviewer = visit(towns)
    page = reviewer.page
    reviewer.lines.nth(3).click()
    expect(page.locator("blockquote mark")).to_have_text("Norway")
    expect(page.locator("#explanation")).to_contain_text("cities.csv, row 4")
    expect(page.locator("dd").first).to_have_text("Bergen")
    expect(page.locator("#calibration circle")).to_have_count(10)
    expect(page.locator("#coverage polyline")).to_be_visible()
    expect(page.locator(".map rect.open")).to_have_count(1)


def test_accept_all_follows_the_filters_and_can_be_undone(visit, towns):
    reviewer = visit(towns)
    page = reviewer.page
    page.get_by_label("At least %").fill("60")
    page.get_by_label("Sort").select_option("row")
    assert reviewer.listed_rows() == [2, 6]
    page.get_by_role("button", name="Accept all 2").click()
    expect(page.locator("#tally")).to_contain_text("2 accepted")
    page.keyboard.press("u")
    expect(page.locator("#tally")).to_contain_text("0 accepted")


def test_cell_text_stays_text(visit, make_run):
    others = ((MARKUP, 0.1),)
    outcome = CellOutcome(
        1, MARKUP, MARKUP, 0.5, MARKUP, "javascript:alert(1)", MARKUP, others, basis="quoted"
    )
    reviewer = visit(make_run({MARKUP: [""], "__proto__": [MARKUP]}, [outcome], name=MARKUP))
    page = reviewer.page
    for place in ("h1", "#value", "dd >> nth=1", "[data-column]"):
        expect(page.locator(place)).to_have_text(MARKUP)
    expect(page.locator("blockquote")).to_contain_text(MARKUP)
    reviewer.press("a")
    expect(page.locator("#news")).to_contain_text(MARKUP)
    expect(page.locator("img, b, a")).to_have_count(0)


def test_an_estimate_is_a_range_and_a_column_explains_its_score(visit, make_run):
    told = {"low": "22", "high": "47", "basis": "estimated", "evidence": "this row has class 3rd"}
    outcomes = [CellOutcome(1, "age", "31", 0.19, **told), CellOutcome(1, "port", "S", 0.99)]
    table = {"age": [""], "port": [""], "ticket": ["7"]}
    reviewer = visit(make_run(table, outcomes, clues={"age": Clue("ticket")}))
    expect(reviewer.selected).to_have_text("1age31 (22 to 47)estimate")
    expect(reviewer.page.locator("blockquote")).to_have_text(outcomes[0].explanation)
    expect(reviewer.page.locator("#detail")).not_to_contain_text("19%")
    expect(reviewer.page.locator("#scope")).to_be_hidden()
    expect(reviewer.page.locator("tbody tr").last).to_contain_text("stronger evidence")
    reviewer.press("r")
    assert reviewer.recorded() == {1: ("rejected", "")}


def test_a_rejection_for_a_group_spares_its_other_fills(visit, payees):
    reviewer = visit(payees)
    expect(reviewer.page.locator("#scope")).to_contain_text("“Food” (2), “Travel” (1)")
    reviewer.press("r")
    expect(reviewer.page.locator("#value")).to_have_text("Travel")
    saved = reviewer.download()
    reviewer = visit(payees)
    reviewer.load(saved)
    expect(reviewer.page.locator("#tally")).to_contain_text("2 rejected")
    decisions = read_decisions(reviewer.download()).decisions
    assert [(one.value, one.clue.text) for one in decisions] == [("Food", "Uber")] * 2


def test_the_fills_of_a_rule_are_accepted_at_once_and_corrected_alone(visit, make_run):
    outcomes = [
        CellOutcome(n, "b", str(2 * n), 0.99, evidence=f"b = 2 * a, with a: {n}", basis="derived")
        for n in (1, 2, 3)
    ]
    reviewer = visit(make_run({"a": ["1", "2", "3"], "b": [""] * 3}, outcomes))
    expect(reviewer.page.locator("#scope")).to_contain_text("all 3 rows with b = 2 * a")
    reviewer.type("7\n")
    reviewer.press("a")
    assert list(reviewer.recorded().values()) == [
        ("corrected", "7"),
        ("accepted", "4"),
        ("accepted", "6"),
    ]


def test_a_table_without_gaps(visit, make_run):
    reviewer = visit(make_run({"town": ["Oslo"]}, []))
    page = reviewer.page
    reviewer.press(*"ar1cuyjx")
    expect(page.locator("#columns")).to_contain_text("no gaps")
    expect(page.locator("#tally")).to_have_text("0 accepted · 0 corrected · 0 rejected")


def test_a_hundred_thousand_fills_make_few_lines(visit, make_run):
    rows = 100_000
    outcomes = [CellOutcome(row, "a", f"v{row}", row / rows) for row in range(1, rows + 1)]
    reviewer = visit(make_run({"a": [""] * rows}, outcomes))
    page = reviewer.page
    page.keyboard.press("End")
    expect(page.locator("#value")).to_have_text("v100000")
    expect(page.locator("[aria-selected=true]")).to_be_in_viewport()
    assert reviewer.lines.count() < 50
