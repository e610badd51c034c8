"""Runs first in every process of a test's Ray, and keeps its Python code to loopback."""

import os
import sys
from pathlib import Path

LOOPBACK = ("127.0.0.1", "::1", "localhost", None, "")


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOOPBACK:
        with Path(os.environ["REFUSED_HOSTS"]).open("a") as log:
            log.write(f"{host}\n")
        raise OSError(f"{host} is not loopback")


sys.addaudithook(refuse_other_hosts)
