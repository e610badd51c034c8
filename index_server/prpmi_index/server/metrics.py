"""Prometheus metrics."""

import time
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prpmi_index.index import Index

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics(Collector):
    """One server's counters, and its collections' sizes at the time of each scrape."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self.registry = CollectorRegistry()
        self.queries = Counter("prpmi_index_queries", "Queries answered.", registry=self.registry)
        requests = Histogram(
            "prpmi_index_request_seconds",
            "Time taken to answer a request.",
            ["route", "status"],
            buckets=SECONDS,
            registry=self.registry,
        )
        self.requests = cache(requests.labels)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The number of documents and of passages in each collection."""
        summaries = self._index.collections()
        for unit in ("documents", "passages"):
            name = f"prpmi_index_{unit}"
            gauge = GaugeMetricFamily(name, f"Stored {unit}.", labels=["collection"])
            for summary in summaries:
                gauge.add_metric([summary.name], getattr(summary, unit))
            yield gauge


class Timing:
    """Middleware that records each request under its route's name, never under its own path."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            route = getattr(scope.get("route"), "name", "other")
            self._metrics.requests(route, status).observe(time.perf_counter() - start)
