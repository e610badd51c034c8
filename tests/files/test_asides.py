import json
from pathlib import Path

import numpy as np
import pytest

from prpmi.io.layout import find_layout

FIRMS = [f"{a} {b} Ltd" for a in ("Oak", "Elm", "Ash", "Fir") for b in ("Rail", "Tea", "Gas")]
HEADER = ["firm", "town", "staff", "sales"]


def firms():
    rng = np.random.default_rng(0)
    towns = rng.choice(["Ely", "Rye", "Ayr"], len(FIRMS))
    return [
        [firm, town, str(rng.integers(5, 90)), f"{rng.uniform(9, 99):.2f}"]
        for firm, town in zip(FIRMS, towns, strict=True)
    ]


def sums(rows, label=""):
    staff, sales = (sum(float(row[field]) for row in rows) for field in (2, 3))
    return [label, "", f"{staff:.0f}", f"{sales:.2f}"]


def data(rows):
    layout = find_layout(rows.copy, "t.csv")
    return [row for position, row in enumerate(rows) if layout.is_data(position, row)]


def lone(text):
    return [text, "", "", ""]


@pytest.mark.parametrize(
    ("place", "lines"),
    [
        (12, [lone("Source: a survey")]),
        (12, [["Note: estimated", " not audited", "", ""], lone("* provisional")]),
        (12, [lone("All figures are rounded to two decimals.")]),
        (6, [lone("Part 2")]),
        (6, [[], lone("NORTH")]),
        (0, [sums(firms(), "Total")]),
        (0, [sums(firms(), "All firms")]),
        (0, [sums(firms())]),
        (12, [sums(firms())]),
        (6, [sums(firms()[:6], "Subtotal")]),
        (6, [sums(firms()[:6])]),
        (12, [[], ["owner", "born", "share", "since"], ["Ada", "1950", "0.5", "1999"]]),
        (12, [[], ["Owners"], ["owner", "home"], ["Ada", "Oslo"], ["Bo", "Rome"]]),
    ],
)
def test_lines_that_are_not_data_are_set_aside(place, lines):
    rows = firms()
    assert data([HEADER, *rows[:place], *lines, *rows[place:]]) == rows


@pytest.mark.parametrize("place", [0, 6, 12])
@pytest.mark.parametrize("row", [lone("Yew Oil Ltd"), lone("Acme"), ["", "", "7", "12.50"]])
def test_a_nearly_empty_row_is_data(place, row):
    rows = [*firms()[:place], row, *firms()[place:]]
    assert data([HEADER, *rows]) == rows


def test_rows_after_a_blank_line_go_on():
    assert data([HEADER, *firms()[:6], [], *firms()[6:]]) == firms()


def test_gaps_at_random_make_no_aside():
    for seed in range(40):
        hidden = np.random.default_rng(seed).random((len(FIRMS), 4)) < 0.35
        rows = [row for row in np.where(hidden, "", firms()).tolist() if any(row)]
        assert data([HEADER, *rows]) == rows


def test_a_first_row_like_the_others_is_data():
    assert data(firms()) == firms()
    names = [[firm, firm.split()[1] + "s Hall"] for firm in FIRMS[:3]]
    assert "file.header=0" in find_layout(names.copy, "t.csv").notes[0]


def test_decisions_that_counted_an_aside_as_a_row_still_apply(cli):
    from prpmi.pipeline.decisions import Fingerprint

    rows = [sums(firms(), "Total"), *firms()]
    rows[3][1] = ""
    Path("t.csv").write_text("".join(",".join(row) + "\n" for row in [HEADER, *rows]))
    fingerprint = Fingerprint(HEADER)
    fingerprint.add(dict(zip(HEADER, zip(*rows, strict=True), strict=True)))
    decisions = {
        "format": "prpmi-decisions",
        "version": 1,
        "table": {"name": "t.csv", "columns": HEADER, "digest": fingerprint.digest()},
        "decisions": [{"row": 4, "column": "town", "decision": "corrected", "value": "Bath"}],
    }
    Path("d.json").write_text(json.dumps(decisions))
    cli("apply", "t.csv", "d.json")
    assert f"{FIRMS[2]},Bath," in Path("t.reviewed.csv").read_text()
