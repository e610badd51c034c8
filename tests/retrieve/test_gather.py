import random
import threading
import urllib.request

import httpx
import pytest
from gathering import Stage, films
from stand_in import Says, StandIn

from prpmi import Field, Passage, PrpmiError, Request, Retriever
from prpmi.retrieve.gather import Gatherer
from prpmi.settings import Settings
from prpmi.shared import retries


class Echo(Retriever):
    def __init__(self, **flags):
        vars(self).update(flags)
        self.batches = []

    @property
    def requests(self):
        return [request for batch in self.batches for request in batch]

    def retrieve_batch(self, requests):
        self.batches.append(requests)
        return super().retrieve_batch(requests)

    def retrieve(self, request):
        return [Passage(request.query, "echo"), Field("length", "1", "echo", 0.5, direct=True)]


def web(**flags):
    return Echo(remote=True, query_only=True, **flags)


CONTACTS = {
    "firm": ["Acme Tools (ask bo@example.org)", "Brill Boats", "Crane Hire"],
    "contact": ["al@example.org", "bo@example.org", "cy@example.org"],
    "size": ["1", "2", "3"],
    "sector": ["", "marine", "building"],
}


def test_no_retrievers_give_no_evidence():
    stage = Stage(films(3, 2))
    assert stage.gather("genre").evidence == [(), ()]
    assert stage.gather_known("genre")["genre"].asked.all()
    assert stage.disclose("genre") == []


def test_a_local_retriever_gets_distinct_whole_rows_in_one_batch():
    echo = Echo()
    stage = Stage({name: cells * 2 for name, cells in CONTACTS.items()}, {"echo": echo})
    assert stage.disclose("sector") == []
    evidence = stage.gather_known("sector")["sector"].evidence
    assert evidence[:2] == evidence[2:]
    assert [len(batch) for batch in echo.batches] == [2]
    assert echo.requests[0].row == {"firm": "Brill Boats", "contact": "bo@example.org", "size": "2"}


def test_the_users_own_server_is_disclosed_but_asked_like_a_local_source():
    local, own = Echo(), Echo(remote=True, trusted=True, address="http://me:secret@index.test")
    stages = [Stage(CONTACTS, {"docs": echo}, max_queries=0) for echo in (local, own, own)]
    lines = stages[1].disclose("sector")
    assert lines[0] == "docs (http://[hidden]@index.test) gets up to 3 queries."
    assert "contact" in lines[1]
    assert all(stage.gather("sector").asked.all() for stage in stages)
    assert own.batches == local.batches * 2


def test_an_outside_service_sees_no_personal_identifier():
    echo = Echo(remote=True)
    stage = Stage(CONTACTS, {"echo": echo})
    assert "  Kept back as personal: contact" in stage.disclose("sector")
    stage.gather("sector")
    assert echo.requests[0].row == {"firm": "Acme Tools (ask )", "size": "1"}
    assert "@" not in str(echo.requests)


def test_named_columns_are_all_that_an_outside_service_sees():
    echo = Echo(remote=True)
    Stage(CONTACTS, {"echo": echo}, columns=["contact"]).gather("sector")
    assert echo.requests[0].row == {"contact": "al@example.org"}


def test_named_columns_also_narrow_a_saved_plan():
    echo, stage = Echo(remote=True), Stage(CONTACTS)
    gatherer = Gatherer({"echo": echo}, stage.plan, Settings(retrieval={"columns": ["size"]}))
    gatherer.gather("sector", stage.gaps("sector")["sector"])
    assert echo.requests == [Request("sector", {"size": "1"}, "1")]


def test_a_table_with_nothing_to_search_for_is_refused():
    table = {name: CONTACTS[name] for name in ("contact", "size")}
    with pytest.raises(PrpmiError, match=r"personal: contact.*retrieval\.columns"):
        Stage(table, {"web": web()})


def test_one_query_serves_every_gap_of_a_row():
    echo = web()
    stage = Stage(films(5, 4), {"web": echo}, cache_days=0)
    assert stage.gather("director").evidence == stage.gather("genre").evidence
    assert len(echo.requests) == 4
    assert not any(request.row for request in echo.requests)


