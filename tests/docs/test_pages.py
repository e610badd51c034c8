"""The manual's links lead somewhere, and the README's demo is what a run gives."""

import re
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    targets = (child.attrGet("href") or child.attrGet("src") for child in inline)
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    found = tokens(page)
    titles = (found[at + 1].content for at, one in enumerate(found) if one.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert pages <= set(links(ROOT / "README.md"))


def test_the_readme_shows_real_fills(cli):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    table, lake = ROOT / "examples/orders.csv", ROOT / "examples/lake"
    printed = cli("run", table, "--preset=fast", "--lake", lake, "-o", "out.csv").output
    assert re.search(r"Filled \d+ of \d+ gaps\.", printed)[0] in readme
    cells = pd.read_csv("out.cells.csv", dtype=str, keep_default_na=False)
    cells = cells.set_index(["row", "column"])
    shown = re.findall(r"^\| (\d+) \| (\w+) \| ?(.*?) \| ?([\d.]*) \|", readme, re.MULTILINE)
    assert shown
    for row, column, value, confidence in shown:
        real = cells.loc[row, column]
        assert real["value"] == value
        assert float(real["confidence"] or 0) == pytest.approx(float(confidence or 0), abs=0.05)
