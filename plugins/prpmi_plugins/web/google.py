"""The `google` retriever, which reaches Google's results through a provider."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Literal

from prpmi import Passage, PrpmiError, Request
from prpmi.shared.http import Reply, Service, check_status
from prpmi.shared.keys import key_from_environment
from prpmi_plugins.web.search import Endpoint, Search, SearchSettings, facts, result, with_path

CUSTOM_SEARCH_VARIABLES = ("GOOGLE_API_KEY", "GOOGLE_CSE_ID", "GOOGLE_CSE_KEY", "GOOGLE_CX")
GOOGLE_KEY_PREFIX = "AIza"
CLOSED = "Google closed its Custom Search JSON API on 2027-01-01, and keys for it no longer work. "
KEYLESS = "These need no key: --plugin wikipedia, and --plugin searxng with your own instance."


class GoogleSettings(SearchSettings):
    country: str = ""
    """For serper and serpapi: the country to search from, such as de."""
    language: str = ""
    """For serper and serpapi: the language to search in, such as de."""
    client_id: str = ""
    """For web_search_service: the client id of your partner agreement."""
    ip_address: str = ""
    """For web_search_service: the IP address of the user on whose behalf it searches."""
    provider: Literal["auto", "serper", "serpapi", "web_search_service"] = "auto"
    """Who answers. With auto, it is the first of these whose key is in the environment."""
    endpoint: Endpoint = ""
    """Replaces the provider's address."""


class Provider(Search):
    """One way to reach Google's results."""

    name: ClassVar[str]
    variable: ClassVar[str]
    """The environment variable that holds its key."""
    key_header: ClassVar[str | None]
    usual_address: ClassVar[str]
    how_to_join: ClassVar[str]
    settings: GoogleSettings

    def __init__(self, settings: GoogleSettings, key: str) -> None:
        address = with_path(settings.endpoint, self.usual_address)
        super().__init__(settings, address, settings.read_pages)
        self._key = key
        headers = {self.key_header: key} if self.key_header else {}
        self.service = Service(self.name, headers=headers, key=key, check=self.check)

    def retrieve(self, request: Request) -> list[Passage]:
        if not self._key:  # not asked for sooner, since a dry run needs none
            old = [name for name in CUSTOM_SEARCH_VARIABLES if os.environ.get(name)]
            cause = f"{old[0]} is set, but {CLOSED}" if old else ""
            raise _needs_key(cause, _choices(self.settings))
        return super().retrieve(request)

    def check(self, reply: Reply) -> None:
        """Raise the error that a bad reply stands for."""
        if reply.status in (401, 403):
            raise reply.error(f"It refuses the key in {self.variable}. Check that key.")
        check_status(reply)

    def _no_credit(self, reply: Reply) -> PrpmiError:
        return reply.error(f"The credit of the key in {self.variable} is spent. Top it up.")

    def _locale(self) -> dict[str, str]:
        locale = {"gl": self.settings.country, "hl": self.settings.language}
        return {name: value for name, value in locale.items() if value}

    def _organic(self, results: list[Mapping[str, Any]] | None) -> Iterator[Passage]:
        for item in (results or [])[: self.settings.results]:
            yield result(item.get("title"), item.get("snippet"), item.get("link"))


class Serper(Provider):
    name = "Serper"
    variable = "SERPER_API_KEY"
    key_header = "X-API-KEY"
    usual_address = "https://google.serper.dev/search"
    how_to_join = "sign up at https://serper.dev, where the first 2,500 queries are free"

    def search(self, query: str) -> Iterator[Passage]:
        body = {"q": query, "num": self.settings.results, **self._locale()}
        data = self.service.send("POST", self.address, json=body).json()
        yield from self._organic(data.get("organic"))
        if panel := data.get("knowledgeGraph"):
            attributes = facts((panel.get("attributes") or {}).items())
            text = f"{panel.get('description') or ''} {attributes}"
            yield result(panel.get("title"), text, panel.get("descriptionLink") or "Google's panel")

    def check(self, reply: Reply) -> None:
        if reply.status == 400 and b"not enough credits" in reply.body.lower():
            raise self._no_credit(reply)
        if reply.status == 400:  # it is reported to throttle in this way too
            raise reply.try_again()
        super().check(reply)


