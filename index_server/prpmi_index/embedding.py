"""Where an index's vectors come from, and where FAISS keeps them."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache

from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError
from prpmi.shared.models import SentenceEncoder
from prpmi_index.interface import unit_vectors
from prpmi_index.isolation import new_vector_index
from prpmi_index.records import Passage
from prpmi_index.store import Entry
from prpmi_index.vectors import VectorIndex

_shared_encoder = lru_cache(maxsize=2)(SentenceEncoder)


@dataclass(frozen=True)
class Embedding:
    """The encoder and the devices of one index. The encoder loads when it is first used."""

    encoder_name: str
    encoder_device: str
    gpu: int | None
    """The number of the GPU for FAISS, or None for the CPU."""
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
