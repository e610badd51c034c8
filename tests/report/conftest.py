import numpy as np
import pytest

from prpmi import Kind
from prpmi.pipeline.summary import CellOutcome, ColumnSummary, Summary
from prpmi.report.decisions import read_decisions
from prpmi.report.page import write_report
from prpmi.report.review import Review
from prpmi.stacking.choices import CVScores


class Run:
    """A table with the outcomes of its gaps, as the pipeline hands them to the report."""

    def __init__(self, table, outcomes, name="towns.csv", kind=Kind.CATEGORY, **limits):
        self.cells = {name: np.array(cells, dtype=object) for name, cells in table.items()}
        self.outcomes, self.name = outcomes, name
        confidences = np.linspace(0.05, 1, 200)
        scores = CVScores(confidences, np.random.default_rng(0).random(200) < confidences)
        read = [name for name in table if name != "ignored"]
        columns = {name: ColumnSummary(name, kind, scores) for name in read}
        self.summary = Summary(columns, ["'N/A' was treated as a gap in country."])
        self.summary.add_chunk(0, outcomes, ())
        self.review = Review(read, **limits)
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

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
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
        with self.page.expect_download() as started:
            self.button("Download decisions").click()
        path = self.folder / started.value.suggested_filename
        started.value.save_as(path)
        return path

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
        CellOutcome(2, "country", "Norway", 0.97, "lake", "cities.csv, row 4", "Bergen, Norway"),
        CellOutcome(3, "country", "Norway", 0.41, alternatives=(("Sweden", 0.39),)),
        CellOutcome(4, "country", "Sweden", 0.52),
        CellOutcome(5, "country", reason="any value would be a long shot"),
        CellOutcome(6, "country", "Sweden", 0.6),
    ]
    return Run(table, outcomes)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a run's report. The test fails on any script error, policy violation or request."""
    page = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r.url))

    def open_report(run, size=None):
        if size:
            page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(run.report(tmp_path).as_uri())
        return Reviewer(page, tmp_path)

    yield open_report
    page.close()
    assert not faults
