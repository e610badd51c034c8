"""What depends on the browser: layout, keys, fields and files. These tests run in each one."""

import json
import re

import pytest
from playwright.sync_api import expect

from prpmi import Kind
from prpmi.io.cells import could_be_formula
from prpmi.pipeline.decisions import read_decisions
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
    outcomes = [
        CellOutcome(row, "a", "v", row / 100, evidence="why", basis="predicted")
        for row in range(1, 61)
    ]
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
    outcome = CellOutcome(1, "a", "v", 0.5, reason="why " * 900, alternatives=(("w", 0.1),))
    reviewer = visit(make_run({"a": [""]}, [outcome]))
    reviewer.press("1")
    expect(reviewer.page.locator("#tally")).to_contain_text("0 corrected")
    assert reviewer.button("1 w 10%").evaluate(IS_UNCOVERED)
    reviewer.press("1")
    assert reviewer.recorded() == {1: ("corrected", "w")}


def test_a_cancelled_download_loses_nothing(browser, towns, tmp_path):
    page = browser.new_page(accept_downloads=False)
    page.goto(towns.report(tmp_path).as_uri())
    page.get_by_role("button", name="Reject").click()
    page.get_by_role("button", name="Download decisions").click()
    expect(page.locator("#news")).to_contain_text("They stay in this page")
    with page.expect_event("dialog") as warning:
        page.evaluate("setTimeout(() => location.reload())")
    assert warning.value.type == "beforeunload"
    warning.value.dismiss()
    expect(page.locator("#tally")).to_contain_text("1 rejected")
    page.close()


def test_one_decision_settles_the_rows_with_a_clue(visit, payees):
    reviewer = visit(payees, (1280, 720))
    expect(reviewer.lines).to_have_text([re.compile(r"^3 rows.*for Uber"), re.compile("^5")])
    expect(reviewer.page.locator("#scope")).to_contain_text("all 3 rows with payee Uber")
    reviewer.type("Transport\n")
    expect(reviewer.page.locator("#news")).to_contain_text("3 rows with payee Uber corrected")
    reviewer.press("Home", " ", "j")
    expect(reviewer.lines).to_have_count(4)
    reviewer.type("Gifts\n")
    decisions = read_decisions(reviewer.download()).decisions
    assert [(one.row, one.value, one.clue and one.clue.text) for one in decisions] == [
        (1, "Transport", "Uber"),
        (2, "Transport", "Uber"),
        (4, "Gifts", None),
    ]


@SIZES
def test_labels_are_whole_and_large_enough(visit, long_run, size):
    page = visit(long_run, size).page
    assert page.locator("figure text").evaluate_all(SMALLEST_LABEL) >= 10.9
    uncut = ["html", "tbody td:last-child", *(["#columns .scroll"] if size[0] >= 800 else [])]
    for part in uncut:
        assert page.locator(part).evaluate("node => node.scrollWidth <= node.clientWidth")


def test_a_review_from_the_keyboard_reaches_the_table(visit, towns):
    reviewer = visit(towns)
    page = reviewer.page
    assert reviewer.listed_rows() == [3, 4, 6, 2, 5]
    reviewer.press("1")
    reviewer.type("cFinland\n")
    reviewer.press("r", "a")
    expect(page.locator("#explanation")).to_contain_text("long shot")
    reviewer.press("a")
    reviewer.type("cÍsland\n")
    expect(page.locator("#tally")).to_have_text("1 accepted · 3 corrected · 1 rejected")
    reviewer.press("d")
    outcomes = read_decisions(reviewer.downloaded()).outcomes(towns.chunks(4))
    assert [(o.row, o.value, o.method) for o in outcomes] == [
        (2, "Norway", "accepted"),
        (3, "Sweden", "corrected"),
        (4, "Finland", "corrected"),
        (5, "Ísland", "corrected"),
    ]


def test_at_least_goes_by_the_percent_that_is_shown(visit, make_run):
    chances = [0.984, 0.986, 0.997, 1.0]
    outcomes = [CellOutcome(row, "a", "v", chance) for row, chance in enumerate(chances, 1)]
    reviewer = visit(make_run({"a": [""] * 5}, [*outcomes, CellOutcome(5, "a")]))
    for least, rows in [("99", [2, 3, 4]), ("99.5", [3, 4]), ("100", [4])]:
        reviewer.page.get_by_label("At least %").press("Control+a")
        reviewer.type(least)
        assert reviewer.listed_rows() == rows


