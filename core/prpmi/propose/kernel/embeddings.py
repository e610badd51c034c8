"""Sentence embeddings that the kernels of all columns share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prpmi.plugins.runtime import Runtime
from prpmi.shared.arrays import Floats, Texts
from prpmi.shared.encoder import SentenceEncoder

MOST_CHARACTERS = 400
_MOST_KEPT = 60_000


@dataclass(frozen=True)
class Embedder:
    """A frozen sentence encoder that remembers recent texts, since several methods ask."""

    name: str
    runtime: Runtime

    def embed(self, texts: Texts, quick: bool) -> Floats:
        """A unit vector for each text. `quick` is for training texts."""
        cut = [text[:MOST_CHARACTERS] for text in texts]
        seen = self._seen[quick]
        if len(seen) > _MOST_KEPT:
            seen = self._seen[quick] = {}
        if new := [text for text in dict.fromkeys(cut) if text not in seen]:
            seen.update(zip(new, self._encoder.encode(new, quick=quick), strict=True))
        return np.array([seen[text] for text in cut])

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.name, self.runtime.device)

    @cached_property
    def _seen(self) -> dict[bool, dict[str, Floats]]:
        return {False: {}, True: {}}

    def __reduce__(self) -> tuple[type["Embedder"], tuple[str, Runtime]]:
        return Embedder, (self.name, self.runtime)
