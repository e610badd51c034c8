"""Read the pages behind search results, and keep the parts that match the query."""

import logging
import textwrap
import threading
import time
from collections.abc import Sequence
from email.message import Message
from functools import partial

from bs4 import UnicodeDammit

from prpmi import Passage, PrpmiError
from prpmi.shared.http import Reply
from prpmi.shared.markup import read_html
from prpmi.shared.text import words
from prpmi_plugins.web.guard import Fetcher
from prpmi_plugins.web.robots import Robots

PAGES = 3
SECONDS = 15.0
PASSAGES_A_PAGE = 2
PASSAGE_CHARACTERS = 1_000
HTML_TYPES = ("text/html", "application/xhtml+xml")


class PageReader:
    """Adds page text to search results. A page that cannot be read leaves just its snippet."""

    def __init__(self, fetcher: Fetcher | None = None, seconds: float = SECONDS) -> None:
        self._fetcher = fetcher or Fetcher()
        self._robots = Robots(self._fetcher)
        self._seconds = seconds

    def add_pages(self, results: Sequence[Passage], query: str) -> list[Passage]:
        """The results, followed by passages of the first ones' pages."""
        urls = list(dict.fromkeys(found.source for found in results if "://" in found.source))
        deadline = time.monotonic() + self._seconds
        read: dict[str, list[Passage]] = {}

        def visit(url: str) -> None:
            try:
                reply = self._fetcher.get(
                    url, deadline, partial(self._robots.admit, deadline=deadline)
                )
                read[url] = _passages(reply, url, query)
            except PrpmiError as error:
                logging.getLogger(__name__).info("Page not read: %s", error)

        # Threads that can be left behind, as no timeout covers a look-up or trickling headers.
        visits = [threading.Thread(target=visit, args=[url], daemon=True) for url in urls[:PAGES]]
        for thread in visits:
            thread.start()
        for thread in visits:
            thread.join(max(0, deadline - time.monotonic()))
        return [*results, *(passage for url in urls for passage in read.get(url, ()))]


def _passages(reply: Reply, url: str, query: str) -> list[Passage]:
    """The parts of a page that share the most words with the query, earlier ones first."""
    header = Message()
    header["Content-Type"] = reply.headers.get("content-type", "")
    if reply.status != 200 or header.get_content_type() not in HTML_TYPES:
        raise PrpmiError(f"{url} gave HTTP {reply.status} and {header.get_content_type()}.")
    declared = list(filter(None, [header.get_content_charset()]))
    page = read_html(UnicodeDammit(reply.body, declared, is_html=True).unicode_markup or "")
    sought = set(words(query))
    parts = [
        (len(sought.intersection(words(f"{heading} {part}"))), part)
        for heading, text in page.sections
        for part in textwrap.wrap(text, PASSAGE_CHARACTERS, break_on_hyphens=False)
    ]
    best = sorted(parts, key=lambda scored: -scored[0])[:PASSAGES_A_PAGE]
    return [Passage(part, url, page.title) for shared, part in best if shared]
