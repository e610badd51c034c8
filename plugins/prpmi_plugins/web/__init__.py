"""Retrievers that search the web: `google`, `searxng` and `wikipedia`."""

from collections.abc import Iterable

from prpmi import Plugin, Retriever, hookimpl
from prpmi_plugins.web.google import GoogleSettings, open_provider
from prpmi_plugins.web.searxng import Searxng, SearxngSettings
from prpmi_plugins.web.wikipedia import Wikipedia, WikipediaSettings


@hookimpl
def prpmi_retrievers() -> Iterable[Plugin[Retriever]]:
    summary = "Google's results. Needs a provider's key."
    yield Plugin("google", open_provider, GoogleSettings, summary)
    yield Plugin("searxng", Searxng, SearxngSettings, "Your SearXNG instance. Needs no key.")
    yield Plugin("wikipedia", Wikipedia, WikipediaSettings, "Wikipedia's articles. Needs no key.")
