"""Honour what each site's robots.txt asks."""

import threading
import time
from dataclasses import dataclass, field

import httpx
from protego import Protego

from prpmi import PrpmiError
from prpmi_plugins.web.guard import Fetcher

AGENT = "prpmi"
FORBID_ALL = "User-agent: *\nDisallow: /"
NO_RULES_STATUSES = (400, 404, 410)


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
