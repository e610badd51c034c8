"""The `google` retriever, which reaches Google's results through a provider."""

import os
from collections.abc import Iterable
from typing import Literal

from prpmi import Passage, PrpmiError
from prpmi.shared.keys import key_from_environment
from prpmi_plugins.web.providers import PROVIDERS, Provider, ProviderSettings
from prpmi_plugins.web.search import Endpoint, Search, with_path

CUSTOM_SEARCH_VARIABLES = ("GOOGLE_API_KEY", "GOOGLE_CSE_ID", "GOOGLE_CSE_KEY", "GOOGLE_CX")
GOOGLE_KEY_PREFIX = "AIza"
CLOSED = "Google closed its Custom Search JSON API on 2027-01-01, and keys for it no longer work. "
KEYLESS = "These need no key: --plugin wikipedia, and --plugin searxng with your own instance."


class GoogleSettings(ProviderSettings):
    """Settings of `google`."""

    provider: Literal["auto", "serper", "serpapi", "web_search_service"] = "auto"
    """Who answers. With auto, it is the first of these whose key is in the environment."""
    endpoint: Endpoint = ""
    """Replaces the provider's address."""


class Google(Search):
    """Searches Google."""

    def __init__(self, settings: GoogleSettings) -> None:
        if "customsearch" in settings.endpoint:
            raise _needs_key(CLOSED, PROVIDERS.values())
        kind, key = _choose(settings.provider)
        address = with_path(settings.endpoint, kind.usual_address)
        super().__init__(settings, address, settings.read_pages)
        self._provider = kind(address, key, settings)
        self.service = self._provider.service

    def search(self, query: str) -> Iterable[Passage]:
        return self._provider.search(query)


def _choose(name: str) -> tuple[type[Provider], str]:
    """The provider and its key."""
    kinds = list(PROVIDERS.values()) if name == "auto" else [PROVIDERS[name]]
    for kind in kinds:
        key = key_from_environment(kind.variable)
        if key.startswith(GOOGLE_KEY_PREFIX) and kind is not PROVIDERS["web_search_service"]:
            cause = f"{kind.variable} holds a key of Google's, not of {kind.name}'s. "
            raise _needs_key(cause + CLOSED, kinds)
        if key:
            return kind, key
    old = [variable for variable in CUSTOM_SEARCH_VARIABLES if os.environ.get(variable)]
    raise _needs_key(f"{old[0]} is set, but {CLOSED}" if old else "", kinds)


def _needs_key(cause: str, kinds: Iterable[type[Provider]]) -> PrpmiError:
    ways = [f"  {kind.variable}: {kind.how_to_join}" for kind in kinds]
    lines = [f"{cause}The google plugin needs a key in an environment variable:", *ways, KEYLESS]
    return PrpmiError("\n".join(lines))