class SerpApi(Provider):
    name = "SerpApi"
    variable = "SERPAPI_API_KEY"
    key_header = None
    usual_address = "https://serpapi.com/search.json"
    how_to_join = "sign up at https://serpapi.com, where 250 queries a month are free"

    def search(self, query: str) -> Iterator[Passage]:
        params = {"engine": "google", "q": query, "api_key": self._key, **self._locale()}
        reply = self.service.send("GET", self.address, params=params)
        data = reply.json()
        # A search without results has an error too, beside the status Success.
        if "error" in data and data.get("search_metadata", {}).get("status") != "Success":
            raise reply.try_again()
        if box := data.get("answer_box"):
            text = " ".join(str(box[part]) for part in ("answer", "snippet") if box.get(part))
            yield result(box.get("title"), text, box.get("link") or "Google's answer box")
        yield from self._organic(data.get("organic_results"))
        if panel := data.get("knowledge_graph"):
            text = facts(
                (name.replace("_", " "), value)
                for name, value in panel.items()
                if name not in ("title", "kgmid") and not str(value).startswith(("http", "data:"))
            )
            yield result(panel.get("title"), text, panel.get("website") or "Google's panel")

    def check(self, reply: Reply) -> None:
        if reply.status == 429 and b"run out of searches" in reply.body.lower():
            raise self._no_credit(reply)
        if reply.status == 429:
            raise reply.try_again("The plan's hourly limit is reached: run again later.")
        super().check(reply)


class WebSearchService(Provider):
    """Google's own successor to Custom Search, for its partners."""

    name = "Google's Web Search Service"
    variable = "GOOGLE_WEB_SEARCH_API_KEY"
    key_header = "X-Goog-Api-Key"
    usual_address = "https://websearchservice.googleapis.com/v1:search"
    how_to_join = "needs a partner agreement, see https://developers.google.com/web-search-service"

    def __init__(self, settings: GoogleSettings, key: str) -> None:
        if not (settings.client_id and settings.ip_address):
            raise PrpmiError(
                f"{self.name} needs the client id of your partner agreement and the user's IP "
                "address. Add --set google.client_id=ID --set google.ip_address=ADDRESS."
            )
        if settings.country or settings.language:
            raise PrpmiError(f"{self.name} takes no google.country or google.language. Drop them.")
        super().__init__(settings, key)

    def search(self, query: str) -> Iterator[Passage]:
        from prpmi.shared.markup import html_text

        params = {
            "searchQuery.query": query,
            "clientContext.clientId": self.settings.client_id,
            "userContext.ipAddress": self.settings.ip_address,
            "pageSize": self.settings.results,
        }
        data = self.service.send("GET", self.address, params=params).json()
        for item in data.get("searchResults", [])[: self.settings.results]:
            url = item.get("displayUrl") or ""
            url = f"https://{url}" if url and "://" not in url else url
            yield result(item.get("title"), html_text(item.get("snippet") or ""), url)

    def check(self, reply: Reply) -> None:
        said = reply.body.lower()
        if reply.status in (401, 403) or (reply.status == 400 and b"api key" in said):
            raise reply.error(
                f"It refuses the key in {self.variable}, which needs a partner agreement. "
                "A key for the Custom Search JSON API will not do: that closed on 2027-01-01."
            )
        if reply.status == 429 and b"per day" in said:
            raise reply.error("The day's quota is spent. Run again tomorrow.")
        check_status(reply)


PROVIDERS: dict[str, type[Provider]] = {
    "serper": Serper,
    "serpapi": SerpApi,
    "web_search_service": WebSearchService,
}


def open_provider(settings: GoogleSettings) -> Provider:
    """The provider that the settings name, or else the first whose key is set."""
    if "customsearch" in settings.endpoint:
        raise _needs_key(CLOSED, PROVIDERS.values())
    kinds = _choices(settings)
    for kind in kinds:
        key = key_from_environment(kind.variable)
        if key.startswith(GOOGLE_KEY_PREFIX) and kind is not WebSearchService:
            cause = f"{kind.variable} holds a key of Google's, not of {kind.name}'s. "
            raise _needs_key(cause + CLOSED, kinds)
        if key:
            return kind(settings, key)
    logging.getLogger(__name__).warning(
        "%s is not set. Only a dry run can do without.", kinds[0].variable
    )
    return kinds[0](settings, "")


def _choices(settings: GoogleSettings) -> list[type[Provider]]:
    return [kind for name, kind in PROVIDERS.items() if settings.provider in ("auto", name)]


def _needs_key(cause: str, kinds: Iterable[type[Provider]]) -> PrpmiError:
    ways = [f"  {kind.variable}: {kind.how_to_join}" for kind in kinds]
    lines = [f"{cause}The google plugin needs a key in an environment variable:", *ways, KEYLESS]
    return PrpmiError("\n".join(lines))
