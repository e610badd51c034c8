"""Add documents and search by text, beside Chroma with the same model, in one run.

    OMP_NUM_THREADS=1 python benchmarks/index_text.py BENCHMARKS

Each side has its own server and its own Python client. Chroma's server cannot embed, so its client
does: with its default function (ONNX, which pads every text to 256 tokens), and with the one for
sentence-transformers. Every model has one thread. The sides take turns in small rounds, and a rate
counts the CPU seconds of client and server together, with the rate by the clock beside it. Linux.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import chromadb
import numpy as np
from chromadb.utils import embedding_functions
from huggingface_hub import snapshot_download
from index_harness import Server
from index_speed import K, Truth, chroma_server, parts, report

from prpmi.shared.models import DEFAULT_ENCODER, SentenceEncoder
from prpmi_index import Client, Document
from prpmi_index.passages import passages_of
from prpmi_index.readers import SourceFile, read_documents

ADDED_AT_ONCE, QUERY_WORDS, ROUND, CLIENTS = 250, 8, 64, 16


class OnnxDefault(embedding_functions.ONNXMiniLM_L6_V2):
    """Chroma's default function, with the model from Hugging Face and on one thread."""

    def __init__(self):
        super().__init__()
        files = ["tokenizer.json", "onnx/model.onnx"]
        self.DOWNLOAD_PATH = snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=files)
        self.EXTRACTED_FOLDER_NAME = ""

    def _download_model_if_not_exists(self):
        pass

    @cached_property
    def model(self):
        options = self.ort.SessionOptions()
        options.intra_op_num_threads = 1
        return self.ort.InferenceSession(f"{self.DOWNLOAD_PATH}/onnx/model.onnx", options)


class Ours:
    def __init__(self, server, mode):
        self.client, self.pid, self.mode = Client(server.url), server.process.pid, mode

    def add(self, ids, texts):
        self.client.upsert([Document(id=i, text=t) for i, t in zip(ids, texts, strict=True)])

    def search(self, queries):
        return [[hit.id for hit in hits] for hits in self.client.search(queries, mode=self.mode)]


class Chroma:
    def __init__(self, port, pid, name, function):
        settings = chromadb.Settings(anonymized_telemetry=False)
        client, self.pid = chromadb.HttpClient("127.0.0.1", port, settings=settings), pid
        self.collection = client.create_collection(name, embedding_function=function)

    def add(self, ids, texts):
        self.collection.upsert(ids=ids, documents=texts)

    def search(self, queries):
        return self.collection.query(query_texts=queries, n_results=K)["ids"]


def clocks(side):
    """The CPU seconds of this process and the side's server, and the time."""
    ticks = Path(f"/proc/{side.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    cpu = time.process_time() + sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return np.array([cpu, time.perf_counter()])


def race(name, sides, work, rounds):
    """Report how many of the items in `rounds` each side gets through in a second."""
    seconds, results = defaultdict(float), defaultdict(list)
    for items in rounds:
        for label, side in sides.items():
            start = clocks(side)
            results[label] += work(side, items) or []
            seconds[label] += clocks(side) - start
    count = sum(map(len, rounds))
    report(name, {label: (count / spent).round(1).tolist() for label, spent in seconds.items()})
    return results


def one_by_one(clients, side, queries):
    with ThreadPoolExecutor(clients) as pool:
        return [ids for [ids] in pool.map(lambda query: side.search([query]), queries)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("benchmarks", type=Path, help="the folder of benchmark tables")
    parser.add_argument("--passages", type=int, default=1500)
    parser.add_argument("--queries", type=int, default=192)
    options = parser.parse_args()

    files = [
        SourceFile(path, path.name) for path in sorted(options.benchmarks.glob("*/docs.jsonl"))
    ]
    found = (passages_of(document) for file in files for document in read_documents(file))
    texts = sorted({passages[0].titled_text[:800] for passages in found if passages})
    texts = random.Random(0).sample(texts, options.passages + options.queries)
    queries = [" ".join(text.split()[:QUERY_WORDS]) for text in texts[options.passages :]]
    texts = texts[: options.passages]
    truth = Truth(*map(SentenceEncoder().encode, (texts, queries)))
    executable = Path(sys.executable).with_name("chroma")
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server(Path(scratch, "ours")) as server,
        chroma_server(executable, Path(scratch, "chroma")) as (port, pid),
    ):
        transformers = embedding_functions.SentenceTransformerEmbeddingFunction(DEFAULT_ENCODER)
        sides = {
            "prpmi": Ours(server, "vector"),
            "chroma_default": Chroma(port, pid, "default", OnnxDefault()),
            "chroma_transformers": Chroma(port, pid, "transformers", transformers),
        }
        for side in sides.values():  # loads the models
            side.add(["0"], ["warm"])
        rounds = parts(range(len(texts)), ADDED_AT_ONCE)
        race("add", sides, lambda s, ids: s.add([*map(str, ids)], [texts[i] for i in ids]), rounds)
        sides["prpmi_hybrid"], rounds = Ours(server, "hybrid"), parts(queries, ROUND)
        race("single", sides, partial(one_by_one, 1), rounds)
        race(f"{CLIENTS} clients", sides, partial(one_by_one, CLIENTS), rounds)
        results = race(f"batches of {ROUND}", sides, lambda side, part: side.search(part), rounds)
    del results["prpmi_hybrid"]  # it does not aim at the nearest vectors
    report("recall", {label: truth.recall(ids) for label, ids in results.items()})


if __name__ == "__main__":
    main()
