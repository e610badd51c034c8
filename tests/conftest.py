import shutil

import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from prpmi.cli import main

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]
BROWSERS = {
    "chromium": (("chromium", "google-chrome"), {"args": OFFLINE}),
    "firefox": (
        ("firefox-esr", "firefox"),
        {"channel": "moz-firefox", "firefox_user_prefs": {"network.dns.disabled": True}},
    ),
}
"""The programs to look for, and how to launch them. The channel drives an unpatched Firefox."""


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """Keep each test away from the user's cache and from the other tests'."""
    monkeypatch.setenv("PRPMI_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    """Where the browsers save files. Playwright gets no download events from Firefox."""
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, downloads):
    programs, options = BROWSERS[request.param]
    path = next(filter(None, map(shutil.which, programs)), None)
    if not path:
        pytest.skip(f"needs {' or '.join(programs)} on PATH")
    with sync_playwright() as playwright:
        yield playwright[request.param].launch(
            executable_path=path, downloads_path=downloads, **options
        )


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run prpmi-cli in an empty folder, and expect an exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0, **options):
        result = CliRunner().invoke(main, map(str, arguments), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return invoke
