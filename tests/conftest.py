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


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """Keep each test away from the user's cache and from the other tests'."""
    monkeypatch.setenv("PRPMI_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run prpmi-cli in an empty folder, and expect an exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0, **options):
        result = CliRunner().invoke(main, map(str, arguments), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return invoke
