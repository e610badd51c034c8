"""`--engine ray` on a real, private Ray."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from prpmi.io.table import CHUNK_ROWS

pytest.importorskip("ray")

PLUGIN = """
import os, signal
from pathlib import Path
from prpmi import Field, Plugin, Retriever, hookimpl

class Atlas(Retriever):
    remote = {remote}
    batches = 0

    def retrieve_batch(self, requests):
        self.batches += 1
        if self.batches == 2 and "RAY_RAYLET_PID" in os.environ and Path("doomed").exists():
            Path("doomed").rename("killed")
            os.kill(os.getpid(), signal.SIGKILL)
        return [
            [Field("land", "Italy", source="atlas")] * (request.row.get("city") == "Bari")
            for request in requests
        ]

@hookimpl
def prpmi_retrievers():
    yield Plugin("atlas", lambda settings: Atlas())
"""
SAVED = ("--model", "model", "--plugin", "./atlas.py")


@pytest.fixture
def model(cli, parts):
    """A saved model whose retriever kills its worker once, midway, if the file "doomed" exists."""
    Path("atlas.py").write_text(PLUGIN.format(remote=False))
    cli("fit", "shops.csv", "--preset", "fast", "--plugin", "./atlas.py", "-o", "model")


def run_on_ray_and_lose_a_worker(*arguments):
    Path("doomed").touch()
    refused = Path("refused.txt").resolve()
    done = subprocess.run(
        [sys.executable, "-c", "from prpmi.cli import main; main()", "run", *arguments, *SAVED],
        env={
            **os.environ,
            "RAY_ADDRESS": "local",
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).with_name("site")), *sys.path]),
            "REFUSED_HOSTS": str(refused),
        },
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    assert Path("killed").exists()
    assert not refused.exists(), refused.read_text()
    assert not done.stdout
    return done.stderr


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def test_a_file_gets_the_same_fills_in_the_same_order(cli, model, shops):
    shops(2 * CHUNK_ROWS + 100).to_csv("large.csv", index=False)
    for folder in ("local", "ray"):
        Path(folder).mkdir()
    said = cli("run", "large.csv", *SAVED, "-o", "local/out.csv")
    on_ray = run_on_ray_and_lose_a_worker("large.csv", "-o", "ray/out.csv", "--engine", "ray")
    assert contents("ray") == contents("local")
    assert said.partition("Wrote")[0] in on_ray


def test_a_folder_gets_the_same_files(cli, model):
    cli("run", "parts", *SAVED, "-o", "local")
    run_on_ray_and_lose_a_worker("parts", "-o", "ray", "--engine", "ray")
    assert contents("ray") == contents("local")


def test_what_workers_cannot_do_is_refused_before_ray_starts(cli, parts, monkeypatch):
    Path("atlas.py").write_text(PLUGIN.format(remote=True))
    ray = ("run", "--engine", "ray")
    assert "query cap" in cli(*ray, "shops.csv", "--plugin", "./atlas.py", status=1)
    assert "pipe" in cli(*ray, "-", input="a,b\n1,2\n", status=1)
    assert "--draws" in cli(*ray, "shops.csv", "--draws", 2, status=1)
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install 'prpmi[ray]'" in cli(*ray, "shops.csv", status=1)
