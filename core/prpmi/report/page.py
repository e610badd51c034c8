"""Render a run as HTML: the review page, and a result in a notebook."""

import base64
import hashlib
import re
from collections.abc import Iterable
from dataclasses import astuple
from functools import cache
from heapq import nsmallest
from importlib.resources import files
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from prpmi.io.cells import HARMLESS, OPENS_FORMULA
from prpmi.io.streams import output
from prpmi.pipeline.decisions import FORMAT, VERSION, row_ids, shortened
from prpmi.pipeline.summary import (
    CellOutcome,
    ColumnSummary,
    Summary,
    describe_accuracy,
    describe_importances,
)
from prpmi.report.review import Review, curves, least_confident_first
from prpmi.types import Basis

_LINK = re.compile(r"https?://\S+")
SHOWN_GAPS = 10
SCRIPTS = (
    *("dom.js", "data.js", "charts.js", "decisions.js", "groups.js", "file.js", "values.js"),
    *("filters.js", "list.js", "detail.js", "keys.js", "actions.js", "app.js"),
)
"""They are joined in this order, and share one scope."""
MAP_BANDS = 48
"""The map of a column's gaps cuts the table into this many bands of rows."""


def _render(template: str, **values: object) -> str:
    """Fill in a template. Every value is escaped, so that cell text stays text."""
    return _environment().get_template(template).render(values)


def _asset(name: str) -> str:
    return files("prpmi.report").joinpath("assets", name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("prpmi.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"accuracy": describe_accuracy, "importances": describe_importances}
    environment.filters |= {"count": "{:,}".format, "percent": "{:.0%}".format}
    return environment


def result_html(summary: Summary, outcomes: Iterable[CellOutcome]) -> str:
    """Each gappy column and the least confident fills, as HTML without script or style."""
    least_confident = nsmallest(SHOWN_GAPS, outcomes, key=least_confident_first)
    return _render("notebook.html", summary=summary, doubtful=least_confident, shortened=shortened)


def write_report(path: Path, table_name: str, summary: Summary, review: Review) -> None:
    """Write the report on a run, whole or not at all."""
    outcomes, rows = review.listed()
    gappy, (groups, order) = summary.gappy(), review.offered(summary)
    positions = {name: position for position, name in enumerate(review.columns)}
    table = {"name": table_name, "columns": review.columns, "digest": review.fingerprint.digest()}
    data = {
        "heading": {"format": FORMAT, "version": VERSION, "table": table},
        "gaps": [_gap(outcome, positions[outcome.column]) for outcome in outcomes],
        "order": order,
        "groups": list(map(astuple, groups)),
        "clues": {
            name: {key: getattr(clue, key) for key in ("column", "without_digits", "agreement")}
            for name, clue in review.clues.items()
        },
        "rows": rows,
        "ids": dict(zip(sorted(rows), row_ids(rows[row] for row in sorted(rows)), strict=True)),
        "near": {positions[column.name]: column.near for column in gappy},
        "kinds": {positions[column.name]: column.kind.value for column in gappy},
        "formulas": [f"^(?:{OPENS_FORMULA.pattern})", f"^(?:{HARMLESS.pattern})$"],
        "pooled": curves(gappy),
        "curves": {positions[column.name]: curves([column]) for column in gappy},
    }
    script, style = "\n".join(map(_asset, SCRIPTS)), _asset("report.css")
    page = _render(
        "report.html",
        table_name=table_name,
        summary=summary,
        row_count=review.fingerprint.rows,
        filled=sum(column.filled for column in gappy),
        left_open=sum(column.left_open.total() for column in gappy),
        listed=len(outcomes),
        positions=positions,
        maps={column.name: _gap_map(column, review) for column in gappy},
        data=data,
        script=script,
        style=style,
        script_hash=_policy_hash(script),
        style_hash=_policy_hash(style),
    )
    with output(path) as sink:
        # Bytes, since a translated line end would no longer match the hashes.
        sink.write(page.encode(errors="xmlcharrefreplace"))


def _gap(outcome: CellOutcome, column: int) -> list[object]:
    """An outcome in the order that `readGap` in data.js expects."""
    confidence = None if outcome.confidence is None else round(float(outcome.confidence), 4)
    others = [(value, round(float(prob), 3)) for value, prob in outcome.alternatives]
    link = outcome.source if _LINK.fullmatch(outcome.source) else ""
    why = [outcome.value and outcome.explanation, link, outcome.reason]
    estimate = [outcome.basis == Basis.ESTIMATED, outcome.range]
    return [int(outcome.row), column, outcome.value, confidence, others, *why, *estimate]


def _gap_map(column: ColumnSummary, review: Review) -> list[tuple[float, float]]:
    """The filled and the open gaps in each band of rows, as shares of the fullest band."""
    rows = max(review.fingerprint.rows, 1)
    bands = min(MAP_BANDS, rows)
    filled, left_open = (
        np.histogram(review.positions[column.name, state], bands, (0.5, rows + 0.5))[0]
        for state in (True, False)
    )
    shares = np.column_stack([filled, left_open]) / max((filled + left_open).max(), 1)
    return shares.round(3).tolist()


def _policy_hash(source: str) -> str:
    """What lets one inline script or style, and no other, past the content security policy."""
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
