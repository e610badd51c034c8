"""No token reads or writes outside its scope."""

import itertools
import json

import httpx
import pytest
from click.testing import CliRunner
from index_harness import Server

from prpmi import PrpmiError
from prpmi_index import Client, Document
from prpmi_index.cli import main
from prpmi_index.tokens import TOKENS

OWNER = "the-servers-own-token"
BODIES = {
    "search": {"queries": ["note"], "mode": "keyword"},
    "get": {"ids": ["a"]},
    "upsert": {"documents": [{"id": "b", "vector": [1]}]},
    "delete": {"ids": ["b"]},
}


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def new_token(server, *arguments):
    return cli("token", "add", server.folder, *arguments).stdout.strip()


def ask(server, token, method, path):
    body, headers = BODIES.get(path.rpartition("/")[2]), {"Authorization": f"Bearer {token}"}
    return server.http.request(method, path, json=body, headers=headers)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    options = {"PRPMI_CACHE": str(folder), "PRPMI_INDEX_TOKEN": OWNER}
    with (
        Server(folder / "index", **options) as running,
        httpx.Client(base_url=running.url, trust_env=False) as running.http,
    ):
        for name in ("sales", "sales-pay"):
            documents = [Document(id="a", text=f"note of {name}", vector=[1])]
            Client(running.url, token=OWNER).upsert(documents, collection=name)
        yield running


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize("only", [False, True])
def test_every_route_holds_a_token_to_its_scope(server, write, only):
    options = ["--write"] * write + ["--collection=sales"] * only
    token = new_token(server, f"t{write}{only}", *options)
    for route, methods in server.http.get("/openapi.json").json()["paths"].items():
        for method, name in itertools.product(methods, ["sales", "sales-pay"]):
            allowed = not (only and "{name}" in route and name != "sales")
            allowed &= write or not route.endswith(("upsert", "delete"))
            allowed &= method != "delete" and not (only and route == "/metrics")
            reply = ask(server, token, method, route.format(name=name))
            assert reply.status_code == (200 if allowed else 403), (method, route, name)
            assert not (only and "sales-pay" in reply.text)
    assert token not in (server.folder / TOKENS).read_text()


@pytest.mark.parametrize(
    "path", ["sales/../sales-pay/get", "sales%2F..%2Fsales-pay/get", "sales-pay/get/", "SALES/get"]
)
def test_another_spelling_of_a_path_does_not_help(server, path):
    token = new_token(server, path, "--collection=sales")
    assert ask(server, token, "POST", f"/collections/{path}").status_code == 403


def test_a_missing_collection_does_not_name_the_others(server):
    client = Client(server.url, token=new_token(server, "early", "--collection=sale"))
    with pytest.raises(PrpmiError, match=r"no collection of that name\.$"):
        client.get(["a"], collection="sale")


def test_a_revoked_token_stops_at_once(server):
    token = new_token(server, "intern")
    assert "intern reads every collection" in cli("token", "list", server.folder).stdout
    assert "Revoke it" in cli("token", "add", server.folder, "intern").stderr
    assert ask(server, token, "GET", "/collections").status_code == 200
    cli("token", "revoke", server.folder, "intern")
    assert ask(server, token, "GET", "/collections").status_code == 401


def test_the_first_token_closes_an_open_server_for_good(tmp_path):
    with Server(tmp_path / "index", PRPMI_INDEX_TOKEN="") as server:
        assert Client(server.url, token="").collections() == []
        token = new_token(server, "reader")
        assert Client(server.url, token=token).collections() == []
        cli("token", "revoke", server.folder, "reader")
        for given in (token, ""):
            with pytest.raises(PrpmiError, match="needs a valid token"):
                Client(server.url, token=given).collections()
        (server.folder / TOKENS).write_text(json.dumps("damaged"))
        with pytest.raises(PrpmiError, match="damaged"):
            Client(server.url, token="").collections()
