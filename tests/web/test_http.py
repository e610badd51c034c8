import gzip
import logging
import os
import time
from email.utils import formatdate

import pytest
from stand_in import Says

from prpmi import PrpmiError
from prpmi.shared import retries
from prpmi.shared.cache import DiskCache, cache_folder
from prpmi.shared.http import Service
from prpmi.shared.keys import key_from_environment, redact
from prpmi.shared.retries import TryAgain, asked_wait, retried

KEY = "k3y-0f-th1s-t3st"


class Pauses(list):
    """Stands in for the event that `retried` waits on."""

    def __bool__(self):
        return True

    def wait(self, seconds):
        self.append(seconds)


def test_a_passing_fault_is_retried(serve):
    server = serve(Says(status=503), Says(status=429), {"ok": True})
    assert Service("It").request("POST", server.url, json=[1]).json() == {"ok": True}
    assert [seen.json for seen in server.seen] == [[1]] * 3


def test_retries_end(serve):
    server = serve(Says(b"broken", 500))
    with pytest.raises(PrpmiError, match=r"It answered HTTP 500 \(broken\). Gave up after 4"):
        Service("It").request("GET", server.url)
    assert len(server.seen) == 4


def test_pauses_grow_and_are_never_shorter_than_asked(serve, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 1.0)
    server = serve(Says(status=429, headers={"Retry-After": "7"}), *[Says(status=429)] * 2, {})
    pauses = Pauses()
    retried(lambda: Service("It").send("GET", server.url), pauses)
    assert [int(pause) for pause in pauses] == [7, 2, 4]


def test_a_very_long_pause_stops_at_once(serve):
    server = serve(Says(status=429, headers={"Retry-After": "3600"}))
    with pytest.raises(PrpmiError, match="pause of 3,600 s"):
        Service("It").request("GET", server.url)


def test_forms_of_retry_after():
    assert asked_wait({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert 500 < asked_wait({"retry-after": formatdate(time.time() + 600, usegmt=True)}) <= 600
    assert [asked_wait({"retry-after": text}) for text in ("", "soon", "-3", "nan")] == [0] * 4


@pytest.mark.parametrize(
    ("says", "message"),
    [
        (Says(b"x" * 2_000), "over 1,000 bytes"),
        (Says(gzip.compress(b"x" * 50_000), headers={"Content-Encoding": "gzip"}), "over 1,000"),
        (Says(b"x", headers={"Content-Encoding": "gzip, gzip"}), "more than once"),
        (Says(b"<html>"), "not JSON"),
        (Says(status=302, headers={"Location": "/elsewhere"}), "redirects to '/elsewhere'"),
        (Says(b"no \x1b[31m such", 404), r"HTTP 404 \(no \[31m such\)"),
    ],
)
def test_bad_replies_stop_without_a_retry(serve, says, message):
    server = serve(says)
    with pytest.raises(PrpmiError, match=message):
        Service("It", max_bytes=1_000).request("GET", server.url).json()
    assert len(server.seen) == 1


def test_a_trickling_reply_runs_out_of_time(serve):
    server = serve(Says(time.sleep(0.02) or b"x" for _ in range(200)))
    with pytest.raises(TryAgain, match=r"within 0\.1 s"):
        Service("It", seconds=0.1).send("GET", server.url)


def test_a_dropped_connection_is_named(serve):
    server = serve(Says(b"cut", headers={"Content-Length": "99"}))
    with pytest.raises(PrpmiError, match=r"could not be reached at .* after 3 attempts"):
        Service("It").request("GET", server.url)


def test_a_key_reaches_neither_errors_nor_logs(serve, caplog):
    caplog.set_level(logging.DEBUG)
    server = serve(Says(f"{'.' * 290} {KEY}".encode(), 401, {"X-Echo": KEY}))
    with pytest.raises(PrpmiError) as caught:
        Service("It", key=KEY).request("GET", server.url, params={"k": KEY})
    assert "HTTP Request" in caplog.text
    assert KEY[:6] not in f"{caught.value} {caplog.text}"


def test_cookies_are_not_kept(serve):
    server = serve(Says({}, headers={"Set-Cookie": "visitor=1"}))
    for _ in range(2):
        Service("It").request("GET", server.url)
    assert "Cookie" not in server.seen[1].headers


def test_urls_lose_their_keys_and_passwords():
    assert redact("at https://me:pw@host/a?q=1&api_key=abc&b=2") == (
        "at https://[hidden]@host/a?q=1&api_key=[hidden]&b=2"
    )


def test_a_mangled_key_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("SOME_KEY", "“abc”")
    with pytest.raises(PrpmiError, match=r"^SOME_KEY holds characters"):
        key_from_environment("SOME_KEY")


def test_old_or_damaged_cache_entries_are_misses():
    DiskCache("test", days=1).put("key", ["data"])
    assert DiskCache("test", days=1).get("key") == ["data"]
    assert DiskCache("test", days=-1).get("key") is None
    [entry] = cache_folder("test").glob("*.json")
    entry.write_text('["da')
    assert DiskCache("test", days=1).get("key") is None


def test_a_cache_entry_is_deleted_once_no_recent_user_would_read_it():
    def age_all(days):
        for path in cache_folder("test").iterdir():
            os.utime(path, (time.time() - days * 86_400,) * 2)
        DiskCache("test", days=30)
        return len(list(cache_folder("test").glob("*.json")))

    DiskCache("test", days=365).put("key", ["data"])
    assert [age_all(40), age_all(400)] == [1, 0]
