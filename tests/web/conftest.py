import socket
from contextlib import ExitStack

import pytest
from stand_in import StandIn

from prpmi.shared import retries
from prpmi_plugins.web.google import CUSTOM_SEARCH_VARIABLES, PROVIDERS


@pytest.fixture(autouse=True)
def serve(monkeypatch):
    """Starts stand-ins, and fails any look-up or connection that is aimed elsewhere."""
    ports, strays = set(), []
    look_up = socket.getaddrinfo

    def only_stand_ins(host, port, *args, **options):
        if host != "127.0.0.1" or port not in (None, *ports):
            strays.append((host, port))
            raise OSError("not a stand-in")
        return look_up(host, port, *args, **options)

    def start(*replies):
        server = servers.enter_context(StandIn(*replies))
        ports.add(server.server_port)
        return server

    monkeypatch.setattr(socket, "getaddrinfo", only_stand_ins)
    with ExitStack() as servers:
        yield start
    assert not strays


@pytest.fixture(autouse=True)
def no_keys_and_short_pauses(monkeypatch):
    variables = [kind.variable for kind in PROVIDERS.values()]
    for variable in (*variables, *CUSTOM_SEARCH_VARIABLES, "SEARXNG_URL"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.0)
