"""Where an index's vectors come from, and where FAISS keeps them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from prpmi.shared.arrays import Floats
from prpmi.shared.encoder import SentenceEncoder
from prpmi.shared.errors import PrpmiError
from prpmi_index.isolation import new_vector_index
from prpmi_index.queries import unit_vectors
from prpmi_index.records import Passage
from prpmi_index.store import Entry
from prpmi_index.vectors import VectorIndex

_shared_encoder = lru_cache(maxsize=2)(SentenceEncoder)


@dataclass(frozen=True)
class Embedding:
    """The encoder and the devices of one index. Nothing loads until it is used."""

    encoder_name: str
    encoder_device: str
    faiss_device: str
    isolated: bool

    def queries(self, texts: Sequence[str]) -> Floats:
        """Vectors that do not depend on the batch."""
        return _shared_encoder(self.encoder_name, self.encoder_device).encode(texts)

    def passages(self, passages: Sequence[Passage]) -> Floats:
        """Vectors made in bulk."""
        encoder = _shared_encoder(self.encoder_name, self.encoder_device)
        return encoder.encode([passage.titled_text for passage in passages], quick=True)

    def entries(self, entries: Sequence[Entry]) -> Floats:
        """A vector for each passage of `entries`: the one supplied, or else the encoder's."""
        bare = [passage for entry in entries if entry.vector is None for passage in entry.passages]
        encoded = iter(self.passages(bare) if bare else ())
        return unit_vectors(
            [entry.vector or next(encoded) for entry in entries for _ in entry.passages]
        )

    def new_index(self) -> VectorIndex:
        """A FAISS index, yet to be started or restored."""
        return new_vector_index(isolated=self.isolated)

    def require_faiss(self) -> None:
        """Fail before any long work if FAISS or its device is missing."""
        _ = self.gpu

    @cached_property
    def gpu(self) -> int | None:
        """The number of the GPU for FAISS, or None for the CPU."""
        named = re.fullmatch(r"auto|cpu|mps|cuda(?::(\d+))?", self.faiss_device)
        if not named:
            raise PrpmiError(
                f"There is no device {self.faiss_device!r}. Choose auto, cpu, mps, cuda or cuda:N."
            )
        probe = self.new_index()
        try:
            count, number = probe.gpu_count(), int(named[1] or 0)
        finally:
            probe.close()
        if self.faiss_device in ("cpu", "mps") or (self.faiss_device == "auto" and not count):
            return None
        if number < count:
            return number
        raise PrpmiError(
            f"The device {self.faiss_device!r} is not available: FAISS sees {count} GPUs. It needs "
            "an NVIDIA GPU and 'prpmi[gpu]' in place of 'prpmi[cpu]'. Otherwise use --device cpu."
        )
