import pytest


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """Keep each test away from the user's cache and from the other tests'."""
    monkeypatch.setenv("PRPMI_CACHE", str(tmp_path_factory.mktemp("cache")))
