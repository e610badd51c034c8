"""Time each feature through the command line, Python and HTTP, on a small and a large table.

    python benchmarks/interfaces.py [ROWS...]

The tables are those of scale.py, and the preset is `fast`. Commands include their start-up.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from socket import create_server
from tempfile import TemporaryDirectory

import pandas as pd
from index_harness import PATIENCE_SECONDS, Connection
from scale import CLI, COLUMNS, make_table, measure, timed

from prpmi import Imputer

ROWS = (500, 50_000)
RECORDS = 200


def commands(path: Path) -> Iterator[tuple[str, float]]:
    fast, saved = ("--preset", "fast"), ("--model", model := path.with_suffix(".model"))
    for name, *arguments in (
        ("run", "run", path, *fast),
        ("fit", "fit", path, *fast, "-o", model),
        ("run --model", "run", path, *saved),
        ("run --model --report", "run", path, *saved, "--report", path.with_suffix(".html")),
        ("run --model --draws 5", "run", path, *saved, "--draws", 5),
        ("evaluate", "evaluate", path, *fast),
        ("check", "check", path, *fast, "-o", path.with_suffix(".suspects.csv")),
    ):
        yield f"prpmi-cli {name}", measure(*arguments).seconds


def calls(path: Path, records: list[dict]) -> Iterator[tuple[str, float]]:
    table, imputer = pd.read_csv(path), Imputer(preset="fast")
    yield "Imputer.impute", timed(lambda: imputer.impute(table))
    yield "Imputer.fit", timed(lambda: imputer.fit(table))
    yield "Imputer.transform", timed(lambda: imputer.transform(table))
    yield "Imputer.complete", timed(lambda: list(map(imputer.complete, records))) / len(records)


def form(path: Path, records: list[dict]) -> Iterator[tuple[str, float]]:
    with create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*CLI, "serve", path.with_suffix(".model"), f"--port={port}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            client = Connection(port)
            for _ in range(PATIENCE_SECONDS):
                with suppress(ConnectionError):
                    client.ask("/suggestions", records[0])
                    break
                time.sleep(1)
            seconds = timed(lambda: [client.ask("/suggestions", record) for record in records])
            yield "the form, over HTTP", seconds / len(records)
        finally:
            server.terminate()


def main() -> None:
    seconds = {}
    with TemporaryDirectory() as folder:
        for rows in map(int, sys.argv[1:] or ROWS):
            make_table(rows, COLUMNS).to_csv(path := Path(folder) / f"{rows}.csv", index=False)
            texts = pd.read_csv(path, dtype=str, keep_default_na=False).to_dict("records")
            halves = [dict(islice(row.items(), 0, None, 2)) for row in texts[:RECORDS]]
            found = [*commands(path), *calls(path, halves), *form(path, halves)]
            seconds[f"{rows:,} rows"] = dict(found)
    print(pd.DataFrame(seconds).to_string(float_format="{:.3g} s".format))


if __name__ == "__main__":
    main()
