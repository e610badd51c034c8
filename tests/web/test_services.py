import logging
import os
import random
import re
from pathlib import Path

import pytest
from gathering import Stage, films
from stand_in import Says

import prpmi_plugins.web
from prpmi import Passage, PrpmiError, Request
from prpmi.plugins.registry import Registry
from prpmi.shared.retries import TryAgain
from prpmi.testing import check_retriever
from prpmi_plugins.web.google import PROVIDERS
from prpmi_plugins.web.search import plain

KEY = "0123456789abcdef"
URL = "https://films.example/heat"
HIT = {"title": "Heat", "link": URL, "snippet": "By Michael Mann."}
REPLIES = {
    "serper": {"organic": [HIT]},
    "serpapi": {"search_metadata": {"status": "Success"}, "organic_results": [HIT]},
    "web_search_service": {
        "searchResults": [
            {
                "title": "Heat",
                "displayUrl": "films.example/heat",
                "snippet": "By <b>Michael</b> Mann.",
            }
        ]
    },
    "searxng": {"results": [{"title": "Heat", "url": URL, "content": "By Michael Mann."}]},
    "wikipedia": {
        "query": {"pages": [{"title": "Heat", "extract": "By Michael Mann.", "index": 1}]}
    },
}


def build(name, **settings):
    registry = Registry()
    registry.add("web", lambda: prpmi_plugins.web)
    return registry.build("retriever", name, {name: settings})


@pytest.fixture
def service(serve, monkeypatch):
    """Builds the named service's retriever against a stand-in that gives `replies`."""

    def start(name, *replies, **settings):
        server = serve(*replies or [REPLIES[name]])
        if name == "web_search_service":
            settings |= {"client_id": "partner", "ip_address": "192.0.2.1"}
        if name in PROVIDERS:
            monkeypatch.setenv(PROVIDERS[name].variable, KEY)
            name = "google"
        return build(name, endpoint=server.url, **settings), server

    return start


def search(retriever, query="Heat 1995"):
    return retriever.retrieve(Request("director", {}, query))


def gather(retriever, gaps=1, **retrieval):
    return Stage(films(0, gaps), {"web": retriever}, **retrieval).gather("director").evidence


def failures(retriever, gaps=1, **retrieval):
    return Stage(films(0, gaps), {"web": retriever}, **retrieval).gather("director").failures


def google_error(code, status, message):
    return Says({"error": {"code": code, "status": status, "message": message}}, code)


@pytest.mark.parametrize("name", REPLIES)
def test_results_become_passages(service, name):
    retriever, server = service(name)
    source = f"{server.url}/wiki/Heat" if name == "wikipedia" else URL
    assert not server.seen
    assert search(retriever) == [Passage("By Michael Mann.", source, "Heat")]
    check_retriever(lambda: retriever, films(2, 1), "director")


def test_what_serper_is_sent(service):
    retriever, server = service("serper", country="de", language="fr")
    search(retriever)
    [seen] = server.seen
    assert (seen.method, seen.path, seen.headers["X-API-KEY"]) == ("POST", "/search", KEY)
    assert seen.json == {"q": "Heat 1995", "num": 5, "gl": "de", "hl": "fr"}


def test_what_serpapi_is_sent(service):
    retriever, server = service("serpapi")
    search(retriever)
    assert server.seen[0].path == "/search.json"
    assert server.seen[0].params == {"engine": "google", "q": "Heat 1995", "api_key": KEY}


def test_what_the_web_search_service_is_sent(service):
    retriever, server = service("web_search_service")
    search(retriever)
    [seen] = server.seen
    assert (seen.path, seen.headers["X-Goog-Api-Key"]) == ("/v1:search", KEY)
    assert seen.params == {
        "searchQuery.query": "Heat 1995",
        "clientContext.clientId": "partner",
        "userContext.ipAddress": "192.0.2.1",
        "pageSize": "5",
    }


def test_what_searxng_is_sent(service):
    retriever, server = service("searxng", language="de")
    search(retriever)
    assert server.seen[0].path == "/search"
    assert server.seen[0].params == {"q": "Heat 1995", "format": "json", "language": "de"}


