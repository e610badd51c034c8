import json
from concurrent.futures import ThreadPoolExecutor

import anyio
import httpx
import pandas as pd
import pytest

from prpmi import Imputer, Retriever
from prpmi.server.app import MAX_BODY_BYTES
from prpmi.server.service import MAX_RECORDS, MAX_WAITING, Service

JSON = {"Content-Type": "application/json"}
BAD = [
    ("{", 400, "not JSON"),
    ('{"records": [{"latitude": NaN}]}', 400, "not JSON"),
    ('{"records": [{"city": "\\ud800"}]}', 400, "not JSON"),
    ('{"records": [{"city": ' + "[" * 300 + "]" * 300 + "}]}", 422, "nested at most"),
    ([], 422, "body"),
    ({"record": {}}, 422, "records"),
    ({"records": [7]}, 422, "records.0"),
    ({"records": [{}] * (MAX_RECORDS + 1)}, 422, "at most 1000"),
    ({"records": [{}, {"city": "x" * 10_001}]}, 422, "records.1.city"),
    ({"records": [{"ciudad": "Oslo"}]}, 422, "no key names a column"),
]


@pytest.fixture
def http(address):
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        yield client


def post(http, body):
    return http.post("/fill", content=body if type(body) is str else json.dumps(body), headers=JSON)


def test_records_keep_their_keys_and_types(http):
    given = {"ticket": {"n": [1, 2.0]}, "Currency": None, "CITY": "Osaka", "country": "Japan"}
    reply = post(http, {"records": [given, {"country": "Japan", "latitude": "35.5"}]}).json()
    first, second = reply["records"]
    assert list(first.items())[:4] == list((given | {"Currency": "JPY"}).items())
    assert (first["continent"], second["latitude"]) == ("Asia", "35.5")
    assert type(post(http, {"records": [given]}).json()["records"][0]["latitude"]) is float
    cells = {(cell["row"], cell["column"]): cell for cell in reply["cells"]}
    assert (cells[2, "currency"]["value"], cells[2, "currency"]["basis"]) == ("JPY", "predicted")
    assert post(http, {"records": []}).json() == {"records": [], "cells": []}


def test_32_clients_get_the_library_s_answers_or_clear_refusals(http, table, model):
    records = json.loads(table.drop(columns="currency").to_json(orient="records"))
    expected = Imputer.load(model).impute(records).table

    def ask(number):
        if number % 3:
            row = number % len(records)
            return post(http, {"records": [records[row]]}).json()["records"] == [expected[row]]
        body, status, cause = BAD[number // 3 % len(BAD)]
        reply = post(http, body)
        return reply.status_code == status and cause in reply.json()["detail"]

    with ThreadPoolExecutor(32) as pool:
        assert [n for n, right in enumerate(pool.map(ask, range(400))) if not right] == []
    assert post(http, " " * (MAX_BODY_BYTES + 1)).status_code == 413


def test_completion_the_reference_and_the_metrics(http):
    reply = http.post("/complete", json={"record": {"Country": "Japan", "ticket": 7}}).json()
    assert reply["suggestions"]["currency"][0]["value"] == "JPY"
    reply = http.post("/complete", json={"record": {"Latitude": "abc"}}).json()
    assert list(reply["ignored"]) == ["latitude"]
    post(http, {"records": [{"country": "Japan"}]})
    assert 'prpmi_gaps_total{column="currency",outcome="filled"}' in http.get("/metrics").text
    assert {"/fill", "/complete", "/health"} <= http.get("/openapi.json").json()["paths"].keys()
    assert http.get("/fields", headers={"Host": "example.org"}).status_code == 403


def test_a_token_and_a_lookup(serve, model, cli, tmp_path, monkeypatch):
    (rates := tmp_path / "rates.csv").write_text("country,currency\nJapan,Yen\n")
    with serve("--lookup", f"currency from {rates} on country", token="the-right-token") as url:
        http = httpx.Client(base_url=url, trust_env=False)
        assert [http.get(path).status_code for path in ("/health", "/fields")] == [200, 401]
        http.headers["Authorization"] = "Bearer the-right-token"
        reply = post(http, {"records": [{"country": "Japan"}, {"country": "Norway"}]}).json()
    assert [record.get("currency") for record in reply["records"]] == ["Yen", None]
    monkeypatch.delenv("PRPMI_TOKEN", raising=False)
    assert "needs a token" in cli("serve", model, "--host", "0.0.0.0", status=1).stderr


def test_a_failure_or_a_full_queue_hits_only_the_requests_concerned(table):
    class Picky(Retriever):
        def retrieve(self, request):
            assert request.row.get("city") != "Atlantis"

    imputer = Imputer("currency", preset="fast", retrievers=[Picky()]).fit(table)
    service, faults = Service(imputer.model_, imputer._resumed()), {}

    async def ask(number):
        try:
            await service.fill([{"city": "Atlantis" if number == 2 else "Oslo"}])
        except ValueError as error:
            faults[number] = type(error).__name__

    async def crowd():
        async with anyio.create_task_group() as group:
            for number in range(MAX_WAITING + 1):
                group.start_soon(ask, number)

    anyio.run(crowd)
    assert faults == {2: "PrpmiError", MAX_WAITING: "BusyError"}


def test_truth_values_and_added_numbers_take_json_types():
    table = pd.DataFrame({"zip": ["01067", "10115"] * 10, "open": ["True", "False"] * 10})
    source = pd.DataFrame({"zip": ["10115"], "fee": [4.5]})
    lookup = {"column": "fee", "table": source, "on": "zip"}
    imputer = Imputer(preset="fast", add="fee", lookup=lookup).fit(table)
    service = Service(imputer.model_, imputer._resumed())
    first, second = (anyio.run(service.fill, [one]) for one in ({"zip": "10115"}, {"open": False}))
    assert first.records == [{"zip": "10115", "open": False, "fee": 4.5}]
    assert second.records[0]["zip"] == "10115"
