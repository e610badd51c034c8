"""Measure the document index beside bare FAISS and Chroma, in one run.

    python benchmarks/index_speed.py BENCHMARKS --chroma PATH_OF_CHROMA --vectors vectors.npz

The passages are the shared documents and the starts of lake rows. Queries are passages held out
of the index. Both servers get the same graph settings, JSON vectors and client, return texts, and
search with the least effort that reaches the recall. A rate is the median of interleaved rounds.
"packed" sends base64 vectors, and "hybrid" text with vectors. index_text.py measures embedding.
"""

import argparse
import hashlib
import json
import os
import random
import socket
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from index_harness import PATIENCE_SECONDS, Connection, Server, Storm, as_json

from prpmi.shared.models import SentenceEncoder
from prpmi_index import Document, Index
from prpmi_index.messages import packed
from prpmi_index.passages import passages_of
from prpmi_index.readers import SourceFile, read_documents

K, RECALL, BATCH, QUERIES, CLIENTS, ROUNDS = 10, 0.95, 64, 1024, 32, 5
EFFORTS = (10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128, 192, 256, 512)
WRITE_BATCH, ROWS_PER_TABLE, ROW_CHARS, QUERY_WORDS = 2000, 3000, 120, 8
SEARCH = "/collections/default/search"
CHROMA = "/api/v2/tenants/default_tenant/databases/default_database/collections"


def read_texts(folder, count):
    """`count` distinct passages in a seeded order: all the documents, then rows of the lake."""

    def texts_of(path, limit=None):
        documents = read_documents(SourceFile(path, path.name))[:limit]
        return [passages[0].titled_text for passages in map(passages_of, documents) if passages]

    rng = random.Random(0)
    texts = [text for path in sorted(folder.glob("*/docs.jsonl")) for text in texts_of(path)]
    rows = [
        t[:ROW_CHARS]
        for path in sorted(folder.glob("lake/*.csv"))
        for t in texts_of(path, ROWS_PER_TABLE)
    ]
    texts = list(dict.fromkeys(texts + rng.sample(rows, len(rows))))[:count]
    if len(texts) < count:
        raise SystemExit(f"{folder} has only {len(texts):,} passages.")
    return rng.sample(texts, count)


def embed(texts, cache):
    """The vectors of `texts`. Those in `cache` are not made again, so a run can be resumed."""
    digests = [hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts]
    known = dict(zip(*np.load(cache).values(), strict=True)) if cache.exists() else {}
    missing = [
        (digest, text) for digest, text in zip(digests, texts, strict=True) if digest not in known
    ]
    encoder = SentenceEncoder()
    for part in parts(missing, 5 * WRITE_BATCH):
        new_digests, new_texts = zip(*part, strict=True)
        known.update(zip(new_digests, encoder.encode(new_texts, quick=True), strict=True))
        np.savez(cache, list(known), list(known.values()))
    return np.array([known[digest] for digest in digests])


def parts(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


class Truth:
    """Exact search. A passage that ties with the tenth counts as right."""

    def __init__(self, vectors, queries):
        self.vectors, self.queries = vectors, queries
        self.tenth = faiss.knn(queries, vectors, K, faiss.METRIC_INNER_PRODUCT)[0][:, -1]

    def recall(self, found):
        cosines = np.einsum("qd,qkd->qk", self.queries, self.vectors[np.array(found, dtype=int)])
        return round(float(np.mean(cosines >= self.tenth[:, None] - 1e-6)), 4)

    def least_effort(self, search):
        """The least effort, with its recall, at which `search(effort)` finds enough right ids."""
        for effort in EFFORTS:
            if (recall := self.recall(search(effort))) >= RECALL:
                return {"effort": effort, "recall": recall}
        raise SystemExit(f"A recall of {RECALL} was not reached.")


def rates(runs):
    """Queries a second for each function, which answers all the queries once."""
    seconds = {name: [] for name in runs}
    for _ in range(1 + ROUNDS):  # the first round warms up
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: round(QUERIES / statistics.median(times[1:])) for name, times in seconds.items()}


def calls(function, queries, size):
    def run():
        for batch in parts(queries, size):
            function(batch)

    return run


def posts(port, path, body_of, queries, size, clients=1):
    bodies = [as_json(body_of(batch)) for batch in parts(queries, size)]

    def send(first):
        connection = Connection(port)
        for body in bodies[first::clients]:
            connection.ask(path, body)

    def run():
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(send, range(clients)))

    return run


def measure_library(folder, texts, truth):
    with Index(folder, device="cpu") as index:
        start = time.perf_counter()
        for ids in parts(range(len(texts)), WRITE_BATCH):
            index.upsert(
                [Document(id=i, text=texts[i], vector=truth.vectors[i].tolist()) for i in ids]
            )
        results = {"build_seconds": round(time.perf_counter() - start, 1)}
        results |= truth.least_effort(
            lambda effort: [
                [hit.id for hit in hits]
                for hits in index.search(vectors=truth.queries, effort=effort)
            ]
        )
        index.stop_writing()
        bare = faiss.deserialize_index(
            np.load(folder / "default.vectors")["index"]
        )  # the same graph
        if hasattr(bare, "hnsw"):
            bare.hnsw.efSearch = results["effort"]
        searches = {
            "library": lambda batch: [*index.search(vectors=batch, k=K, effort=results["effort"])],
            "bare_faiss": partial(bare.search, k=K),
        }
        runs = {
            f"{name}_{size}": calls(search, truth.queries, size)
            for size in (BATCH, 1)
            for name, search in searches.items()
        }
        return results | rates(runs)


