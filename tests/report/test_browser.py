import pytest
from playwright.sync_api import expect

from prpmi.pipeline.summary import CellOutcome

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
    outcome = CellOutcome(1, MARKUP, MARKUP, 0.5, MARKUP, "javascript:alert(1)", MARKUP, others)
    reviewer = visit(make_run({MARKUP: [""], "__proto__": [MARKUP]}, [outcome], name=MARKUP))
    page = reviewer.page
    for place in ("h1", "#value", "blockquote", "dd >> nth=1", "[data-column]"):
        expect(page.locator(place)).to_have_text(MARKUP)
    reviewer.press("a")
    expect(page.locator("#news")).to_contain_text(MARKUP)
    expect(page.locator("img, b, a")).to_have_count(0)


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