@pytest.mark.parametrize(
    ("cap", "known", "asked", "filled"),
    [(30, 50, 10, 20), (30, 4, 4, 26), (1_200, 400, 300, 40), (0, 5, 0, 0)],
)
def test_the_cap_reserves_known_rows_and_leaves_gaps_the_rest(cap, known, asked, filled):
    stage = Stage(films(known, 40), {"web": web(), "local": Echo()}, max_queries=cap, cache_days=0)
    data, gaps = stage.gather_known("genre")["genre"], stage.gather("genre")
    assert data.asked.tolist() == [True] * asked + [False] * (known - asked)
    assert gaps.asked.tolist() == [True] * filled + [False] * (40 - filled)
    assert [len(found) for found in gaps.evidence] == [4] * filled + [2] * (40 - filled)


@pytest.mark.parametrize("seed", range(12))
def test_what_is_disclosed_is_what_is_sent_and_a_second_run_sends_nothing(seed):
    rng = random.Random(seed)
    table = {
        name: [rng.choice(["", *[f"{name} word {rng.randrange(kinds)}"] * 4]) for _ in range(30)]
        for name, kinds in {"title": 40, "maker": 9, "genre": 3}.items()
    }
    cap = rng.randrange(1, 60)
    runs = []
    for echo in (Echo(remote=True, query_only=seed % 2 == 0) for _ in range(2)):
        stage = Stage(table, {"web": echo}, max_queries=cap)
        lines = stage.disclose(*table)
        assert not echo.requests
        found = [*stage.gather_known(*table).values(), *map(stage.gather, table)]
        runs.append((lines, echo.requests, [(f.evidence, f.asked.tolist()) for f in found]))
    (lines, sent, first), second = runs
    assert f"gets {len(sent)} quer" in lines[0]
    assert len(sent) <= cap
    assert any(f"  Sample query: {request.query!r}" in lines for request in sent)
    assert all(name in lines[2] for name in table if any(name in r.query for r in sent))
    assert second == ([], [], first)


def test_other_settings_ask_afresh():
    def sent(echo, **plugin_settings):
        Stage(films(0, 2), {"web": echo}, {"web": plugin_settings}).gather("genre")
        return len(echo.requests)

    assert [sent(web()), sent(web()), sent(web(), depth=2), sent(web(site="b"))] == [2, 0, 2, 2]


@pytest.mark.parametrize(("allowed", "setting", "expected"), [(64, 12, 12), (3, 12, 3)])
def test_queries_run_at_once_within_both_limits(allowed, setting, expected):
    together, threads = threading.Barrier(expected, timeout=20), set()

    def retrieve(_):
        threads.add(threading.get_ident())
        together.wait()

    echo = web(concurrency=allowed, retrieve=retrieve)
    Stage(films(0, 24), {"web": echo}, concurrency=setting).gather("genre")
    assert len(threads) == expected


@pytest.mark.parametrize(
    "get",
    [
        lambda url: httpx.get(url).raise_for_status().text,
        lambda url: urllib.request.urlopen(url).read(),
    ],
    ids=["httpx", "urllib"],
)
def test_the_http_errors_of_a_strangers_retriever_are_retried(monkeypatch, get):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("CRM_TOKEN", "a-token-of-the-crm")
    with StandIn(Says(status=503), Says(status=429), b"found", Says(status=401)) as server:
        url = f"{server.url}/a-token-of-the-crm"
        echo = web(retrieve=lambda _: [Passage(str(get(url)), url)])
        [[found]] = Stage(films(0, 1), {"crm": echo}, cache_days=0).gather("genre").evidence
        with pytest.raises(PrpmiError, match=r"'crm' failed at test_gather\.py, .*401") as caught:
            Stage(films(0, 1), {"crm": echo}).gather("genre")
    assert len(server.seen) == 4
    assert "a-token" not in f"{found} {caught.value}"


def failing_late(_):
    yield Passage("a", "b")
    raise KeyError("city")


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"retrieve": failing_late}, "line .*KeyError: 'city'"),
        ({"retrieve": lambda _: "Oslo"}, "a list of Passage or Field objects, not 'Oslo'"),
        ({"retrieve": lambda _: Passage("a", "b")}, "a list of Passage"),
        ({"retrieve": lambda _: [{"text": "a"}]}, "Passage or Field objects"),
        ({"retrieve": lambda _: [Field("year", [1995], "b")]}, "are str"),
        ({"retrieve": lambda _: [Field("a", "b", "c", match=7)]}, "between 0 and 1"),
        ({"retrieve_batch": lambda _: []}, "0 answers to 1 requests"),
    ],
)
def test_a_broken_retriever_is_named(remote, methods, message):
    with pytest.raises(PrpmiError, match=f"The retriever 'mine' .*{message}"):
        Stage(films(0, 1), {"mine": Echo(remote=remote, **methods)}).gather("genre")
