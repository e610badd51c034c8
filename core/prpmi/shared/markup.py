"""Read the text of HTML as a person sees it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from bs4 import BeautifulSoup, UnusualUsageWarning
from bs4.element import NavigableString, PageElement, Tag

UNSEEN = frozenset({"title", "nav", "noscript", "script", "style", "svg", "template"})
HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
BLOCKS = HEADINGS | {
    "address", "article", "aside", "blockquote", "br", "caption", "details", "div", "dl",
    "figcaption", "footer", "form", "header", "hr", "li", "main", "option", "p", "pre", "section",
    "summary", "table", "tr",
}  # fmt: skip
CELLS = frozenset({"td", "th", "dd"})
_LINE_BREAK = None


@dataclass(frozen=True)
class Page:
    """The visible text of a page."""

    title: str
    sections: list[tuple[str, str]]
    """Each heading with the text under it, a block to a line. The first heading may be empty."""
    levels: list[int]
    """The level of each section's heading: 1 for `h1`, and 0 before the first heading."""


def html_text(markup: str | bytes) -> str:
    """The visible text of a page or a fragment, a block to a line."""
    return "\n".join(filter(None, (part for pair in read_html(markup).sections for part in pair)))


def read_html(markup: str | bytes) -> Page:
    """Split a page at its headings, leaving out scripts, styles and navigation."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnusualUsageWarning)  # a snippet may look like a URL
        soup = BeautifulSoup(markup, "lxml")
    parts: list[tuple[str, list[str | None]]] = [("", [])]
    levels = [0]
    for piece in _pieces(soup):
        if isinstance(piece, Tag):
            parts.append((_one_line(piece.get_text()), []))
            levels.append(int(piece.name[1]))
        else:
            parts[-1][1].append(piece)
    sections = [(heading, _lines(pieces)) for heading, pieces in parts]
    title = _one_line(soup.title.get_text()) if soup.title else ""
    kept = [number for number, section in enumerate(sections) if any(section)]
    return Page(title, [sections[number] for number in kept], [levels[number] for number in kept])


def _pieces(soup: BeautifulSoup) -> Iterator[Tag | str | None]:
    """Yield headings, texts and line breaks in order, without recursion as pages nest deeply."""
    pending: list[PageElement | None] = [soup]
    while pending:
        node = pending.pop()
        if node is _LINE_BREAK:
            yield _LINE_BREAK
        elif type(node) is NavigableString:  # its subclasses are comments and declarations
            yield str(node)
        elif not isinstance(node, Tag) or node.name in UNSEEN or node.has_attr("hidden"):
            continue
        elif node.name in HEADINGS:
            yield node
        else:
            if node.name in BLOCKS:
                yield _LINE_BREAK
                pending.append(_LINE_BREAK)
            elif node.name == "dt":  # a term shares its line with its description
                yield _LINE_BREAK
            elif node.name in CELLS:
                yield " | "
            pending.extend(reversed(node.contents))


def _lines(pieces: list[str | None]) -> str:
    runs = groupby(pieces, key=lambda piece: piece is _LINE_BREAK)
    lines = (_one_line("".join(filter(None, run))).strip("| ") for _, run in runs)
    return "\n".join(filter(None, lines))


def _one_line(text: str) -> str:
    return " ".join(text.split())
