"""The `searxng` retriever, for a SearXNG instance."""

import os
from collections.abc import Iterator

from prpmi import Passage, PrpmiError
from prpmi.shared.http import Reply, Service, check_status
from prpmi.shared.options import validated
from prpmi.shared.retries import TryAgain
from prpmi_plugins.web.search import Endpoint, Search, SearchSettings, facts, result

VARIABLE = "SEARXNG_URL"


class SearxngSettings(SearchSettings):
    endpoint: Endpoint = ""
    """The instance's address. The default is the environment variable SEARXNG_URL."""
    language: str = ""
    """The language to search in, such as de."""


class Searxng(Search):
    """Searches through SearXNG, which passes each query on to other engines."""

    settings: SearxngSettings

    def __init__(self, settings: SearxngSettings) -> None:
        endpoint = settings.endpoint or os.environ.get(VARIABLE, "")
        if not validated(SearxngSettings, {"endpoint": endpoint}, "searxng").endpoint:
            raise PrpmiError(
                "The searxng plugin needs the address of an instance. Add "
                f"--set searxng.endpoint=http://localhost:8080, or set {VARIABLE}. "
                "To run your own, see https://docs.searxng.org/admin/installation.html."
            )
        address = endpoint.rstrip("/").removesuffix("/search") + "/search"
        super().__init__(settings, address, settings.read_pages)
        self.service = Service("SearXNG", check=_check)
        self._spared = {frozenset[str]()}
        """Sets of engines without which the instance has still found something."""

    def search(self, query: str) -> Iterator[Passage]:
        language = {"language": self.settings.language} if self.settings.language else {}
        params = {"q": query, "format": "json", **language}
        data = self.service.send("GET", self.address, params=params).json()
        down = frozenset(engine[0] for engine in data.get("unresponsive_engines") or [])
        if data["results"] or data.get("infoboxes"):
            self._spared = self._spared | {down}  # a new set, as other threads read the old
        elif not any(down <= spared for spared in self._spared):
            raise TryAgain(
                f"SearXNG found nothing, as its engines failed: {data['unresponsive_engines']}. "
                "If they are blocking it, wait and add --set retrieval.concurrency=1."
            )
        for item in data["results"][: self.settings.results]:
            yield result(item.get("title"), item.get("content"), item.get("url") or "SearXNG")
        for box in data.get("infoboxes", [])[:1]:
            pairs = ((item.get("label"), item.get("value")) for item in box.get("attributes") or [])
            text = f"{box.get('content') or ''} {facts(pairs)}"
            yield result(box.get("infobox"), text, box.get("id") or "SearXNG")


def _check(reply: Reply) -> None:
    if reply.status == 403:
        raise reply.error("To allow JSON, add json to search.formats in its settings.yml.")
    if reply.status == 429:
        raise reply.try_again(
            "Its limiter allows programs 4 queries an hour. "
            "Use an instance of your own, with server.limiter set to false."
        )
    check_status(reply)
