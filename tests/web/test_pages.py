"""The sites here are stand-ins, which `locate` passes off as public. Nothing else is reached."""

import socket
import time
from ipaddress import ip_address

import pytest
from stand_in import Says

from prpmi import Passage, PrpmiError, Request
from prpmi_plugins.web.pages import MAX_PAGE_BYTES, Fetcher, PageReader, is_public, public_address
from prpmi_plugins.web.searxng import Searxng, SearxngSettings

HTML = {"Content-Type": "text/html; charset=iso-8859-1"}
PAGE = Says(
    "<title>Amélie</title><script>Amélie 2001</script><h1>Shop</h1>Buy tickets."
    "<h1>Story</h1><p>Amélie (2001) is by Jeunet.</p>".encode("latin-1"),
    headers=HTML,
)


def locate(host):
    return "127.0.0.1" if host == "site.test" else public_address(host)


def moved(to):
    return Says(status=302, headers={"Location": to})


@pytest.fixture
def site(serve):
    def start(pages):
        server = serve(lambda seen: pages.get(seen.path, Says(status=404)))
        server.home = f"http://site.test:{server.server_port}"
        return server

    return start


def read(*urls, seconds=10):
    results = [Passage("snippet", url) for url in urls]
    passages = PageReader(Fetcher(locate), seconds).add_pages(results, "Amelie 2001")
    assert passages[: len(results)] == results
    return passages[len(results) :]


def paths(server):
    return sorted(seen.path for seen in server.seen)


def test_the_matching_part_of_a_page_is_read(site):
    server = site({"/old": moved("/film"), "/film": PAGE})
    url = f"{server.home}/old"
    assert read(url) == [Passage("Amélie (2001) is by Jeunet.", url, "Amélie")]
    assert server.seen[-1].headers["Host"] == f"site.test:{server.server_port}"


def test_robots_txt_is_fetched_once_and_honoured_after_redirects_too(site):
    rules = b"User-agent: *\nDisallow: /\n\nUser-agent: prpmi\nDisallow: /*.php$"
    server = site({"/robots.txt": rules, "/a.php": PAGE, "/b": moved("/a.php"), "/c": PAGE})
    found = read(*(server.home + path for path in ("/a.php", "/b", "/c")))
    assert [passage.source for passage in found] == [f"{server.home}/c"]
    assert paths(server) == ["/b", "/c", "/robots.txt"]


@pytest.mark.parametrize("status", [403, 429, 503])
def test_a_site_whose_rules_cannot_be_read_is_left_alone(site, status):
    server = site({"/robots.txt": Says(status=status), "/film": PAGE})
    assert not read(f"{server.home}/film")
    assert paths(server) == ["/robots.txt"]


def test_a_long_crawl_delay_allows_one_page(site):
    server = site({"/robots.txt": b"User-agent: *\nCrawl-delay: 600", "/a": PAGE, "/b": PAGE})
    assert len(read(f"{server.home}/a", f"{server.home}/b")) == 1


@pytest.mark.parametrize(
    "page",
    [
        Says(PAGE.body + b" " * MAX_PAGE_BYTES, headers=HTML),
        Says(PAGE.body, headers={"Content-Type": "application/pdf"}),
        Says(PAGE.body, 404, HTML),
        moved("/film"),
        moved("ftp://site.test/film"),
        moved("http://site.test:port/"),
    ],
    ids=["large", "no html", "missing", "loop", "other scheme", "bad address"],
)
def test_an_unreadable_page_leaves_its_snippet(site, page):
    assert not read(f"{site({'/film': page}).home}/film")


def test_a_slow_page_is_left_behind(site):
    slow = Says((time.sleep(0.05) or PAGE.body for _ in range(40)), headers=HTML)
    assert not read(f"{site({'/film': slow}).home}/film", seconds=0.2)


def test_a_private_address_is_not_reached_through_a_redirect(site):
    private = site({"/film": PAGE})
    by_page = site({"/film": moved(f"{private.url}/film")})
    by_rules = site({"/robots.txt": moved(f"{private.url}/robots.txt"), "/film": PAGE})
    assert not read(f"{by_page.home}/film", f"{by_rules.home}/film")
    assert "/film" in paths(by_page)
    assert not private.seen


def test_a_result_at_a_private_address_is_not_read(serve, site):
    private = site({"/film": PAGE})
    engine = serve({"results": [{"url": f"{private.url}/film", "content": "snippet"}]})
    retriever = Searxng(SearxngSettings(endpoint=engine.url, read_pages=True))
    assert [found.text for found in retriever.retrieve(Request("a", {}, "Amelie"))] == ["snippet"]
    assert not private.seen


def test_a_name_with_one_private_address_is_refused(monkeypatch):
    entries = [(0, 0, 0, "", (address, 0)) for address in ("1.2.3.4", "10.1.2.3")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: entries)
    with pytest.raises(PrpmiError, match="private address"):
        public_address("site.test")
    entries.pop()
    assert public_address("site.test") == "1.2.3.4"


def test_which_addresses_are_public():
    private = (
        "0.0.0.0 10.1.2.3 100.64.1.2 127.9.9.9 169.254.7.7 172.16.1.2 192.168.1.2 224.1.2.3 "
        ":: ::1 fc00::7 fe80::7 fec0::7 ff02::7 ::10.1.2.3 ::ffff:10.1.2.3 64:ff9b::10.1.2.3 "
        "2002:a01:203::"
    )
    public = "1.2.3.4 2a00:1::7 ::ffff:1.2.3.4 64:ff9b::1.2.3.4"
    assert not [text for text in private.split() if is_public(ip_address(text))]
    assert all(is_public(ip_address(text)) for text in public.split())
