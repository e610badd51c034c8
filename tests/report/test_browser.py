from playwright.sync_api import expect

from prpmi.pipeline.records import CellOutcome
from prpmi.report.decisions import read_decisions

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>{{ 7 * 7 }} &amp; (\\"


def lines(page):
    return page.locator("#list [role=option]")


def listed_rows(page):
    return lines(page).locator("> :first-child").all_inner_texts()


def download(page, folder):
    with page.expect_download() as started:
        page.keyboard.press("d")
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def test_a_review_from_the_keyboard_reaches_the_table(visit, towns, tmp_path):
    page = visit(towns)
    assert listed_rows(page) == ["3", "4", "6", "2", "5"]
    page.keyboard.type("1cFinland\nra")
    expect(page.locator("#explanation")).to_contain_text("long shot")
    page.keyboard.type("acÍsland\n")
    expect(page.locator("#tally")).to_have_text("1 accepted · 3 corrected · 1 rejected")
    outcomes = read_decisions(download(page, tmp_path)).outcomes(towns.chunks(4))
    assert [(o.row, o.value, o.method) for o in outcomes] == [
        (2, "Norway", "accepted"),
        (3, "Sweden", "corrected"),
        (4, "Finland", "corrected"),
        (5, "Ísland", "corrected"),
    ]


def test_a_fill_shows_its_row_evidence_and_charts(visit, towns):
    page = visit(towns)
    lines(page).nth(3).click()
    expect(page.locator("blockquote mark")).to_have_text("Norway")
    expect(page.locator("#explanation")).to_contain_text("cities.csv, row 4")
    expect(page.locator("dd").first).to_have_text("Bergen")
    expect(page.locator("#calibration circle")).to_have_count(10)
    expect(page.locator("#coverage polyline")).to_be_visible()
    expect(page.locator(".map rect.open")).to_have_count(1)


def test_accept_all_follows_the_filters_and_can_be_undone(visit, towns):
    page = visit(towns)
    page.get_by_label("At least %").fill("60")
    page.get_by_label("Sort").select_option("row")
    assert listed_rows(page) == ["2", "6"]
    page.get_by_role("button", name="Accept all 2").click()
    expect(page.locator("#tally")).to_contain_text("2 accepted")
    page.keyboard.press("u")
    expect(page.locator("#tally")).to_contain_text("0 accepted")


def test_a_review_resumes_from_its_own_download_only(visit, towns, make_run, tmp_path):
    page = visit(towns)
    page.keyboard.type("ar")
    saved = download(page, tmp_path)
    visit(towns).locator("#decisions-file").set_input_files(saved)
    expect(page.locator("#tally")).to_have_text("1 accepted · 0 corrected · 1 rejected")
    download(page, tmp_path)
    visit(make_run({"town": ["Oslo"]}, [])).locator("#decisions-file").set_input_files(saved)
    expect(page.get_by_role("alert")).to_contain_text("another table")


def test_cell_text_stays_text(visit, make_run):
    others = ((MARKUP, 0.1),)
    outcome = CellOutcome(1, MARKUP, MARKUP, 0.5, MARKUP, "javascript:alert(1)", MARKUP, others)
    page = visit(make_run({MARKUP: [""], "__proto__": [MARKUP]}, [outcome], name=MARKUP))
    for place in ("h1", "#value", "blockquote", "dd >> nth=1", "[data-column]"):
        expect(page.locator(place)).to_have_text(MARKUP)
    expect(page.locator("img, b, a")).to_have_count(0)


def test_a_table_without_gaps(visit, make_run):
    page = visit(make_run({"town": ["Oslo"]}, []))
    page.keyboard.type("ar1cuj")
    expect(page.locator("#columns")).to_contain_text("no gaps")
    expect(page.locator("#tally")).to_have_text("0 accepted · 0 corrected · 0 rejected")


def test_a_hundred_thousand_fills_make_few_lines(visit, make_run):
    rows = 100_000
    outcomes = [CellOutcome(row, "a", f"v{row}", row / rows) for row in range(1, rows + 1)]
    page = visit(make_run({"a": [""] * rows}, outcomes))
    page.keyboard.press("End")
    expect(page.locator("#value")).to_have_text("v100000")
    expect(page.locator("[aria-selected=true]")).to_be_in_viewport()
    assert lines(page).count() < 50
