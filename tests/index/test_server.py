import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner
from index_harness import Server, Storm

from prpmi import PrpmiError
from prpmi_index import Client, Document, Summary
from prpmi_index.cli import main
from prpmi_index.messages import MAX_BODY_BYTES, MAX_QUERIES

SEARCH, UPSERT = "/collections/base/search", "/collections/base/upsert"
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with Server(folder / "index", PRPMI_CACHE=str(folder), PRPMI_INDEX_TOKEN="") as running:
        Client(running.url).upsert(
            [Document(id="a", text="kettle", vector=[1, 0])], collection="base"
        )
        yield running


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        yield client


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_client_gets_what_the_library_does(server, index, documents, vectors):
    texts, client = [f"n{number}" for number in range(300)], Client(server.url)
    for either in (client, index):
        assert either.upsert(documents) == 600
        assert either.upsert(documents) == 0
        assert either.delete(["1", "absent"]) == 1
    remote, local = (either.search(texts, vectors=vectors[:300], k=1) for either in (client, index))
    assert [hit.id for [hit] in remote] == [hit.id for [hit] in local]
    tagged = Document(id="t", text="tagged", vector=documents[0].vector, metadata={"n": 1.5})
    for either in (client, index):
        either.upsert([tagged])
        [[hit]] = either.search(vectors=vectors[9:10], where=["n>1"])
        assert (hit.metadata, either.get(["t", "absent"])) == ({"n": 1.5}, [hit.passage])
        either.delete(["t"])
    assert Summary("default", 599, 599) in client.collections()
    client.drop("default")
    with pytest.raises(PrpmiError, match="no collection 'default'"):
        client.search(["n2"])


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        (SEARCH, "{", 400, "not JSON"),
        (SEARCH, "[" * 5000, 400, "not JSON"),
        (SEARCH, '{"queries": ["\\ud800"]}', 400, "not JSON"),
        (SEARCH, '{"vectors": [[NaN, 1]]}', 400, "not JSON"),
        (SEARCH, [], 422, "body"),
        (SEARCH, {}, 422, "needs queries"),
        (SEARCH, {"query": "a"}, 422, "query: Extra"),
        (SEARCH, {"queries": ["a"], "k": 0}, 422, "k:"),
        (SEARCH, {"queries": ["a"] * (MAX_QUERIES + 1)}, 422, "at most"),
        (SEARCH, {"queries": ["a"] * 100, "k": 1000}, 422, "times k"),
        (SEARCH, {"queries": ["a", "b"], "vectors": [[1, 0]]}, 422, "2 queries but 1"),
        (SEARCH, {"vectors": [[1, 0, 0]]}, 422, "length 2, not 3"),
        (SEARCH, {"vectors": [1, 0]}, 422, "list of numbers"),
        (SEARCH, {"vectors": [[1e300, "a"]]}, 422, "list of numbers"),
        (SEARCH, {"vectors": ["AAAA"]}, 422, "one length"),
        (SEARCH, {"vectors": ["/////wAAAAA="]}, 422, "finite"),
        (SEARCH, {"vectors": [[1, 0], [1]]}, 422, "one length"),
        (SEARCH, {"vectors": [[1, 0]], "mode": "keyword"}, 422, "as text"),
        (SEARCH, {"vectors": [[1, 0]], "where": ["team"]}, 422, "no condition"),
        (SEARCH, {"vectors": [[1, 0]], "where": ["team!=a"]}, 422, "no metadata key 'team'"),
        (UPSERT, {"documents": [{"id": "b", "metadata": {"a": [1]}}]}, 422, "metadata.a"),
        (UPSERT, {"documents": [{"id": "b", "metadata": {"a=b": 1}}]}, 422, "pattern"),
        (UPSERT, {"documents": [{"text": "a"}]}, 422, "documents.0.id"),
        (UPSERT, {"documents": [{"id": "b", "vector": [0, 0]}]}, 422, "zeros"),
        ("/collections/bose/search", {"queries": ["a"]}, 404, "Did you mean 'base'"),
        ("/collections/a.b/upsert", {"documents": []}, 422, "cannot name"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_a_clear_4xx(http, path, body, status, cause):
    reply = http.post(
        path, content=body if isinstance(body, str) else json.dumps(body), headers=JSON
    )
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)