def test_find_reads_rows_alternatives_and_corrections(visit, towns):
    reviewer = visit(towns)
    reviewer.type("j")
    reviewer.type("Suomi (FI)\n")
    found = {"odense": [6], "sweden": [3, 4, 6], "i (f": [4], "cities.csv": [2], "secret": []}
    for text, rows in found.items():
        reviewer.page.get_by_label("Find").fill(text)
        assert reviewer.listed_rows() == rows


@pytest.mark.parametrize(
    ("wait", "words"),
    [
        (150, ["dakar", "aura", "uruguay", "jura", "12"]),
        (600, ["argentina", "11", "1.5"]),
        (2000, ["Canada", "sweden", "7"]),
    ],
)
def test_a_word_typed_on_a_line_goes_into_its_box(visit, towns, wait, words):
    reviewer = visit(towns)
    reviewer.press("j", "r", "Home")
    for word in words:
        reviewer.press(*word, wait=wait)
        expect(reviewer.box).to_have_value(word)
        expect(reviewer.page.locator("#place")).to_have_text("Row 3, country")
        reviewer.press("Escape")
    assert not any(reviewer.downloads.iterdir())
    assert reviewer.recorded() == {4: ("rejected", "Sweden")}


def test_undo_and_redo_say_what_they_did(visit, towns):
    reviewer = visit(towns)
    news = reviewer.page.locator("#news")
    reviewer.press("1", "r", "u")
    expect(news).to_have_text("Undone: row 4, country rejected.")
    reviewer.button("Undo").click()
    expect(news).to_have_text("Undone: row 3, country corrected to “Sweden”.")
    reviewer.press("u")
    expect(news).to_have_text("There is nothing to undo.")
    reviewer.press("y")
    expect(news).to_have_text("Redone: row 3, country corrected to “Sweden”.")
    reviewer.press("End", "r")
    reviewer.button("Redo").click()
    assert reviewer.recorded() == {3: ("corrected", "Sweden"), 5: ("rejected", "")}


@pytest.mark.parametrize(
    ("kind", "fill", "refused", "taken"),
    [
        (Kind.NUMBER, "5 kg", ["fifty", "5o", "5 to 6", "5..6"], ["-1,234.5", "7kg", "1e-3", "€5"]),
        (Kind.INTEGER, "5", ["five", "5 kg"], ["1 000"]),
        (Kind.DATE, "2024-05-01", ["tomorrow"], ["2 May 2024"]),
    ],
)
def test_a_number_or_a_date_takes_no_word(visit, make_run, kind, fill, refused, taken):
    reviewer = visit(make_run({"a": [""]}, [CellOutcome(1, "a", fill, 0.5)], kind=kind))
    for value in [*refused, *taken]:
        reviewer.box.fill(value)
        reviewer.box.press("Enter")
        note = reviewer.page.locator("#note").inner_text()
        assert ("is not one" in note) == (value in refused)
        expect(reviewer.selected).to_contain_text("typed" if value in refused else "corrected")


def test_the_page_tells_of_the_apostrophe(visit, towns):
    reviewer = visit(towns)
    for value in ("-5", "+4.5%", "a-b", "@home", "=A1", "-5 to 5"):
        reviewer.box.fill(value)
        note = reviewer.page.locator("#note").inner_text()
        assert ("apostrophe" in note) == could_be_formula(value)
    reviewer.press("Enter")
    expect(reviewer.page.locator("#news")).to_contain_text("apostrophe")
    assert reviewer.recorded() == {3: ("corrected", "-5 to 5")}


def test_a_wrong_file_is_explained_and_changes_nothing(visit, towns, format_1, tmp_path):
    reviewer, good = visit(towns), json.loads(format_1.read_bytes())
    valueless = {"row": 2, "column": "country", "decision": "accepted"}
    wrong = [
        ("town,country\n", "not a decisions file"),
        ("", "not a decisions file"),
        ("null", "not a decisions file"),
        (good | {"version": 3}, "later release"),
        (good | {"table": None}, "damaged"),
        (good | {"decisions": [None]}, "damaged"),
        (good | {"decisions": [*good["decisions"], valueless]}, "damaged"),
        (good | {"table": {"digest": "0"}}, "another table"),
    ]
    for number, (content, cause) in enumerate(wrong):
        path = tmp_path / f"{number}.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        reviewer.load(path)
        expect(reviewer.page.get_by_role("alert")).to_contain_text(f"{path.name} was not loaded")
        expect(reviewer.page.get_by_role("alert")).to_contain_text(cause)
    assert not reviewer.recorded()
