"""Measure the web plugins against a loopback stand-in for Serper that searches `docs_films`.

python benchmarks/web_speed.py BENCHMARKS_FOLDER [--preset fast] [--snippet 160]
"""

import argparse
import json
import os
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import tantivy

from prpmi import Imputer
from prpmi.values.text import match_key, words

TARGETS = ("director", "genre")
EVERY = 5
SLOW_ROWS = 96


class StandIn(ThreadingHTTPServer):
    """A keyword search that shares no code with `--docs`, and counts its queries."""

    request_queue_size = 128

    def __init__(self, documents: Path, snippet: int | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.documents = [json.loads(line) for line in documents.read_bytes().splitlines()]
        self.snippet = snippet
        self.delay = 0.0
        self.queries: list[str] = []
        schema = tantivy.SchemaBuilder().add_text_field("title").add_text_field("text")
        self.index = tantivy.Index(schema.add_integer_field("position", stored=True).build())
        writer = self.index.writer(num_threads=1)
        for position, document in enumerate(self.documents):
            texts = {part: match_key(document[part]) for part in ("title", "text")}
            writer.add_document(tantivy.Document(position=position, **texts))
        writer.commit()
        self.index.reload()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def search(self, query: str, count: int) -> list[dict[str, str]]:
        self.queries.append(query)
        time.sleep(self.delay)
        searcher = self.index.searcher()
        parsed = self.index.parse_query(" ".join(words(query)), ["title", "text"])
        hits = searcher.search(parsed, count).hits
        return [
            {
                "title": document["title"],
                "link": f"https://films.example/{document['id']}",
                "snippet": document["text"][: self.snippet],
            }
            for document in (self.documents[searcher.doc(hit)["position"][0]] for _, hit in hits)
        ]


class Handler(BaseHTTPRequestHandler):
    server: StandIn

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"organic": self.server.search(asked["q"], asked["num"])})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


def accuracy(films: pd.DataFrame, target: str, **settings: object) -> float:
    """Hide every fifth cell of `target`, and give the percentage that is filled right."""
    table = films[["title", "year", target]].copy()
    hidden = (np.arange(len(table)) % EVERY == 0) & (table[target] != "")
    table.loc[hidden, target] = ""
    imputer = Imputer(fill=[target], every_gap=True, **settings)
    filled = imputer.impute(table.replace("", None)).table[target].fillna("")
    return 100 * (filled[hidden].map(match_key) == films[target][hidden].map(match_key)).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--snippet", type=int, help="cut each result to so many characters")
    parser.add_argument("--only", choices=[*TARGETS, "speed"], action="append")
    args = parser.parse_args()
    parts = args.only or [*TARGETS, "speed"]
    documents = args.folder / "docs_films" / "docs.jsonl"
    films = pd.read_csv(documents.with_name("table.csv"), dtype=str, keep_default_na=False)

    with tempfile.TemporaryDirectory() as cache, StandIn(documents, args.snippet) as server:
        os.environ.update(PRPMI_CACHE=cache, SERPER_API_KEY="key-for-the-stand-in")
        google = {"google.endpoint": f"http://127.0.0.1:{server.server_port}"}
        web = {"preset": args.preset, "retrievers": ["google"], "settings": google}

        for target in (part for part in parts if part in TARGETS):
            by_docs = accuracy(films, target, preset=args.preset, docs=str(documents))
            print(f"{target}: --docs {by_docs:.1f}%", flush=True)
            for run in ("first", "second"):
                server.queries.clear()
                by_web = accuracy(films, target, **web)
                print(f"  google, {run} run: {by_web:.1f}%, {len(server.queries):,} queries sent")

        if "speed" in parts:
            server.queries.clear()
            server.delay = 1.0
            google["retrieval.cache_days"] = "0"
            start = time.perf_counter()
            accuracy(films[:SLOW_ROWS], TARGETS[0], **web | {"preset": "fast"})
            seconds, in_turn = time.perf_counter() - start, len(server.queries) * server.delay
            print(
                f"one-second replies: the whole run takes {seconds:.1f} s, where the replies alone "
                f"take {in_turn:.0f} s in turn: {in_turn / seconds:.1f} times faster"
            )
        server.shutdown()


if __name__ == "__main__":
    main()