def test_an_oversized_body_is_refused_with_or_without_a_length(http):
    half = b" " * (MAX_BODY_BYTES // 2 + 1)
    for content in (half * 2, iter([half, half])):
        assert http.post(UPSERT, content=content, headers=JSON).status_code == 413


def test_a_web_page_cannot_use_the_server(http):
    assert http.get("/collections", headers={"Host": "example.org"}).status_code == 403
    assert http.get("/collections", headers={"Host": "localhost:1"}).status_code == 200
    plain = {"Content-Type": "text/plain"}
    assert http.post(UPSERT, content='{"documents": []}', headers=plain).status_code == 415


def test_the_reference_and_the_metrics(http):
    http.post(SEARCH, json={"vectors": [[1, 0]]})
    assert "swagger" in http.get("/docs").text
    assert {"SearchRequest", "Document", "Hit"} <= http.get("/openapi.json").json()["components"][
        "schemas"
    ].keys()
    metrics = http.get("/metrics").text
    assert 'prpmi_index_passages{collection="base"} 1.0' in metrics
    assert 'prpmi_index_request_seconds_count{route="search",status="200"}' in metrics


def test_a_token_is_asked_for_and_a_stop_is_clean(tmp_path, documents):
    with Server(tmp_path, PRPMI_INDEX_TOKEN="the-right-token") as server:
        for token in ("", "the-wrong-token"):
            with pytest.raises(PrpmiError, match="PRPMI_INDEX_TOKEN"):
                Client(server.url, token=token).collections()
        assert Client(server.url, token="the-right-token").upsert(documents) == 600
        assert server.stop() == 0
    assert (tmp_path / "default.vectors").exists()


def test_serving_other_machines_needs_a_token(tmp_path, monkeypatch):
    monkeypatch.delenv("PRPMI_INDEX_TOKEN", raising=False)
    assert "needs a token" in cli("serve", tmp_path, "--host", "0.0.0.0").stderr


def test_the_command_on_a_served_folder(server, folder):
    found = cli("search", server.url, "kettle", "--json", "--mode=keyword", "--collection=base")
    assert json.loads(found.stdout)[0]["id"] == "a"
    assert "use its URL" in cli("add", server.folder, folder).stderr
    assert "Cannot listen" in cli("serve", folder, "--port", server.port).stderr


def test_the_command_adds_searches_and_deletes(tmp_path, folder):
    index = tmp_path / "index"
    assert "There is no index" in cli("search", index, "kettle").stderr
    assert "KEY=VALUE" in cli("add", index, folder, "--meta=team").stderr
    assert "6 documents" in cli("add", index, folder, "--meta=team=a=b").stdout
    assert "Nothing" in cli("search", index, "kx200", "--where=team!=a=b").stdout
    [got] = json.loads(cli("get", index, folder / "kettle.md", "--json").stdout)
    assert (got["title"], got["metadata"]) == ("Kettles: KX-200", {"team": "a=b"})
    assert "[papers/kettle.md, KX-200]" in cli("search", index, "kx200", "-k1").stdout
    assert cli("delete", index, "a", folder / "kettle.md").stdout == "Documents deleted: 2.\n"
    assert cli("delete", index, "a").exit_code == 1


def test_redirected_output_is_utf8_whatever_the_code_page(keyword_index):
    keyword_index.upsert([Document(id="a", text="Wrocław")])
    command = [sys.executable, "-m", "prpmi_index", "get", keyword_index.folder, "a"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "Wrocław" in printed.decode()


def test_the_service_unit_starts_a_server_that_logs_no_query(tmp_path):
    unit = (Path(__file__).parents[2] / "examples/prpmi-index.service").read_text()
    unit = unit.replace("/opt/prpmi/bin", str(Path(sys.executable).parent))
    (tmp_path / "a.service").write_text(unit)
    if shutil.which("systemd-analyze"):
        checked = ["systemd-analyze", "verify", tmp_path / "a.service"]
        assert "a.service" not in subprocess.run(checked, capture_output=True, text=True).stderr
    unit = re.sub("%([CLS])", rf"{tmp_path}/\1", unit).replace("8731", "0")
    lines = dict(re.findall(r"(?m)^(\w+)=(.*)", unit))
    (logs := tmp_path / "L" / lines["LogsDirectory"]).mkdir(parents=True)
    environment = dict(pair.split("=") for pair in lines["Environment"].split())
    environment["PRPMI_INDEX_TOKEN"] = "the-right-token"
    with Server(None, lines["ExecStart"].split(), **environment) as server:
        client = Client(server.url, token="the-right-token")
        client.upsert([Document(id="private", text="private", vector=[1])])
        assert client.search(["private"], mode="keyword")[0]
        httpx.get(f"{server.url}/collections?q=private", trust_env=False)
        assert server.stop() == 0
    log = (logs / "access.log").read_text()
    assert [(line["request"], line["status"]) for line in map(json.loads, log.splitlines())][
        2:
    ] == [
        ("POST /collections/default/search", 200),
        ("GET /collections", 401),
    ]
    assert not re.search("private|right-token", log)


def test_no_acknowledged_write_is_lost_to_kills(tmp_path):
    with Server(tmp_path / "index", TMPDIR=str(tmp_path)) as server:
        outcome = Storm(server).run(clients=32, kills=3, writes_between=80)
    assert outcome["acknowledged"] > 150
    assert (outcome["lost"], outcome["resurrected"], list(outcome["statuses"])) == (0, 0, [200])
