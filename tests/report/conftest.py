import numpy as np
import pytest

from prpmi import Kind
from prpmi.choose.records import Grades
from prpmi.pipeline.records import CellOutcome, ColumnSummary, Summary
from prpmi.report.page import write_report
from prpmi.report.review import Review


class Run:
    """A table with the outcomes of its gaps, as the pipeline hands them to the report."""

    def __init__(self, table, outcomes, name="towns.csv", **limits):
        self.cells = {name: np.array(cells, dtype=object) for name, cells in table.items()}
        self.outcomes, self.name = outcomes, name
        confidences = np.linspace(0.05, 1, 200)
        grades = Grades(confidences, np.random.default_rng(0).random(200) < confidences)
        read = [name for name in table if name != "ignored"]
        columns = {name: ColumnSummary(name, Kind.CATEGORY, grades) for name in read}
        self.summary = Summary(columns, ["'N/A' was treated as a gap in country."])
        self.summary.count(outcomes)
        self.review = Review(read, **limits)
        for start, cells in zip(range(0, 10**6, 2000), self.chunks(2000), strict=False):
            self.review.add(cells, [o for o in outcomes if start < o.row <= start + 2000])

    def chunks(self, size):
        for start in range(0, len(next(iter(self.cells.values()))), size):
            yield {name: cells[start : start + size] for name, cells in self.cells.items()}

    def report(self, folder):
        write_report(folder / "report.html", self.name, self.summary, self.review)
        return folder / "report.html"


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
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r.url))

    def open_report(run):
        page.goto(run.report(tmp_path).as_uri())
        return page

    yield open_report
    page.close()
    assert not faults
