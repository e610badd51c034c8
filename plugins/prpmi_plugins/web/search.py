"""What the search services have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from prpmi import KnownCells, Options, Passage, PrpmiError, Request, Retriever
from prpmi.shared.http import Service

# Quotes, wildcards and groups; symbols that lead a word (-not, !engine, :language); site:x.
_OPERATOR = re.compile(r"""["“”*?~|\\()]|(?<!\S)[-+!:<>@#]+|(?<=[^\W\d]):(?=\S)""")
_KEYWORD = re.compile(r"(?<!\S)(AND|OR|NOT)(?!\S)")


def plain(query: str) -> str:
    """`query` without search operators, so that a cell's text is searched for as text."""
    while (bare := _OPERATOR.sub(" ", query)) != query:
        query = bare
    return " ".join(_KEYWORD.sub(lambda match: match[0].lower(), query).split())


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
        raise ValueError("expected an address that starts with http:// or https://")
    return url


Endpoint = Annotated[str, AfterValidator(_web_address)]
Results = Annotated[int, Field(ge=1, le=10)]


def with_path(endpoint: str, usual: str) -> str:
    """`endpoint`, with the path of the `usual` address if it has none. Empty means `usual`."""
    parts = urlsplit(endpoint or usual)
    return parts._replace(path=parts.path.rstrip("/") or urlsplit(usual).path).geturl()


class SearchSettings(Options):
    """Settings of a service that returns snippets of other sites' pages."""

    results: Results = 5
    """How many results to keep of each query."""
    read_pages: bool = False
    """Also fetch the first three results' pages, and read the parts that match the query."""


class Search(Retriever, ABC):
    """A search service. The core caps, caches, retries and parallelises the calls."""

    cross_fit = False
    remote = True
    query_only = True
    service: Service

    def __init__(self, settings: Options, address: str, read_pages: bool = False) -> None:
        self.settings = settings
        self.address = address
        self._reader = None
        if read_pages:
            from prpmi_plugins.web.pages import PageReader

            self._reader = PageReader()

    @abstractmethod
    def search(self, query: str) -> Iterable[Passage]:
        """Send one query, and give its results in order."""

    def fit(self, known: KnownCells) -> None:
        """Refuse a run in which no result could be used, before any is paid for."""
        if known.targets and not any(any(known.text[name]) for name in known.targets):
            raise PrpmiError(
                f"Reading search results is learned from known cells, and {known.targets[0]!r} "
                "has none. Fill in a few of them by hand first, or leave the web search out."
            )

    def retrieve(self, request: Request) -> list[Passage]:
        query = plain(request.query)
        try:
            found = [passage for passage in self.search(query) if passage.text] if query else []
        except (AttributeError, KeyError, TypeError):
            raise PrpmiError(
                f"{self.service.name} sent JSON that is not a search reply. Check the address."
            ) from None
        return self._reader.add_pages(found, query) if self._reader else found

    def cache_key(self) -> str:
        """Neither the key nor who asks changes the results."""
        who = {"client_id", "contact", "endpoint", "ip_address", "provider"}
        return f"{self.service.name} {self.address} {self.settings.model_dump_json(exclude=who)}"


def result(title: Any, text: Any, url: Any) -> Passage:
    """A result as a passage. Any part may be null, and a title alone may hold the value."""
    title, text = (" ".join(str(part or "").split()) for part in (title, text))
    return Passage(text or title, str(url or ""), title)


def facts(pairs: Iterable[tuple[str, Any]]) -> str:
    """A panel's facts as sentences, such as "Director: Ang Lee."."""
    return " ".join(
        f"{name}: {value.rstrip('.')}." for name, value in pairs if value and isinstance(value, str)
    )