def test_wikipedia_is_told_who_asks_and_read_in_rank_order(service):
    pages = [{"title": "B/b c", "extract": "b", "index": 2}, {"title": "A", "index": 1}]
    retriever, server = service("wikipedia", {"query": {"pages": pages}}, contact="me@example.org")
    assert [found.source for found in search(retriever)] == [
        f"{server.url}/wiki/A",
        f"{server.url}/wiki/B%2Fb_c",
    ]
    [seen] = server.seen
    assert seen.headers["User-Agent"].endswith(" (me@example.org)")
    assert (seen.params["maxlag"], seen.params["gsrsearch"]) == ("5", "Heat 1995")
    assert retriever.concurrency == 1


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("serper", {"knowledgeGraph": {"title": "Heat", "attributes": {"director": "Mann"}}}),
        ("serpapi", {"knowledge_graph": {"title": "Heat", "director": "Mann", "cast": [{}]}}),
        ("serpapi", {"answer_box": {"title": "Heat", "answer": "director: Mann."}}),
        (
            "searxng",
            {
                "results": [],
                "infoboxes": [{"attributes": [{"label": "director", "value": "Mann"}]}],
            },
        ),
        ("searxng", {"results": [{"url": None, "title": None, "content": "director: Mann."}]}),
    ],
)
def test_panels_and_results_without_an_address_are_read(service, name, reply):
    [found] = search(service(name, reply)[0])
    assert found.text == "director: Mann."
    assert found.source


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("serper", {"organic": []}),
        ("serpapi", {"search_metadata": {"status": "Success"}, "error": "No results."}),
        ("web_search_service", {}),
        ("searxng", {"results": [], "unresponsive_engines": []}),
        ("wikipedia", {"batchcomplete": True}),
    ],
)
def test_no_results_is_an_answer_and_is_cached(service, name, reply):
    retriever, server = service(name, reply)
    assert gather(retriever) == gather(retriever) == [()]
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("name", "says", "cause"),
    [
        ("serper", Says({"message": "Unauthorized."}, 403), "refuses the key in SERPER_API_KEY"),
        ("serper", Says({"message": "Not enough credits"}, 400), "credit .* is spent"),
        ("serper", Says(["organic"]), "not a search reply"),
        ("serpapi", Says({"error": f"Invalid API key {KEY}"}, 401), "key in SERPAPI_API_KEY"),
        ("serpapi", Says({"error": "Your account has run out of searches."}, 429), "is spent"),
        ("web_search_service", google_error(403, "PERMISSION_DENIED", "No."), "closed on 2027"),
        (
            "web_search_service",
            google_error(400, "INVALID_ARGUMENT", "API key not valid"),
            "key in",
        ),
        ("web_search_service", google_error(429, "", "Queries per day"), "day's quota"),
        ("searxng", Says(b"Forbidden", 403), r"add json to search\.formats"),
        ("searxng", Says(b"<html>"), "not JSON"),
        ("wikipedia", Says(b"Set a user agent", 403), r"wikipedia\.contact"),
    ],
)
def test_errors_that_stop_the_run(service, name, says, cause):
    retriever, server = service(name, says)
    with pytest.raises(PrpmiError, match=cause) as caught:
        gather(retriever)
    assert len(server.seen) == 1
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "says", "advice"),
    [
        ("serper", Says({"message": "Too many requests"}, 429), "Too many requests"),
        ("serper", Says({"message": "Slow down"}, 400), "Slow down"),
        ("serpapi", Says({"error": "Hourly throughput exceeded"}, 429), "hourly limit"),
        ("serpapi", Says({"error": "Internal"}, 500), "Internal"),
        ("serpapi", Says({"error": "Unavailable"}, 503), "Unavailable"),
        ("serpapi", Says({"search_metadata": {"status": "Error"}, "error": "Failed"}), "Failed"),
        ("web_search_service", google_error(429, "", "Queries per minute per user"), "per minute"),
        ("searxng", Says(b"Too Many Requests", 429), "limiter"),
        ("searxng", Says({"results": [], "unresponsive_engines": [["a", "CAPTCHA"]]}), "CAPTCHA"),
        ("wikipedia", Says(status=429, headers={"Retry-After": "0"}), r"wikipedia\.contact"),
    ],
)
def test_errors_that_are_retried_and_never_cached(service, name, says, advice):
    retriever, server = service(name, says)
    assert re.search(f"{advice}.*Gave up", failures(retriever)[0])
    server.replies = [says, says, REPLIES[name]]
    assert gather(retriever)[0][0].text == "By Michael Mann."


@pytest.mark.parametrize(
    ("name", "says", "cause"),
    [
        ("serpapi", Says({"error": f"Missing query for {KEY}"}, 400), "Missing query"),
        ("web_search_service", google_error(400, "INVALID_ARGUMENT", "Bad size"), "Bad size"),
        ("searxng", Says(b"Too long", 414), "Too long"),
        ("wikipedia", Says({"error": {"code": "request_too_long"}}), "request_too_long"),
    ],
)
def test_a_refused_query_costs_its_own_gap_on_every_run(service, name, says, cause):
    def refuse_odd_rows(seen):
        return says if re.search(r"number \d*[13579]\b", str(seen.params)) else REPLIES[name]

    retriever, server = service(name, refuse_odd_rows)
    for sent in (30, 45):
        failed = failures(retriever, 30)
        assert (list(failed), len(server.seen)) == (list(range(1, 30, 2)), sent)
        assert all(cause in reason and KEY not in reason for reason in failed.values())


