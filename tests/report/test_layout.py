"""What a key decides is in view, and labels can be read."""

import pytest
from playwright.sync_api import expect

from prpmi.pipeline.summary import CellOutcome

SIZES = pytest.mark.parametrize("size", [(1280, 720), (800, 720), (390, 740)], ids=str)
IS_UNCOVERED = """node => {
  const { left, top, bottom } = node.getBoundingClientRect();
  return [top + 2, bottom - 2].every(y => node.contains(document.elementFromPoint(left + 9, y)));
}"""
SMALLEST_LABEL = """labels => Math.min(...labels.map(label =>
  parseFloat(getComputedStyle(label).fontSize) * label.ownerSVGElement.getScreenCTM().a))"""


@pytest.fixture
def long_run(make_run):
    outcomes = [CellOutcome(row, "a", "v", row / 100, evidence="why") for row in range(1, 61)]
    run = make_run({"a": [""] * 60}, outcomes)
    source = "name (of countries.csv on city = capital and currency = currency_code)"
    run.summary.columns["a"].importances = {source: 0.5, "x" * 80: 0.5}
    return run


def assert_in_view(reviewer):
    for part in (reviewer.selected, reviewer.box, reviewer.page.locator("blockquote")):
        assert part.evaluate(IS_UNCOVERED)


@SIZES
def test_the_selected_line_and_its_evidence_stay_in_view(visit, long_run, size):
    reviewer = visit(long_run, size)
    reviewer.lines.nth(2).click()
    assert_in_view(reviewer)
    for keys in (["ArrowDown"] * 12, ["a"] * 3, ["End"], ["u"]):
        reviewer.press(*keys)
        assert_in_view(reviewer)


def test_a_key_first_brings_its_gap_into_view(visit, long_run):
    reviewer = visit(long_run, (800, 720))
    tally = reviewer.page.locator("#tally")
    for accepted, scroll in enumerate(["scrollTo(0, 0)", "list.scrollTop = 900"]):
        reviewer.page.evaluate(scroll)
        reviewer.press("a")
        expect(tally).to_contain_text(f"{accepted} accepted")
        assert_in_view(reviewer)
        reviewer.press("a")
        expect(tally).to_contain_text(f"{accepted + 1} accepted")


def test_a_digit_first_brings_its_alternative_into_view(visit, make_run):
    outcome = CellOutcome(1, "a", "v", 0.5, evidence="why\n" * 50, alternatives=(("w", 0.1),))
    reviewer = visit(make_run({"a": [""]}, [outcome]))
    reviewer.press("1")
    expect(reviewer.page.locator("#tally")).to_contain_text("0 corrected")
    assert reviewer.button("1 w 10%").evaluate(IS_UNCOVERED)
    reviewer.press("1")
    assert reviewer.recorded() == {1: ("corrected", "w")}


@SIZES
def test_labels_are_whole_and_large_enough(visit, long_run, size):
    page = visit(long_run, size).page
    assert page.locator("figure text").evaluate_all(SMALLEST_LABEL) >= 10.9
    uncut = ["html", "tbody td:last-child", *(["#columns .scroll"] if size[0] >= 800 else [])]
    for part in uncut:
        assert page.locator(part).evaluate("node => node.scrollWidth <= node.clientWidth")
