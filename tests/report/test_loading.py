"""Load decisions."""

import json
from pathlib import Path

from playwright.sync_api import expect

from prpmi.report.decisions import read_decisions

FORMAT_1 = Path(__file__).with_name("format-1.decisions.json")
"""As the page of version 0.1.0 saved it for `towns`. Never regenerate it."""


def test_a_file_of_format_1_loads_applies_and_is_saved_alike(visit, towns):
    reviewer = visit(towns)
    reviewer.load(FORMAT_1)
    expect(reviewer.page.locator("#tally")).to_have_text("1 accepted · 1 corrected · 1 rejected")
    assert json.loads(reviewer.download().read_bytes()) == json.loads(FORMAT_1.read_bytes())
    outcomes = read_decisions(FORMAT_1).outcomes(towns.chunks(4))
    assert [(outcome.row, outcome.value) for outcome in outcomes] == [(3, "Sweden"), (6, "Sweden")]


def test_decisions_in_the_page_outlast_a_load(visit, towns):
    reviewer = visit(towns)
    reviewer.press("r")
    reviewer.load(FORMAT_1)
    expect(reviewer.page.locator("#news")).to_contain_text("2 decisions loaded")
    expect(reviewer.page.get_by_role("alert")).to_contain_text("Kept 1 decision in this page")
    assert reviewer.recorded() == {
        3: ("rejected", ""),
        4: ("rejected", ""),
        6: ("accepted", "Sweden"),
    }
    reviewer.press("u")
    assert reviewer.recorded() == {3: ("rejected", "")}


def test_a_file_loads_although_another_run_lists_other_gaps(visit, towns, make_run):
    reviewer = visit(make_run(towns.cells, towns.outcomes[:3]))
    reviewer.load(FORMAT_1)
    expect(reviewer.page.get_by_role("alert")).to_contain_text("Left out 1 decision")
    assert list(reviewer.recorded()) == [3, 4]


def test_a_wrong_file_is_explained_and_changes_nothing(visit, towns, tmp_path):
    reviewer, good = visit(towns), json.loads(FORMAT_1.read_bytes())
    valueless = {"row": 2, "column": "country", "decision": "accepted"}
    wrong = [
        ("town,country\n", "not a decisions file"),
        ("", "not a decisions file"),
        ("null", "not a decisions file"),
        (good | {"version": 2}, "later release"),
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
