"""Time what the index adds to exact FAISS search in batches of 1,024, and deleting 2,000 passages.

    python benchmarks/index_batches.py [PASSAGES] [DEVICE]

On a CPU the search itself is far slower than on a GPU, but the index's own share is the same work.
"""

import sys
import tempfile
import time
from types import SimpleNamespace

import numpy as np

from prpmi_index import Document, Index, vectors
from prpmi_index.interface import unit_vectors

WIDTH, BATCH, DELETED, WRITE_BATCH = 384, 1024, 2000, 5000


def seconds_of(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main(passages="100000", device="auto"):
    vectors.CPU_EXACT_LIMIT = passages = int(passages)
    rng = np.random.default_rng(0)
    queries = unit_vectors(rng.normal(size=(BATCH, WIDTH)))
    with tempfile.TemporaryDirectory() as folder, Index(folder, device=device) as index:
        for start in range(0, passages, WRITE_BATCH):
            rows = enumerate(rng.normal(size=(WRITE_BATCH, WIDTH)).tolist(), start)
            index.upsert([Document(id=n, text=f"item {n}", vector=row) for n, row in rows])
        held = index._collection("default").searcher.vectors
        bare = held._index
        spent = seconds_of(lambda: bare.search(queries, 10))
        print(f"bare FAISS: {1e6 * spent / BATCH:.1f} µs a query")
        found = bare.search(queries, 10)
        held._index = SimpleNamespace(search=lambda *_, **__: found)
        for name, read in {"search": len, "search and read": lambda r: sum(map(len, r))}.items():
            spent = seconds_of(lambda: [read(index.search(vectors=queries)) for _ in range(100)])  # noqa: B023
            print(f"{name}, less FAISS: {1e4 * spent / BATCH:.1f} µs a query")
        held._index = bare
        ids = list(map(str, rng.choice(passages, DELETED, replace=False)))
        print(f"delete: {seconds_of(lambda: index.delete(ids)):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
