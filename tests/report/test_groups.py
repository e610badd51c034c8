"""Which gaps share a decision, and which are offered first."""

import json

import lxml.html
import numpy as np
import pytest

from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.clues import find_clues
from prpmi.profile.schema import infer_schema
from prpmi.settings import Settings

SHOPS = np.array(["Aldi", "Lidl", "Shell", "Esso", "Uber", "Bolt", "Amazon", "Zara"])
KINDS = np.array(["Food", "Food", "Fuel", "Fuel", "Taxi", "Taxi", "Books", "Clothes"])


def clue_of(**table):
    cells = {name: np.array(list(map(str, texts)), dtype=object) for name, texts in table.items()}
    schema = infer_schema(cells, Settings())
    return find_clues(schema.parse(cells)[0], schema.columns, ["kind"]).get("kind")


@pytest.mark.parametrize("seed", range(5))
def test_a_clue_determines_its_column_beyond_chance(seed):
    rng = np.random.default_rng(seed)
    shop, card = rng.integers(8, size=200), rng.choice(["Visa", "Amex", "Cash"], 200)
    kind = np.where((shop == 6) & (rng.random(200) < 0.5), "Toys", KINDS[shop])
    clue = clue_of(card=card, shop=SHOPS[shop], kind=kind)
    assert (clue.column, clue.exceptions) == ("shop", {"amazon"})
    lines = [f"{name} *{rng.integers(10**5)}X" for name in SHOPS[shop]]
    assert clue_of(card=card, line=lines, kind=kind).without_digits
    assert not clue_of(card=card, shop=SHOPS[shop], kind=rng.permutation(kind))
    assert not clue_of(shop=SHOPS[shop], kind=np.where(rng.random(200) < 0.05, "yes", "no"))


def test_with_no_known_cell_the_most_specific_label_is_the_clue():
    table = {"card": ["Visa", "Amex"] * 20, "shop": [*SHOPS] * 5, "kind": [""] * 40}
    clue = clue_of(**table)
    assert (clue.column, clue.agreement, clue.is_likely) == ("shop", None, True)
    notes = [f"{a} and {b} things" for a in KINDS[::2] for b in [*SHOPS, "Ikea", "Spar"]]
    assert not clue_of(**table, note=notes).is_likely


def test_new_payees_are_offered_before_sure_fills(cli, spending):
    spending[:70].to_csv("t.csv", index=False)
    cli("run", "t.csv", "--preset=fast", "--report=r.html")
    page = json.loads(lxml.html.parse("r.html").getroot().get_element_by_id("data").text)
    groups = {at: (text, len(gaps)) for text, _, _, gaps in page["groups"] for at in gaps}
    assert [groups[at] for at in page["order"][:2]] == [("Uber", 10), ("Tesla", 10)]


def test_unlike_rows_are_offered_for_labelling(make_run):
    titles = [f"{thing} {n}" for thing in ("red oak table", "steel pan", "mug") for n in range(9)]
    outcomes = [CellOutcome(row, "kind") for row in range(1, 28)]
    run = make_run({"title": titles, "kind": [""] * 27}, outcomes)
    run.summary.columns["kind"].empty = True
    assert [position // 9 for position in run.review.offered(run.summary)[1][:3]] == [0, 1, 2]