def test_a_run_of_failures_stops_the_job(service):
    retriever, server = service("serpapi", REPLIES["serpapi"], Says(b"Down", 503))
    with pytest.raises(PrpmiError, match=r"10 queries in a row failed.*Down"):
        gather(retriever, 200, concurrency=1)
    assert len(server.seen) < 100


def test_engines_that_are_always_suspended_do_not_spoil_an_empty_result(service):
    down = {"unresponsive_engines": [["a", "Suspended: CAPTCHA"]]}
    more = {"results": [], "unresponsive_engines": [["a", "Suspended"], ["b", "timeout"]]}
    retriever, server = service("searxng", REPLIES["searxng"] | down, {"results": []} | down, more)
    assert list(failures(retriever, 3, concurrency=1)) == [2]
    assert len(server.seen) == 2 + 5


@pytest.mark.parametrize(
    ("code", "asked", "wait"), [("maxlag", "12", 12), ("cirrussearch-backend-error", "1", 5)]
)
def test_wikipedia_waits_out_its_lag(service, code, asked, wait):
    lag = Says({"error": {"code": code}}, headers={"Retry-After": asked})
    with pytest.raises(TryAgain) as caught:
        search(service("wikipedia", lag)[0])
    assert caught.value.wait == wait


def test_spent_credit_keeps_what_was_paid_for_even_under_a_new_key(service, monkeypatch):
    spent = Says({"message": "Not enough credits"}, 400)
    retriever, server = service("serper", *[REPLIES["serper"]] * 6, spent)
    with pytest.raises(PrpmiError, match="running again sends only the rest"):
        gather(retriever, 50, concurrency=4)
    assert len(server.seen) <= 6 + 4
    server.replies, server.seen = [REPLIES["serper"]], []
    monkeypatch.setenv("SERPER_API_KEY", KEY[::-1])
    assert all(gather(build("google", endpoint=server.url), 50))
    assert len(server.seen) == 50 - 6


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_key_reaches_no_log_cache_state_or_evidence(service, caplog, name):
    caplog.set_level(logging.DEBUG)
    echo = {"title": KEY, "link": f"{URL}?k={KEY}", "snippet": f"Sent with {KEY}"}
    retriever, _ = service(
        name, {part: [echo] for part in ("organic", "organic_results", "searchResults")}
    )
    lines = Stage(films(0, 1), {"web": retriever}).disclose("director")
    evidence = gather(retriever)
    [stored] = Path(os.environ["PRPMI_CACHE"]).rglob("*.json")
    assert "Sent with" in stored.read_text()
    kept = [caplog.text, stored.read_text(), lines, evidence, retriever.state(), retriever.settings]
    assert KEY not in str(kept)


def test_the_provider_follows_the_key_unless_named(monkeypatch):
    monkeypatch.setenv("SERPAPI_API_KEY", KEY)
    assert build("google").address == "https://serpapi.com/search.json"
    monkeypatch.setenv("SERPER_API_KEY", KEY)
    assert build("google").address == "https://google.serper.dev/search"
    assert build("google", provider="serpapi").address == "https://serpapi.com/search.json"


@pytest.mark.parametrize(
    ("variable", "name", "settings", "message"),
    [
        ("", "google", {}, r"(?s)SERPER_API_KEY: sign up.*--plugin wikipedia.*--plugin searxng"),
        ("SERPER_API_KEY", "google", {"provider": "serpapi"}, "SERPAPI_API_KEY: sign up"),
        ("GOOGLE_CSE_ID", "google", {}, "closed its Custom Search"),
        ("GOOGLE_API_KEY", "google", {}, "closed its Custom Search"),
        ("SERPER_API_KEY", "google", {}, "key of Google's.*closed its Custom Search"),
        ("", "google", {"endpoint": "https://a.example/customsearch/v1"}, "closed its Custom"),
        ("GOOGLE_WEB_SEARCH_API_KEY", "google", {}, r"google\.client_id"),
        ("", "google", {"endpoint": "localhost:80"}, r"google\.endpoint: expected an address"),
        ("", "searxng", {}, r"--set searxng\.endpoint="),
        ("SEARXNG_URL", "searxng", {}, "expected an address"),
        ("", "wikipedia", {"language": "a.example/"}, r"wikipedia\.language"),
    ],
)
def test_a_service_that_is_not_set_up_says_how(monkeypatch, variable, name, settings, message):
    if variable:
        monkeypatch.setenv(variable, "AIza" + KEY)
    with pytest.raises(PrpmiError, match=message):
        search(build(name, **settings))


def test_cell_text_is_never_a_search_operator():
    assert plain('!! !g :de -Up site:x.example "Who?" OR AC/DC 3:10 to C++ Sci-Fi') == (
        "g de Up site x.example Who or AC/DC 3:10 to C++ Sci-Fi"
    )
    rng = random.Random(0)
    for _ in range(500):
        query = plain("".join(rng.choices('a1 !:-"*<', k=12)))
        assert not any(word[0] in '!:-"*<' or "a:a" in word for word in query.split())
