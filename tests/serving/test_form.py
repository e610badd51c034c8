import re

import pytest
from playwright.sync_api import expect

MARKUP = "<b>Kroner</b>"

expect.set_options(timeout=30_000)


@pytest.fixture
def page(browser, address):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
    page.goto(address)
    yield page
    page.close()
    assert not faults


def field(page, name):
    return page.get_by_role("textbox", name=name, exact=True)


def best(page, name):
    return page.get_by_label(f"Suggestions for {name}").get_by_role("button").first


def test_suggestions_follow_the_typing_and_stay_text(page):
    field(page, "country").press_sequentially("Japan")
    expect(best(page, "currency")).to_contain_text("JPY")
    expect(best(page, "continent")).to_contain_text("Asia")
    field(page, "country").fill("Norway")
    expect(best(page, "currency")).to_contain_text(MARKUP)
    best(page, "currency").click()
    expect(field(page, "currency")).to_have_value(MARKUP)
    expect(best(page, "currency")).to_have_count(0)


def test_a_known_row_and_a_lone_field_get_sensible_suggestions(page):
    expect(best(page, "continent")).to_have_text(re.compile(r"^Europe4\d%$"))
    field(page, "country").fill("Brazil")
    expect(best(page, "latitude")).to_have_text(re.compile(r"^-\d+\.\dlikely -"))
    field(page, "country").clear()
    field(page, "code").fill("CDG")
    field(page, "airport").fill("Charles de Gaulle Airport")
    field(page, "city").fill("Paris")
    expect(best(page, "country")).to_have_text(re.compile(r"^France9\d%$"))


def test_a_word_for_a_number_is_named_and_ignored(page):
    field(page, "currency").fill("JPY")
    expect(best(page, "country")).to_contain_text("Japan")
    before = page.get_by_label("Suggestions for continent").text_content()
    field(page, "latitude").fill("abc")
    expect(page.get_by_role("alert")).to_contain_text("latitude is ignored: it needs a number")
    expect(field(page, "latitude")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("Suggestions for continent")).to_have_text(before)
    field(page, "latitude").fill("35")
    expect(page.get_by_role("alert")).to_be_empty()
    expect(field(page, "latitude")).to_have_attribute("aria-invalid", "false")


def test_messages_are_in_view_beside_any_field(page):
    page.set_viewport_size({"width": 800, "height": 360})
    for name, text, message in [
        ("latitude", "abc", "needs a number"),
        ("code", "x" * 2_000, "at most 1,000 characters"),
    ]:
        field(page, name).fill(text)
        alert = page.get_by_role("alert")
        expect(alert).to_contain_text(message)
        above, box = alert.bounding_box(), field(page, name).bounding_box()
        assert 0 <= above["y"] < above["y"] + above["height"] <= box["y"] <= 361 - box["height"]
