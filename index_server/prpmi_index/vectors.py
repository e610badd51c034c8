"""Nearest-neighbour search with FAISS. The kind of index follows the size and the device."""

import io
import sys
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np

from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.shared.errors import PrpmiError

CPU_EXACT_LIMIT = 20_000
GRAPH = "HNSW32,SQfp16"
"""Walking the graph waits on memory, so half-size vectors make it faster."""
GRAPH_BUILD_EFFORT = 100
MAX_DEAD_SHARE = 0.25
GPU_MAX_K = 2048
"""The most neighbours that FAISS searches on a GPU."""
GPU_SPARE = 16
"""A GPU cannot leave vectors out, so it first fetches this many more than are wanted."""
FEW_VECTORS = 10_000
"""Where a filter leaves no more than these, they are copied out and compared one by one."""
DEAD = -1

_gpu_lock = threading.Lock()  # the GPU's indexes share resources that serve one thread at a time


def layout_for(size: int, gpu: int | None) -> str:
    """The FAISS factory string for this many vectors."""
    return GRAPH if gpu is None and size > CPU_EXACT_LIMIT else "Flat"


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
        """How many GPUs FAISS can use. On macOS it counts Metal, which we cannot."""
        return 0 if sys.platform == "darwin" else self._faiss.get_num_gpus()

    def start(self, size: int, width: int, gpu: int | None) -> None:
        """Begin an empty index that suits `size` vectors of that length."""
        layout = layout_for(size, gpu)
        index = self._faiss.index_factory(width, layout, self._faiss.METRIC_INNER_PRODUCT)
        if layout == GRAPH:
            index.hnsw.efConstruction = GRAPH_BUILD_EFFORT
        self._place(index, layout, gpu)

    def restore(self, snapshot: bytes, gpu: int | None) -> bool:
        """Begin from a snapshot, unless it is of a kind that this device does not use."""
        with np.load(io.BytesIO(snapshot)) as saved:
            layout, keys = str(saved["layout"]), saved["keys"]
            if layout != layout_for(len(keys), gpu):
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
        return self._dead > MAX_DEAD_SHARE * size or self._layout != layout_for(size, self._gpu)

    def search(
        self, queries: Floats, k: int, effort: int, allowed: Bools | None = None
    ) -> tuple[Ints, Floats]:
        """The positions and cosines of each query's neighbours, best first, padded with `DEAD`.

        `allowed` says by key which may be found, and ends with False.
        """
        if allowed is None and self._gpu is None:
            options = self._options.get(effort := max(effort, k)) or self._options.setdefault(
                effort, self._new_options(effort, self._selector if self._dead else None)
            )
            scores, positions = self._index.search(queries, k, params=options)
            return positions, scores
        live = self._live if allowed is None else allowed[self._keys]
        count = len(live) - 1 - self._dead if allowed is None else int(np.count_nonzero(live))
        if allowed is not None and count <= FEW_VECTORS:
            return self._exact(queries, k, live)
        dilution = (len(live) - 1) / max(count, 1)
        if self._gpu is None:
            bits = np.packbits(live, bitorder="little")
            selector = self._faiss.IDSelectorBitmap(bits)
            options = self._new_options(int(max(effort, k) * dilution), selector)
            scores, positions = self._index.search(queries, k, params=options)
        else:
            first = k if dilution == 1 else int((k + GPU_SPARE) * dilution)
            positions, scores = self._sifted(queries, k, first, live)
            if (short := positions[:, min(k, count) - 1] == DEAD).any():
                positions[short], scores[short] = self._sifted(queries[short], k, GPU_MAX_K, live)
        if (short := positions[:, min(k, count) - 1] == DEAD).any():
            positions[short], scores[short] = self._exact(queries[short], k, live)
        return positions, scores

    def close(self) -> None:
        with self._guard:
            self._index = None

    def _new_options(self, effort: int, selector: Any) -> Any:
        if self._layout == GRAPH:
            return self._faiss.SearchParametersHNSW(efSearch=effort, sel=selector)
        return self._faiss.SearchParameters(sel=selector)

    def _sifted(self, queries: Floats, k: int, fetched: int, live: Bools) -> tuple[Ints, Floats]:
        """The first `k` of the `fetched` nearest that are `live`."""
        with self._guard:
            scores, positions = self._index.search(queries, min(fetched, GPU_MAX_K))
        if fetched == k:
            return positions, scores
        positions[~live[positions]] = DEAD
        best = np.argsort(positions == DEAD, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(positions, best, 1), np.take_along_axis(scores, best, 1)

    def _exact(self, queries: Floats, k: int, live: Bools) -> tuple[Ints, Floats]:
        """Compare the queries with every `live` vector, on the CPU."""
        heap, held = self._faiss.ResultHeap(len(queries), k, keep_max=True), np.flatnonzero(live)
        for start in range(0, len(held), FEW_VECTORS):
            with self._guard:
                vectors = self._index.reconstruct_batch(part := held[start : start + FEW_VECTORS])
            scores, found = self._faiss.knn(queries, vectors, k, self._faiss.METRIC_INNER_PRODUCT)
            heap.add_result(scores, np.append(part, DEAD)[found])
        heap.finalize()
        return heap.I, heap.D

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
        self._live = self._keys != DEAD
        self._live_bits = np.packbits(self._live, bitorder="little")
        self._selector = self._faiss.IDSelectorBitmap(self._live_bits)
        self._options: dict[int, Any] = {}


@cache
def _gpu_resources() -> Any:
    return _import_faiss().StandardGpuResources()


def _import_faiss() -> Any:
    try:
        import faiss
    except (ImportError, RuntimeError) as error:  # the second is faiss-gpu without CUDA's libraries
        raise PrpmiError(
            f"Searching documents by meaning needs FAISS, which did not load: {error}\n"
            "Install it with `pip install 'prpmi[cpu]'`, or 'prpmi[gpu]' for an NVIDIA GPU."
        ) from error
    return faiss
