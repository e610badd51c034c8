"""Tell how a run went: at a glance or, on request, in full."""

import math
from dataclasses import replace

from prpmi.cli.terminal import say, show_table
from prpmi.pipeline.decisions import shortened
from prpmi.pipeline.summary import (
    SUMMARY_HEADER,
    VERBS,
    ColumnSummary,
    Summary,
    describe_accuracy,
    describe_importances,
    percent,
    summary_lines,
    summary_rows,
    typical_error,
)
from prpmi.profile.groups import in_words
from prpmi.types import Basis

_HEADER = ("Column", "Filled", "Left open", "How", "How sure")
_NAMED_ORIGINS = 2


def show_summary(summary: Summary, details: bool) -> None:
    """Print a line for each column with gaps, and the notes."""
    if not (gappy := summary.gappy()):
        say(*summary_lines(summary))
        return
    filled = sum(column.filled for column in gappy)
    gaps = filled + sum(column.left_open.total() for column in gappy)
    say(f"Filled {filled:,} of {gaps:,} gap{'s' * (gaps > 1)}.")
    show_table(_HEADER, [_row(column) for column in gappy])
    if details:
        say("")
        show_table(SUMMARY_HEADER, summary_rows(summary))
        say("", *_least_sure(gappy), *summary_lines(summary))
        return
    # What the sources found is a detail where they helped, and else the reason why they did not.
    if any(name not in summary.columns for column in gappy for name in column.importances):
        summary = replace(summary, notes=[n for n in summary.notes if n not in summary.findings])
    say("", *summary_lines(summary), "For scores, joins and examples, add --details.")


def _row(column: ColumnSummary) -> tuple[str, ...]:
    counts = column.name, f"{column.filled:,}", f"{column.left_open.total():,}"
    return (*counts, _how(column), _how_sure(column)) if column.filled else (*counts, "", "")


def _how(column: ColumnSummary) -> str:
    """The kinds of fill, the commonest first, and what they rest on."""
    phrases, few = [], len(column.quoted_from) <= _NAMED_ORIGINS
    for basis, count in column.bases.most_common():
        verb, preposition = VERBS[basis]
        if basis == Basis.QUOTED:
            source = in_words(sorted(column.quoted_from)) if few else "several sources"
        elif basis == Basis.CORRECTED:
            source = "review"
        else:
            source = describe_importances(column) if len(column.bases) == 1 else ""
        phrase = f"{verb} {preposition} {source}" if source else verb
        phrases.append(f"{count:,} {phrase}" if len(column.bases) > 1 else phrase)
    return "; ".join(phrases)


def _how_sure(column: ColumnSummary) -> str:
    """The fills' mean confidence or, for estimates, how far they may be off."""
    if (column.test and column.test.drift) or not (column.scores or column.is_dictated):
        return describe_accuracy(column)
    if math.isnan(column.expected):
        return "unmeasured"
    if 2 * column.bases[Basis.ESTIMATED] > column.filled and not column.near:
        if column.filled == 1 and column.least_sure and column.least_sure.range:
            return f"likely {column.least_sure.range}"
        if error := typical_error(column):
            return f"typically off by {error}"
    return f"{percent(min(column.expected / column.filled, 1))} {column.near}".rstrip()


def _least_sure(columns: list[ColumnSummary]) -> list[str]:
    lines = ["The least sure fill of each column:"]
    for one in filter(None, (column.least_sure for column in columns)):
        sure = "" if one.range or one.confidence is None else f" ({percent(one.confidence)})"
        told = shortened(" ".join(one.explanation.split()))
        lines.append(f"  Row {one.row}, {one.column}: {shortened(one.value)}{sure}. {told}")
    return lines if lines[1:] else []
