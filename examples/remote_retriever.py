"""A retriever for an HTTP service. The core discloses, caps, caches and retries its queries.

prpmi-cli run TABLE --plugin ./remote_retriever.py --set wiki.endpoint=http://localhost:9000/find
"""

import httpx

from prpmi import Options, Passage, Plugin, Retriever, hookimpl


class WikiSettings(Options):
    endpoint: str
    """The address of the wiki's search."""


class Wiki(Retriever):
    remote = True
    query_only = True

    def __init__(self, settings):
        self.address = settings.endpoint
        self.client = httpx.Client()

    def retrieve(self, request):
        reply = self.client.get(self.address, params={"q": request.query}).raise_for_status()
        return [Passage(hit["text"], hit["url"], hit["title"]) for hit in reply.json()]


@hookimpl
def prpmi_retrievers():
    yield Plugin("wiki", Wiki, WikiSettings, "Searches our wiki.")
