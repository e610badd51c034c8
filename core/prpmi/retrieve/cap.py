"""Share an outside service's capped queries between known rows and gaps."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from prpmi.retrieve.requests import Key

TEACHING_QUERIES = 300


@dataclass
class Cap:
    """The distinct queries of one run. Cached ones count, so that a rerun asks the same."""

    limit: int
    admitted: set[Key] = field(default_factory=set)

    def reserve(self, known: Mapping[str, Iterator[Key]]) -> dict[str, list[Key]]:
        """Admit the first known rows of each column in turn, until the reserve is used up.

        The rows come in random order, so those admitted are a random sample.
        """
        limit = min(self.limit, len(self.admitted) + min(TEACHING_QUERIES, self.limit // 3))
        reserved: dict[str, list[Key]] = {column: [] for column in known}
        waiting = dict(known)
        while waiting:
            for column, keys in list(waiting.items()):
                key = next(keys, None)
                if key is not None and self._admit(key, limit):
                    reserved[column].append(key)
                else:
                    del waiting[column]
        return reserved

    def spend(self, gaps: Iterable[Key]) -> list[Key | None]:
        """Admit gaps while the cap lasts. Each one that it spares becomes None."""
        return [key if self._admit(key, self.limit) else None for key in gaps]

    def _admit(self, key: Key, limit: int) -> bool:
        if key and len(self.admitted) < limit:
            self.admitted.add(key)
        return not key or key in self.admitted
