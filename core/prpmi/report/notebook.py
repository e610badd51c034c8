"""Show a result in a notebook."""

from collections.abc import Iterable
from heapq import nsmallest

from prpmi.pipeline.records import CellOutcome, Summary
from prpmi.report.review import by_doubt, shortened
from prpmi.report.templates import render

SHOWN_GAPS = 10


def result_html(summary: Summary, outcomes: Iterable[CellOutcome]) -> str:
    """Each gappy column and the most doubtful fills, as HTML with no script or style sheet."""
    doubtful = nsmallest(SHOWN_GAPS, outcomes, key=by_doubt)
    return render("notebook.html", summary=summary, doubtful=doubtful, shortened=shortened)
