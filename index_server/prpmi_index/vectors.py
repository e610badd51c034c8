"""Nearest-neighbour search with FAISS. The kind of index follows the size and the device."""

import io
import math
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np

from prpmi.shared.arrays import Floats, Ints
from prpmi.shared.errors import PrpmiError

CPU_EXACT_LIMIT = 20_000
GPU_EXACT_LIMIT = 1_000_000
GRAPH = "HNSW32,SQfp16"
"""Walking the graph waits on memory, so half-size vectors make it faster."""
GRAPH_BUILD_EFFORT = 100
MAX_DEAD_SHARE = 0.25
GPU_MAX_K = 2048
"""The most neighbours, and the most lists, that FAISS searches on a GPU."""
GPU_MAX_DEAD = 1024
"""A GPU cannot filter, so it fetches this many more at most. With `k` that fits GPU_MAX_K."""
DEAD = -1

_gpu_lock = threading.Lock()  # the GPU's indexes share resources that serve one thread at a time


def layout_for(size: int, gpu: int | None) -> str:
    """The FAISS factory string for this many vectors."""
    if size <= (CPU_EXACT_LIMIT if gpu is None else GPU_EXACT_LIMIT):
        return "Flat"
    if gpu is None:
        return GRAPH
    # A power of two near 4√N, so that it changes only when the size has grown fourfold.
    return f"IVF{2 ** math.ceil(math.log2(4 * math.sqrt(size)))},Flat"


def needs_training(size: int, gpu: int | None) -> bool:
    """Whether the index for this many vectors learns its lists from a sample."""
    return layout_for(size, gpu).startswith("IVF")


class VectorIndex:
    """Unit vectors by key. Searches may run together, but a change must run alone.

    Neither HNSW nor a GPU index can remove a vector, so a removed one stays as a tombstone until
    `is_outgrown` asks for a rebuild.
    """

    def __init__(self) -> None:
        self._faiss = _import_faiss()
        self._index: Any = None
        self._layout = ""
        self._gpu: int | None = None
        self._guard: AbstractContextManager[Any] = nullcontext()
        self._set_keys(np.empty(0, np.int64))

    def gpu_count(self) -> int:
        """How many GPUs this build of FAISS can use."""
        return self._faiss.get_num_gpus()

    def start(self, size: int, sample: Floats, gpu: int | None) -> None:
        """Begin an empty index that suits `size` vectors like those of `sample`."""
        layout = layout_for(size, gpu)
        index = self._faiss.index_factory(sample.shape[1], layout, self._faiss.METRIC_INNER_PRODUCT)
        if layout == GRAPH:
            index.hnsw.efConstruction = GRAPH_BUILD_EFFORT
        self._place(index, layout, gpu)
        with self._guard:
            self._index.train(sample)

    def restore(self, snapshot: bytes, gpu: int | None) -> bool:
        """Begin from a snapshot, unless it is of a kind that this device does not use."""
        with np.load(io.BytesIO(snapshot)) as saved:
            layout, keys = str(saved["layout"]), saved["keys"]
            if layout != "Flat" and (layout == GRAPH) != (gpu is None):
                return False
            try:
                index = self._faiss.deserialize_index(saved["index"])
            except RuntimeError:  # a newer FAISS wrote it
                return False
        self._place(index, layout, gpu)
        self._set_keys(keys)
        return True

    def snapshot(self) -> bytes:
        """The index with its keys."""
        with self._guard:
            index = self._index if self._gpu is None else self._faiss.index_gpu_to_cpu(self._index)
        buffer = io.BytesIO()
        data = self._faiss.serialize_index(index)
        np.savez(buffer, layout=self._layout, keys=self._keys[:-1], index=data)
        return buffer.getvalue()

    def width(self) -> int:
        """The length of a vector."""
        return self._index.d

    def keys(self) -> list[int]:
        """The key at each position, in the order of adding. A tombstone's is `DEAD`."""
        return self._keys[:-1].tolist()

    def add(self, keys: Sequence[int], vectors: Floats) -> None:
        with self._guard:
            self._index.add(vectors)
        self._set_keys(np.concatenate([self._keys[:-1], keys]))

    def remove(self, keys: Sequence[int]) -> None:
        """Turn vectors into tombstones."""
        if keys:
            self._set_keys(np.where(np.isin(self._keys, keys), DEAD, self._keys)[:-1])

    def is_outgrown(self) -> bool:
        """Whether its size or its tombstones call for a new index."""
        size = len(self._keys) - 1
        most_dead = min(MAX_DEAD_SHARE * size, math.inf if self._gpu is None else GPU_MAX_DEAD)
        return self._dead > most_dead or self._layout != layout_for(size, self._gpu)

    def search(self, queries: Floats, k: int, effort: int) -> tuple[Ints, Floats]:
        """The positions and cosines of each query's neighbours, best first, padded with `DEAD`."""
        if self._gpu is not None:
            return self._search_gpu(queries, k, effort)
        options = self._options.get(effort := max(effort, k)) or self._new_options(effort)
        scores, positions = self._index.search(queries, k, params=options)
        return positions, scores

    def close(self) -> None:
        with self._guard:
            self._index = None

    def _new_options(self, effort: int) -> Any:
        if self._layout == GRAPH:
            options = self._faiss.SearchParametersHNSW(efSearch=effort)
        else:
            options = self._faiss.SearchParameters()
        if self._dead:
            options.sel = self._selector
        return self._options.setdefault(effort, options)

    def _search_gpu(self, queries: Floats, k: int, effort: int) -> tuple[Ints, Floats]:
        with self._guard:
            if self._layout != "Flat":
                self._index.nprobe = min(effort, self._index.nlist, GPU_MAX_K)
            scores, positions = self._index.search(queries, min(k + self._dead, GPU_MAX_K))
        positions[self._keys[positions] == DEAD] = DEAD
        live = np.argsort(positions == DEAD, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(positions, live, 1), np.take_along_axis(scores, live, 1)

    def _place(self, index: Any, layout: str, gpu: int | None) -> None:
        self._index, self._layout, self._gpu = index, layout, gpu
        if gpu is not None:
            self._guard = _gpu_lock
            with self._guard:
                self._index = self._faiss.index_cpu_to_gpu(_gpu_resources(), gpu, index)

    def _set_keys(self, keys: Ints) -> None:
        """`keys` gives the key at each position. FAISS pads with -1, which finds the last entry."""
        self._keys = np.append(keys, DEAD)
        self._dead = int(np.count_nonzero(keys == DEAD))
        self._live_bits = np.packbits(self._keys != DEAD, bitorder="little")
        self._selector = self._faiss.IDSelectorBitmap(self._live_bits)
        self._options: dict[int, Any] = {}


@cache
def _gpu_resources() -> Any:
    return _import_faiss().StandardGpuResources()


def _import_faiss() -> Any:
    try:
        import faiss
    except ImportError as error:
        raise PrpmiError(
            "Searching documents by meaning needs FAISS. Install it with "
            "`pip install 'prpmi[cpu]'`, or 'prpmi[gpu]' for an NVIDIA GPU."
        ) from error
    return faiss
