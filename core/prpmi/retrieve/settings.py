"""What is asked of retrievers."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from prpmi.shared.options import Options


class RetrievalSettings(Options):
    """What is asked of retrievers."""

    columns: tuple[str, ...] = ()
    """The columns that make up a query, personal or not. No others reach an outside service."""
    max_queries: NonNegativeInt = 2_000
    """The most queries that a run puts to each outside service, cached ones included."""
    concurrency: PositiveInt = 16
    """The most queries in flight at once, where the service allows as many."""
    cache_days: NonNegativeFloat = 30
    """How long an outside service's replies are reused. With 0, none is read or stored."""
