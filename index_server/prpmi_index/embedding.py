"""Where an index's vectors come from, and where FAISS keeps them."""

import re
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError
from prpmi.shared.models import SentenceEncoder, encoder_revision
from prpmi_index.database import Database, Encoder
from prpmi_index.interface import unit_vectors
from prpmi_index.isolation import new_vector_index
from prpmi_index.records import Passage
from prpmi_index.store import Entry, Store
from prpmi_index.vectors import VectorIndex

_shared_encoder = lru_cache(maxsize=2)(SentenceEncoder)


@dataclass(frozen=True)
class Embedding:
    """The encoder and the devices of one index. The encoder loads when it is first used."""

    database: Database
    encoder: Encoder
    encoder_device: str
    gpu: int | None
    """The number of the GPU for FAISS, or None for the CPU."""
    isolated: bool
    _waiting: deque[tuple[str, list[Floats]]] = field(default_factory=deque)
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def queries(self, texts: Sequence[str]) -> Floats:
        """Vectors that do not depend on the batch.

        Single queries that arrive together share one, which costs each a third of its own pass.
        """
        if len(texts) > 1:
            return self._model.encode([self.encoder.query_prefix + text for text in texts])
        own = self.encoder.query_prefix + texts[0], list[Floats]()
        self._waiting.append(own)
        with self._turn:
            if not own[1]:  # and if this fails, each of the others tries for itself
                jobs = [own, *(self._waiting.popleft() for _ in range(len(self._waiting)))]
                vectors = self._model.encode([text for text, _ in jobs])
                for (_, found), vector in zip(jobs, vectors, strict=True):
                    found[:] = [vector]
        return np.array(own[1])

    def passages(self, passages: Sequence[Passage]) -> Floats:
        """Vectors made in bulk."""
        texts = [self.encoder.passage_prefix + passage.titled_text for passage in passages]
        return self._model.encode(texts, quick=True)

    def entries(self, entries: Sequence[Entry], store: Store) -> Floats:
        """A vector for each passage: the one supplied, or that of the same text, or a new one."""
        pairs = [(entry.vector, passage) for entry in entries for passage in entry.passages]
        known: list[Any] = [own or store.vector_like(passage) for own, passage in pairs]
        bare = [passage for (_, passage), row in zip(pairs, known, strict=True) if row is None]
        encoded = iter(self.passages(bare) if bare else ())
        return unit_vectors([next(encoded) if row is None else row for row in known])

    @cached_property
    def _model(self) -> SentenceEncoder:
        name, revision, *_ = self.encoder
        if not (revision or self.database.read_only):
            revision = encoder_revision(name) or ""
            with self.database.transaction():
                self.database.record(revision=revision)
        return _shared_encoder(name, self.encoder_device, revision or None)

    def new_index(self) -> VectorIndex:
        """A FAISS index, yet to be started or restored."""
        return new_vector_index(isolated=self.isolated)


def faiss_gpu(device: str, *, isolated: bool) -> int | None:
    """The number of the GPU for FAISS, or None for the CPU. Fails if either is missing."""
    named = re.fullmatch(r"auto|cpu|mps|cuda(?::(\d+))?", device)
    if not named:
        raise PrpmiError(f"There is no device {device!r}. Choose auto, cpu, mps, cuda or cuda:N.")
    with closing(new_vector_index(isolated=isolated)) as probe:
        count, number = probe.gpu_count(), int(named[1] or 0)
    if device in ("cpu", "mps") or (device == "auto" and not count):
        return None
    if number < count:
        return number
    raise PrpmiError(
        f"The device {device!r} is not available: FAISS sees {count} GPUs. It needs an NVIDIA GPU "
        "and 'prpmi[gpu]' in place of 'prpmi[cpu]'. Otherwise use --device cpu."
    )
