"""Read the pages behind search results, and keep the parts that match the query."""

import logging
import socket
import textwrap
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from email.message import Message
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx
from bs4 import UnicodeDammit
from protego import Protego

from prpmi import Passage, PrpmiError
from prpmi.shared.http import Reply, Service
from prpmi.shared.markup import read_html
from prpmi.values.text import words

MAX_PAGE_BYTES = 2 << 20
MAX_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)
NAT64 = ip_network("64:ff9b::/96")
GLOBAL_UNICAST = ip_network("2000::/3")
AGENT = "prpmi"
FORBID_ALL = "User-agent: *\nDisallow: /"
NO_RULES_STATUSES = (400, 404, 410)
PAGES = 3
SECONDS = 15.0
PASSAGES_A_PAGE = 2
PASSAGE_CHARACTERS = 1_000
HTML_TYPES = ("text/html", "application/xhtml+xml")


def is_public(address: IPv4Address | IPv6Address) -> bool:
    """Whether an address is on the open internet, as is any IPv4 address wrapped inside it."""
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast
    if address in NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if wrapped := address.ipv4_mapped or address.sixtofour:
        return is_public(wrapped)
    return address.is_global and address in GLOBAL_UNICAST


def public_address(host: str) -> str:
    """The IP address of a host, all of whose addresses must be public."""
    try:
        found = [str(e[4][0]) for e in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError) as error:
        raise PrpmiError(f"{host} could not be looked up: {error}.") from None
    if not all(is_public(ip_address(address)) for address in found):
        raise PrpmiError(f"{host} has a private address.")
    return found[0]


@dataclass(frozen=True)
class Fetcher:
    """Gets pages from public addresses only."""

    locate: Callable[[str], str] = public_address

    def get(
        self, url: str, deadline: float, admit: Callable[[httpx.URL, float], None] | None = None
    ) -> Reply:
        """Follow `url` and its redirects. `admit` sees each address first, and may raise."""
        try:
            target = httpx.URL(url)
            for _ in range(MAX_REDIRECTS + 1):
                if target.scheme not in ("http", "https") or not target.host or target.userinfo:
                    raise PrpmiError(f"{target} is no web page.")
                if admit:
                    admit(target, deadline)
                reply = self._get_once(target, deadline - time.monotonic())
                if reply.status not in REDIRECTS:
                    return reply
                target = target.join(reply.headers.get("location", ""))
        except (httpx.InvalidURL, UnicodeError) as error:
            raise PrpmiError(f"{url} leads to no valid address: {error}.") from None
        raise PrpmiError(f"{url} redirects more than {MAX_REDIRECTS} times.")

    def _get_once(self, url: httpx.URL, seconds: float) -> Reply:
        if seconds <= 0:
            raise PrpmiError(f"No time is left for {url}.")
        host = url.raw_host.decode()
        # Connect to the address that was checked: a second look-up might give another. Sites
        # share addresses, so a connection that was verified for one name must not be reused.
        pinned = url.copy_with(host=self.locate(host))
        headers = {"Host": url.netloc.decode(), "Connection": "close"}
        site = Service(host, check=lambda _: None, seconds=seconds, max_bytes=MAX_PAGE_BYTES)
        return site.send("GET", str(pinned), headers=headers, extensions={"sni_hostname": host})


@dataclass
class _Site:
    lock: threading.Lock = field(default_factory=threading.Lock)
    rules: Protego | None = None
    next_turn: float = 0.0


class Robots:
    """Each site's rules, fetched once."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._sites: dict[str, _Site] = {}

    def admit(self, url: httpx.URL, deadline: float) -> None:
        """Refuse a page that its site forbids, and wait out the site's Crawl-delay."""
        address = str(url.join("/robots.txt"))
        site = self._sites.setdefault(address, _Site())
        with site.lock:
            if site.rules is None:
                site.rules = Protego.parse(self._rules(address, deadline))
            if not site.rules.can_fetch(str(url), AGENT):
                raise PrpmiError(f"{address} does not allow {url}.")
            turn = max(site.next_turn, time.monotonic())
            if turn >= deadline:
                raise PrpmiError(f"{address} asks for a longer delay than {url} can wait.")
            site.next_turn = turn + (site.rules.crawl_delay(AGENT) or 0)
        time.sleep(max(0, turn - time.monotonic()))

    def _rules(self, address: str, deadline: float) -> str:
        """A site without the file allows everything, and one whose file is unreadable nothing."""
        try:
            reply = self._fetcher.get(address, deadline)
        except PrpmiError:
            return FORBID_ALL
        if reply.status == 200:
            return reply.body.decode("utf-8-sig", errors="replace")
        return "" if reply.status in NO_RULES_STATUSES else FORBID_ALL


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
                reply = self._fetcher.get(url, deadline, self._robots.admit)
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
