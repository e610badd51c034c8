"""Run an index server, and try to make it lose data. The benchmark and the tests share this."""

import http.client
import itertools
import os
import re
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import orjson

PATIENCE_SECONDS = 120
COLLECTION = "/collections/storm"
WIDTH = 16


class Connection:
    """A light keep-alive client, so that the server is what gets measured."""

    def __init__(self, port):
        self._http = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)

    def send(self, path, body=None, method="POST"):
        """The status and the bytes of the reply."""
        try:
            data = body if body is None or isinstance(body, bytes) else as_json(body)
            self._http.request(method, path, data, {"Content-Type": "application/json"})
            reply = self._http.getresponse()
            return reply.status, reply.read()
        except (OSError, http.client.HTTPException) as error:
            self._http.close()
            raise ConnectionError(error) from error

    def ask(self, path, body=None, method="POST"):
        """The JSON of a reply that must be a success."""
        status, reply = self.send(path, body, method)
        if status != 200:
            raise RuntimeError(f"{path} answered {status}: {reply[:300]}")
        return orjson.loads(reply)


def as_json(body):
    return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)


class Server:
    """`prpmi-index serve` on a free loopback port, which it keeps when restarted."""

    def __init__(self, folder, command=None, **environment):
        self.folder, self.port, self._environment = folder, 0, environment
        self._command = command or [sys.executable, "-m", "prpmi_index", "serve", folder]

    def start(self):
        command = [*self._command, f"--port={self.port}"]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | self._environment
        )
        with self.process.stdout as output:
            self.url, port = re.search(r"(http://\S+:(\d+))", output.readline()).groups()
        self.port = int(port)
        Connection(self.port).ask("/health", method="GET")
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


@dataclass
class Storm:
    """Clients that write, delete and search while their server is killed again and again."""

    server: Server
    kept: set = field(default_factory=set)
    """Ids whose write was acknowledged, and that nobody tried to delete."""
    deleted: set = field(default_factory=set)
    statuses: list = field(default_factory=list)
    _up: threading.Event = field(default_factory=threading.Event)
    _over: threading.Event = field(default_factory=threading.Event)
    _writes: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))

    def run(self, clients, kills, writes_between):
        """Kill after each `writes_between` acknowledged writes, then check what is there."""
        with ThreadPoolExecutor(clients) as pool:
            running = [pool.submit(self._client, number) for number in range(clients)]
            try:
                for _ in range(kills):
                    self._up.set()
                    for _ in range(writes_between):
                        if not self._writes.acquire(timeout=PATIENCE_SECONDS):
                            raise TimeoutError("no write was acknowledged")
                    self._up.clear()
                    self.server.kill()
                    self.server.start()
            finally:
                self._over.set()
                self._up.set()
            for client in running:
                client.result()
        return {
            "acknowledged": len(self.kept) + len(self.deleted),
            "lost": sum(self._found_by(name) < 2 for name in self.kept),
            "resurrected": sum(self._found_by(name) > 0 for name in self.deleted),
            "statuses": dict(Counter(self.statuses)),
        }

    def _client(self, number):
        connection = Connection(self.server.port)
        for step in itertools.count():
            self._up.wait()
            if self._over.is_set():
                return
            try:
                self._step(connection, f"c{number}s{step}", delete=step % 4 == 1)
            except ConnectionError:
                continue

    def _step(self, connection, name, delete):
        def succeeds(action, body):
            status, _ = connection.send(f"{COLLECTION}/{action}", body)
            self.statuses.append(status)
            return status == 200

        document = {"id": name, "text": f"note {name}", "vector": _vector_of(name)}
        if not succeeds("upsert", {"documents": [document]}):
            return
        self._writes.release()
        if not delete:
            self.kept.add(name)
        succeeds("search", {"queries": [name], "vectors": [_vector_of(name)]})
        if delete and succeeds("delete", {"ids": [name]}):
            self.deleted.add(name)

    def _found_by(self, name):
        """How many of the two search indexes find the document."""
        connection = Connection(self.server.port)
        searches = [{"queries": [name], "mode": "keyword"}, {"vectors": [_vector_of(name)]}]
        replies = [connection.ask(f"{COLLECTION}/search", search) for search in searches]
        return sum(name in [hit["id"] for hit in reply["results"][0]] for reply in replies)


def _vector_of(name):
    return np.random.default_rng(list(name.encode())).normal(size=WIDTH)
