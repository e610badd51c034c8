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


def test_an_overlong_value_gets_a_message(page):
    field(page, "city").fill("x" * 2_000)
    expect(page.get_by_role("alert")).to_contain_text("at most 1,000 characters")
