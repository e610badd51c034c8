"""Run FAISS in a process of its own.

On macOS, FAISS and torch each bring an OpenMP runtime, and a process that loads both crashes.
FAISS is the one to move, as the caller may need torch for more than our encoder.
"""

import socket
import subprocess
import sys
import threading
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, cast

from prpmi_index.vectors import VectorIndex

# A fresh interpreter: multiprocessing would import the caller's script, and torch with it.
_CHILD = "import sys; from prpmi_index.isolation import serve; serve(int(sys.argv[1]))"


def new_vector_index(*, isolated: bool) -> VectorIndex:
    """A `VectorIndex` in this process, or a stand-in for one in a child process."""
    return cast(VectorIndex, _Proxy()) if isolated else VectorIndex()


class _Proxy:
    """Forwards method calls to the child, one at a time."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _CHILD, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C must leave it time to hand over a snapshot
            )
        ours.setblocking(True)
        self._connection = Connection(ours.detach())
        self._lock = threading.Lock()

    def __getattr__(self, method: str) -> Any:
        return partial(self._call, method)

    def close(self) -> None:
        self._connection.close()
        self._child.wait()

    def _call(self, method: str, *arguments: object) -> Any:
        with self._lock:
            self._connection.send((method, arguments))
            reply = self._connection.recv()
        if isinstance(reply, Exception):
            raise reply
        return reply


def serve(descriptor: int) -> None:
    """Answer the parent's calls until it hangs up or dies."""
    connection, index = Connection(descriptor), None
    try:
        while True:
            method, arguments = connection.recv()
            try:
                index = index or VectorIndex()
                reply = getattr(index, method)(*arguments)
            except Exception as error:  # the parent raises it
                reply = error
            connection.send(reply)
    except (EOFError, ConnectionError):
        return
