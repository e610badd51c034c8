"""Sentence embeddings that the kernels of all columns share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prpmi.plugins.runtime import Runtime
from prpmi.shared.arrays import Floats, Texts
from prpmi.shared.encoder import SentenceEncoder

_MOST_CHARACTERS = 400


@dataclass(frozen=True)
class Embedder:
    """A frozen sentence encoder that embeds each training text once."""

    name: str
    runtime: Runtime

    def embed(self, texts: Texts, quick: bool) -> Floats:
        """A unit vector for each text. `quick` is for training texts."""
        cut = [text[:_MOST_CHARACTERS] for text in texts]
        if not quick:
            return self._encoder.encode(cut)
        if new := [text for text in dict.fromkeys(cut) if text not in self._seen]:
            self._seen.update(zip(new, self._encoder.encode(new, quick=True), strict=True))
        return np.array([self._seen[text] for text in cut])

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.name, self.runtime.device)

    @cached_property
    def _seen(self) -> dict[str, Floats]:
        return {}
