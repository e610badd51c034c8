import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from prpmi import Kind
from prpmi.pipeline.decisions import read_decisions
from prpmi.pipeline.summary import CellOutcome, ColumnSummary, Summary
from prpmi.profile.clues import Clue
from prpmi.report.page import write_report
from prpmi.report.review import Review
from prpmi.stacking.choices import CVScores

PARTIAL = (".crdownload", ".part")


class Run:
    """A table with the outcomes of its gaps, as the pipeline hands them to the report."""

    def __init__(self, table, outcomes, name="towns.csv", kind=Kind.CATEGORY, clues=(), **limits):
        self.cells = {name: np.array(cells, dtype=object) for name, cells in table.items()}
        self.outcomes, self.name = outcomes, name
        confidences = np.linspace(0.05, 1, 200)
        scores = CVScores(confidences, np.random.default_rng(0).random(200) < confidences)
        read = [name for name in table if name != "ignored"]
        columns = {name: ColumnSummary(name, kind, scores) for name in read}
        self.summary = Summary(columns, ["'N/A' was treated as a gap in country."])
        self.summary.add_chunk(0, outcomes, ())
        self.review = Review(read, dict(clues), **limits)
        for start, cells in zip(range(0, 10**6, 2000), self.chunks(2000), strict=False):
            self.review.add(cells, [o for o in outcomes if start < o.row <= start + 2000])

    def chunks(self, size):
        for start in range(0, len(next(iter(self.cells.values()))), size):
            yield {name: cells[start : start + size] for name, cells in self.cells.items()}

    def report(self, folder):
        write_report(folder / "report.html", self.name, self.summary, self.review)
        return folder / "report.html"


class Reviewer:
    """Someone at a report. The page's clock moves only while they wait."""

    def __init__(self, page, folder, downloads):
        self.page, self.folder, self.downloads = page, folder, downloads
        self.lines = page.locator("#list [role=option]")
        self.selected = page.locator("[aria-selected=true]")
        self.box = page.get_by_role("textbox", name="Value")

    def press(self, *keys, wait=1000):
        for key in keys:
            self.page.keyboard.press(key)
            self.page.clock.run_for(wait)

    def type(self, text):
        self.page.keyboard.type(text)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def listed_rows(self):
        return [int(row) for row in self.lines.locator("> :first-child").all_inner_texts()]

    def load(self, path):
        self.page.locator("#decisions-file").set_input_files(path)

    def download(self):
        self.button("Download decisions").click()
        return self.downloaded()

    def downloaded(self):
        """The one file that was saved since the last call."""
        for _ in range(1000):
            files = list(self.downloads.iterdir())
            if len(files) == 1 and not files[0].name.endswith(PARTIAL) and files[0].stat().st_size:
                return files[0].replace(self.folder / "decisions.json")
            time.sleep(0.02)
        pytest.fail(f"expected one download, but found {files}")

    def recorded(self):
        decisions = read_decisions(self.download()).decisions
        return {d.row: (d.decision, d.value) for d in decisions}


@pytest.fixture
def make_run():
    return Run


@pytest.fixture
def towns():
    table = {
        "town": ["Oslo", "Bergen", "Lund", "Turku", "Vik", "Odense"],
        "country": ["Norway", "", "N/A", "", "", ""],
        "ignored": ["top secret"] * 6,
    }
    outcomes = [
        CellOutcome(
            2,
            "country",
            "Norway",
            0.97,
            "lake",
            "cities.csv, row 4",
            "Bergen, Norway",
            basis="quoted",
        ),
        CellOutcome(3, "country", "Norway", 0.41, alternatives=(("Sweden", 0.39),)),
        CellOutcome(4, "country", "Sweden", 0.52),
        CellOutcome(5, "country", reason="any value would be a long shot"),
        CellOutcome(6, "country", "Sweden", 0.6),
    ]
    return Run(table, outcomes)


@pytest.fixture
def payees():
    table = {
        "payee": ["Uber", "UBER", "Aldi", "Uber", "Shell"],
        "category": ["", "", "Food", "", ""],
    }
    fills = {1: ("Food", 0.8), 2: ("Food", 0.7), 4: ("Travel", 0.6), 5: ("Fuel", 0.55)}
    outcomes = [CellOutcome(row, "category", *fill) for row, fill in fills.items()]
    return Run(table, outcomes, clues={"category": Clue("payee", agreement=0.98)})


@pytest.fixture(scope="session")
def spending():
    """Two months of card payments. No Uber or Tesla row has a category, and others have gaps."""
    payees = {"Uber Eats": "Restaurants", "Pizza Hut": "Restaurants", "Aldi": "Groceries"}
    payees |= {"Lidl": "Groceries", "Shell": "Fuel", "Uber": "", "Tesla": ""}
    rows = [
        (f"T{number}", payee, f"{number * 37 % 90 + 5}.50", "" if number % 23 == 0 else category)
        for number, (payee, category) in enumerate([*payees.items()] * 20, 1)
    ]
    return pd.DataFrame(rows, columns=["ref", "payee", "amount", "category"])


@pytest.fixture
def format_1():
    """As the page of version 0.1.0 saved it for `towns`. Never regenerate it."""
    return Path(__file__).with_name("format-1.decisions.json")


@pytest.fixture(scope="module")
def tab(browser):
    """A page, and its script errors, policy violations and requests."""
    page, faults = browser.new_page(), []
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r.url))
    page.on("dialog", lambda dialog: dialog.accept())
    return page, faults


@pytest.fixture
def visit(tab, tmp_path, downloads):
    """Open a run's report. The test fails on any fault of the page."""
    page, faults = tab
    faults.clear()

    def open_report(run, size=(1400, 900)):
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(run.report(tmp_path).as_uri())
        return Reviewer(page, tmp_path, downloads)

    yield open_report
    assert not faults
