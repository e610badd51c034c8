import numpy as np
import pytest

from prpmi import Kind
from prpmi.pipeline.summary import CellOutcome, ColumnSummary
from prpmi.report.page import result_html
from prpmi.report.review import curves
from prpmi.stacking.choices import CVScores


def graded(confidences, right, filled):
    scores = CVScores(np.array(confidences), np.array(right, dtype=bool))
    return ColumnSummary("x", Kind.CATEGORY, scores, filled=filled)


def test_curves_match_a_count_by_hand():
    drawn = curves([graded([0.95, 0.95, 0.55, 0.25], [1, 1, 0, 1], filled=9)])
    assert drawn["coverage"] == [[0.5, 1, 0.95], [0.75, 0.6667, 0.55], [1, 0.75, 0.25]]
    assert drawn["calibration"] == [[0.25, 1, 0.25], [0.55, 0, 0.25], [0.95, 1, 0.5]]


def test_a_column_weighs_as_much_as_its_fills():
    drawn = curves([graded([0.9] * 50, [1] * 50, filled=1), graded([0.2], [0], filled=3)])
    assert drawn["coverage"][-1][1] == pytest.approx(0.25)


def test_an_ignored_column_stays_out_of_the_page(towns, tmp_path):
    page = towns.report(tmp_path).read_text()
    assert "Bergen" in page
    assert "top secret" not in page


def test_past_the_limit_the_most_doubtful_fills_stay(make_run, tmp_path):
    outcomes = [CellOutcome(row, "a", "v", 1 / row) for row in range(1, 5001)]
    run = make_run({"a": [""] * 5000}, outcomes, max_gaps=3)
    listed, rows = run.review.listed()
    assert [outcome.row for outcome in listed] == list(rows) == [5000, 4999, 4998]
    assert "3 of 5,000 gaps" in run.report(tmp_path).read_text()


def test_the_notebook_shows_doubtful_fills_as_text(towns):
    html = result_html(towns.summary, [*towns.outcomes, CellOutcome(1, "town", "<b>", 0.1)])
    assert "<b>" not in html
    assert html.index("&lt;b&gt;") < html.index("41%") < html.index("97%") < html.index("long shot")
