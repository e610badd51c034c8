"""Single records a second from `prpmi-cli serve`, and from IterativeImputer behind the same server.

    python benchmarks/serving.py TABLE.csv [--preset NAME] [--seconds N]

It fits both to 2,000 rows of the table's number columns, with a tenth of the cells hidden, and asks
about other rows that have a gap. A rate counts the server's own CPU seconds, so that neither the
clients nor other work on the machine lowers it.
"""

import argparse
import multiprocessing
import re
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import orjson
import pandas as pd
from index_harness import Connection
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from prpmi import Imputer
from prpmi.server import service
from prpmi.server.app import create_app
from prpmi.shared.serving.access import Access
from prpmi.shared.serving.app import listen, run

ROWS, CLIENTS = 2_000, 32


class Iterative(service.Service):
    """The same server with another model, which is asked about each request or each batch."""

    def __init__(self, fitted, model, batched):
        super().__init__(fitted.model_, fitted._resumed())
        self._model, self._batched = model, batched

    def _fill(self, batch):
        for group in [batch] if self._batched else [[request] for request in batch]:
            rows = np.array([list(request.records[0].values()) for request in group], dtype=float)
            for request, row in zip(group, self._model.transform(rows).tolist(), strict=True):
                request.records, request.outcomes = [dict(zip(self.fields, row, strict=True))], []


def serve(build, listener):
    run(create_app(build(), Access("")), listener)


def rate(port, path, bodies, clients, seconds):
    def cpu_seconds():
        metrics = Connection(port).send("/metrics", method="GET")[1].decode()
        return float(re.search(r"^process_cpu_seconds_total (.*)", metrics, re.MULTILINE)[1])

    def ask(_):
        connection = Connection(port)
        while time.monotonic() < end:
            connection.ask(path, bodies[next(sent) % len(bodies)])

    Connection(port).ask(path, bodies[0])
    sent, start, end = count(), cpu_seconds(), time.monotonic() + seconds
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(ask, range(clients)))
    return next(sent) / (cpu_seconds() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seconds", type=float, default=3)
    options = parser.parse_args()
    table = pd.read_csv(options.table).select_dtypes("number").sample(frac=1, random_state=0)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    known, later = table[:ROWS], table[ROWS : 2 * ROWS]
    records = orjson.loads(later[later.isna().any(axis=1)].to_json(orient="records"))
    fitted = Imputer(preset=options.preset, every_gap=True).fit(known)
    with warnings.catch_warnings(action="ignore"):
        iterative = IterativeImputer().fit(known.to_numpy())
    fills = [orjson.dumps({"records": [record]}) for record in records]
    passes = [orjson.dumps({"record": record, "blend": False}) for record in records]

    def ours():
        return service.Service(fitted.model_, fitted._resumed())

    print(f"{table.shape[1]} columns, {iterative.n_iter_} rounds; 1 and {CLIENTS} clients")
    for name, build, path, bodies in (
        ("IterativeImputer", lambda: Iterative(fitted, iterative, False), "/fill", fills),
        ("IterativeImputer, batched", lambda: Iterative(fitted, iterative, True), "/fill", fills),
        ("/fill", ours, "/fill", fills),
        ("/complete in one pass", ours, "/complete", passes),
    ):
        with listen("127.0.0.1", 0, Access("")) as listener:
            server = multiprocessing.get_context("fork").Process(
                target=serve, args=(build, listener)
            )
            server.start()
            port = listener.getsockname()[1]
            rates = [rate(port, path, bodies, n, options.seconds) for n in (1, CLIENTS)]
            server.terminate()
            server.join()
        print(f"{name:<28}{rates[0]:8,.0f}{rates[1]:8,.0f}", flush=True)


if __name__ == "__main__":
    main()
