"""Answer queries from the passages and search indexes in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError
from prpmi_index.keywords import KeywordIndex
from prpmi_index.locks import SharedLock
from prpmi_index.passages import Passage
from prpmi_index.queries import FUSION_DEPTH, Batch, fuse
from prpmi_index.records import MAX_K, Hit
from prpmi_index.vectors import DEAD, VectorIndex

Scores = dict[int, float]


@dataclass
class Searcher:
    """What a search reads. Whoever changes it holds `lock` for writing."""

    passages: dict[int, Passage]
    keywords: KeywordIndex
    vectors: VectorIndex | None = None
    """None while the collection has no vectors."""
    lock: SharedLock = field(default_factory=SharedLock)

    def search(self, batch: Batch) -> list[list[Hit]]:
        """The best passages for each query."""
        with self.lock.reading():
            if batch.texts is None and batch.vectors is not None and not batch.without:
                neighbours = self._nearest(batch.vectors, batch.k, batch.effort)
                return [self._hits(found) for found in neighbours]
            return [self._best(scores, batch.k) for scores in self._scores(batch)]

    def check_width(self, vectors: Floats) -> None:
        """Refuse vectors of another length than the collection's."""
        if self.vectors is not None and vectors.shape[1] != (width := self.vectors.width()):
            raise PrpmiError(
                f"This collection holds vectors of length {width}, not {vectors.shape[1]}. "
                "Supply vectors from the encoder that made its others."
            )

    def _scores(self, batch: Batch) -> Iterable[Scores]:
        depth = MAX_K if batch.without else max(batch.k, FUSION_DEPTH)
        bm25 = (
            self._allowed(self.keywords.search(text, depth).items(), batch)
            for text in batch.texts or ()
        )
        if batch.vectors is None:
            return bm25
        neighbours = self._nearest(batch.vectors, depth, batch.effort)
        cosines = (self._allowed(found, batch) for found in neighbours)
        return cosines if batch.texts is None else map(fuse, bm25, cosines)

    def _allowed(self, found: Iterable[tuple[int, float]], batch: Batch) -> Scores:
        return {
            key: score
            for key, score in found
            if key != DEAD and self.passages[key].file not in batch.without
        }

    def _nearest(self, queries: Floats, k: int, effort: int) -> list[Iterable[tuple[int, float]]]:
        if self.vectors is None:
            return [() for _ in queries]
        self.check_width(queries)
        keys, cosines = self.vectors.search(queries, k, effort)
        return list(map(zip, keys.tolist(), cosines.tolist()))

    def _best(self, scores: Mapping[int, float], k: int) -> list[Hit]:
        """Ties go by content, so that the order of writing does not matter."""
        ranked = sorted(scores.items(), key=lambda item: (-item[1], self.passages[item[0]]))
        return self._hits(ranked[:k])

    def _hits(self, found: Iterable[tuple[int, float]]) -> list[Hit]:
        passages = self.passages
        return [Hit(*passages[key][:4], score) for key, score in found if key != DEAD]
