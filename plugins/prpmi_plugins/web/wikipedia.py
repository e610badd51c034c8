"""The `wikipedia` retriever, which reads the introductions of the articles that match."""

import logging
from collections.abc import Iterator
from importlib.metadata import version
from typing import Annotated
from urllib.parse import quote, urljoin

from pydantic import Field

from prpmi import Options, Passage
from prpmi.shared.http import Reply, Service, check_status
from prpmi_plugins.web.search import Endpoint, Results, Search, result, with_path

MAX_LAG_SECONDS = 5
EXTRACT_CHARACTERS = 1_200
TRANSIENT_ERRORS = (
    "maxlag",
    "ratelimited",
    "cirrussearch-too-busy-error",
    "cirrussearch-backend-error",
)
IDENTIFY = "Add --set wikipedia.contact=ADDRESS with your own e-mail address or web page."


class WikipediaSettings(Options):
    contact: Annotated[str, Field(pattern=r"^[ -~]*$")] = ""
    """Your e-mail address or web page. It raises the limit from 10 queries a minute to 200."""
    language: Annotated[str, Field(pattern=r"^[a-z][a-z-]{1,15}$")] = "en"
    """Which Wikipedia to search."""
    results: Results = 3
    """How many articles to keep of each query."""
    endpoint: Endpoint = ""
    """Replaces the address of api.php, as for another MediaWiki site."""


class Wikipedia(Search):
    """Searches Wikipedia, one query at a time as Wikimedia asks."""

    concurrency = 1
    settings: WikipediaSettings

    def __init__(self, settings: WikipediaSettings) -> None:
        usual = f"https://{settings.language}.wikipedia.org/w/api.php"
        super().__init__(settings, with_path(settings.endpoint, usual))
        contact = f" ({settings.contact})" if settings.contact else ""
        agent = {"User-Agent": f"prpmi/{version('prpmi')}{contact}"}
        self.service = Service("Wikipedia", headers=agent, check=self._check)
        if not settings.contact:
            logging.getLogger(__name__).warning(
                "Wikipedia answers 10 queries a minute, or 200 if it knows who asks. %s", IDENTIFY
            )

    def search(self, query: str) -> Iterator[Passage]:
        params = {
            "action": "query",
            "format": "json",
            "formatversion": 2,
            "maxlag": MAX_LAG_SECONDS,
            "generator": "search",
            "gsrsearch": query,
            "gsrlimit": self.settings.results,
            "prop": "extracts",
            "exintro": 1,
            "explaintext": 1,
            "exlimit": self.settings.results,
            "exchars": EXTRACT_CHARACTERS,
        }
        data = self.service.send("GET", self.address, params=params).json()
        for page in sorted(data.get("query", {}).get("pages", []), key=lambda page: page["index"]):
            path = "/wiki/" + quote(page["title"].replace(" ", "_"), safe="(),:'!")
            yield result(page["title"], page.get("extract"), urljoin(self.address, path))

    def _check(self, reply: Reply) -> None:
        advice = "" if self.settings.contact else IDENTIFY
        if reply.status == 403:
            raise reply.error(advice)
        if reply.status == 429:
            raise reply.try_again(advice)
        check_status(reply)
        # The API reports its own errors with HTTP 200.
        if error := reply.json().get("error"):
            if error["code"] in TRANSIENT_ERRORS:
                raise reply.try_again(wait=MAX_LAG_SECONDS)
            raise reply.refusal()
