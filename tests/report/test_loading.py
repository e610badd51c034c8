"""Load decisions."""

import pytest
from playwright.sync_api import expect

from prpmi.pipeline.decisions import read_decisions

pytestmark = pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")


def test_a_file_of_format_1_loads_applies_and_is_saved_with_ids(visit, towns, format_1):
    reviewer = visit(towns)
    reviewer.load(format_1)
    expect(reviewer.page.locator("#tally")).to_have_text("1 accepted · 1 corrected · 1 rejected")
    saved = read_decisions(reviewer.download())
    assert all(decision.id for decision in saved.decisions)
    fields = {"decisions": {"__all__": {"id"}}, "version": True, "name": True}
    assert saved.model_dump(exclude=fields) == read_decisions(format_1).model_dump(exclude=fields)
    outcomes = read_decisions(format_1).outcomes(towns.chunks(4))
    assert [(outcome.row, outcome.value) for outcome in outcomes] == [(3, "Sweden"), (6, "Sweden")]


def test_decisions_in_the_page_outlast_a_load(visit, towns, format_1):
    reviewer = visit(towns)
    reviewer.press("r")
    reviewer.load(format_1)
    expect(reviewer.page.locator("#news")).to_contain_text("2 decisions loaded")
    expect(reviewer.page.get_by_role("alert")).to_contain_text("Kept 1 decision in this page")
    assert reviewer.recorded() == {
        3: ("rejected", "Norway"),
        4: ("rejected", ""),
        6: ("accepted", "Sweden"),
    }
    reviewer.press("u")
    assert reviewer.recorded() == {3: ("rejected", "Norway")}


def test_a_file_loads_although_another_run_lists_other_gaps(visit, towns, format_1, make_run):
    reviewer = visit(make_run(towns.cells, towns.outcomes[:3]))
    reviewer.load(format_1)
    expect(reviewer.page.get_by_role("alert")).to_contain_text("Left out 1 decision")
    assert list(reviewer.recorded()) == [3, 4]