@contextmanager
def chroma_server(executable, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [executable, "run", f"--path={folder}", "--host=127.0.0.1", f"--port={port}"]
    environment = os.environ | {"ANONYMIZED_TELEMETRY": "False"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        try:
            for _ in range(10 * PATIENCE_SECONDS):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield port, process.pid
        finally:
            process.terminate()


def chroma_query(vectors):
    return {"query_embeddings": vectors, "n_results": K, "include": ["documents", "distances"]}


def prepare_chroma(start_chroma, texts, truth):
    """Fill a collection and set its effort. Returns its path and the figures."""
    graph = {"hnsw": {"space": "ip", "max_neighbors": 32, "ef_construction": 100}}
    with start_chroma() as (port, _):
        connection, start = Connection(port), time.perf_counter()
        path = f"{CHROMA}/{connection.ask(CHROMA, {'name': 'speed', 'configuration': graph})['id']}"
        for ids in parts(range(len(texts)), WRITE_BATCH):
            batch = {"documents": [texts[i] for i in ids], "embeddings": truth.vectors[ids]}
            connection.ask(f"{path}/upsert", {"ids": list(map(str, ids)), **batch})
        results = {"build_seconds": round(time.perf_counter() - start, 1)}

    def search(effort):
        with start_chroma() as (port, _):  # a loaded index keeps its old effort
            connection = Connection(port)
            connection.ask(path, {"new_configuration": {"hnsw": {"ef_search": effort}}}, "PUT")
            replies = [
                connection.ask(f"{path}/query", chroma_query(b))
                for b in parts(truth.queries, BATCH)
            ]
        return [ids for reply in replies for ids in reply["ids"]]

    return f"{path}/query", results | truth.least_effort(search)


def measure_servers(port, effort, chroma_port, chroma_path, queries, query_texts):
    def by_vector(vectors):
        return {"vectors": vectors, "k": K, "effort": effort}

    def by_both(ids):
        return by_vector(queries[ids]) | {"queries": [query_texts[i] for i in ids]}

    runs = {}
    for name, size, clients in (("64", BATCH, 1), ("1", 1, 1), ("concurrent", 1, CLIENTS)):
        runs[f"prpmi_{name}"] = posts(port, SEARCH, by_vector, queries, size, clients)
        runs[f"chroma_{name}"] = posts(
            chroma_port, chroma_path, chroma_query, queries, size, clients
        )
    for size in (BATCH, 1):
        runs[f"packed_{size}"] = posts(port, SEARCH, lambda v: by_vector(packed(v)), queries, size)
        runs[f"hybrid_{size}"] = posts(port, SEARCH, by_both, range(QUERIES), size)
    return rates(runs)


def report(name, figures):
    print(f"{name}: {json.dumps(figures)}", flush=True)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("benchmarks", type=Path, help="the folder of benchmark tables")
    parser.add_argument("--chroma", required=True, help="Chroma's executable")
    parser.add_argument("--vectors", required=True, type=Path, help="an .npz file to cache them in")
    parser.add_argument("--passages", type=int, default=100_000)
    options = parser.parse_args()

    texts = read_texts(options.benchmarks, options.passages + QUERIES)
    vectors = embed(texts, options.vectors.with_suffix(".npz"))
    truth = Truth(vectors[QUERIES:], vectors[:QUERIES])
    query_texts = [" ".join(text.split()[:QUERY_WORDS]) for text in texts[:QUERIES]]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "index")
        library = report("library", measure_library(folder, texts[QUERIES:], truth))
        start_chroma = partial(chroma_server, options.chroma, Path(scratch, "chroma"))
        path, chroma = prepare_chroma(start_chroma, texts[QUERIES:], truth)
        report("chroma", chroma)
        with Server(folder, TMPDIR=scratch) as server:
            with start_chroma() as (port, _):
                http = measure_servers(
                    server.port, library["effort"], port, path, truth.queries, query_texts
                )
            report("http", http)
            report("kills", Storm(server).run(CLIENTS, kills=5, writes_between=400))
    ratios = {f"over_chroma_{n}": http[f"prpmi_{n}"] / http[f"chroma_{n}"] for n in (BATCH, 1)}
    ratios |= {
        f"of_faiss_{n}": library[f"library_{n}"] / library[f"bare_faiss_{n}"] for n in (BATCH, 1)
    }
    ratios[f"packed_over_chroma_{BATCH}"] = http[f"packed_{BATCH}"] / http[f"chroma_{BATCH}"]
    report("ratios", {name: round(ratio, 2) for name, ratio in ratios.items()})


if __name__ == "__main__":
    main()
