"""Turn texts into unit vectors with a sentence-transformers model."""

import copy
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from prpmi.shared.arrays import Floats
from prpmi.shared.devices import has_fast_bfloat16, torch_device
from prpmi.shared.models import load_pretrained
from prpmi.shared.progress import track

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CPU_BATCH = 32
GPU_BATCH = 256


class SentenceEncoder:
    """A sentence encoder that loads on first use. Threads may share one."""

    def __init__(self, name: str = DEFAULT_ENCODER, device: str = "auto") -> None:
        self.name = name
        self.device = device
        self._lock = threading.Lock()  # fast tokenizers are not thread-safe

    def encode(self, texts: Sequence[str], *, quick: bool = False) -> Floats:
        """Return one float32 unit vector for each text, as (texts, width).

        `quick` suits bulk work: it uses bfloat16 where the hardware has it, so a vector may vary
        with its batch in the third decimal place.
        """
        # Like lengths save padding, and with the longest first each batch reuses freed memory.
        distinct = sorted(set(texts), key=lambda text: (-len(text), text))
        with self._lock:
            model = self._quick_model if quick else self._model
        size = CPU_BATCH if model.device.type == "cpu" else GPU_BATCH
        vectors = np.empty((len(distinct), model.get_embedding_dimension()), np.float32)
        for start in track(range(0, len(distinct), size), "Embedding"):
            with self._lock:
                vectors[start : start + size] = model.encode(
                    distinct[start : start + size], batch_size=size, show_progress_bar=False
                )
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        position = {text: number for number, text in enumerate(distinct)}
        return vectors[[position[text] for text in texts]]

    @cached_property
    def _model(self) -> Any:
        return load_pretrained(_load, self.name, device=torch_device(self.device)).float()

    @cached_property
    def _quick_model(self) -> Any:
        if has_fast_bfloat16(str(self._model.device)):
            return copy.deepcopy(self._model).bfloat16()
        return self._model


def _load(name: str, local_files_only: bool = False, **options: Any) -> Any:
    """A model that was cached as a plain encoder lacks its pooling, which would be guessed."""
    from huggingface_hub import try_to_load_from_cache
    from sentence_transformers import SentenceTransformer

    by_name = local_files_only and not Path(name).is_dir()
    if by_name and try_to_load_from_cache(name, "modules.json") is None:
        raise OSError("its modules are not cached.")
    return SentenceTransformer(name, local_files_only=local_files_only, **options)
