"""Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from prpmi_index.index import Index


class Metrics(Collector):
    """One server's counters, and its collections' sizes at the time of each scrape."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self.registry = CollectorRegistry()
        self.queries = Counter("prpmi_index_queries", "Queries answered.", registry=self.registry)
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
