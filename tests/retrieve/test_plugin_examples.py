import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from gathering import films
from stand_in import StandIn

from prpmi.plugins.registry import Registry
from prpmi.testing import check_masking, check_retriever

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
TUTORIAL = re.findall(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)


def run(*command, cwd, **variables):
    environment = os.environ | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def fill_countries(folder, *options, **variables):
    cli = Path(sys.executable).with_name("prpmi-cli")
    command = ["run", EXAMPLES / "capitals.csv", "-o", "out.csv", "--preset=fast"]
    run(cli, *command, *options, cwd=folder, **variables)
    assert (folder / "out.csv").read_text().endswith("Peru,Lima\n")
    return (folder / "out.cells.csv").read_text()


@pytest.mark.parametrize(
    "name", ["my_retriever.py", "remote_retriever.py", "my_prompt_encoder.py", "my_backbone.py"]
)
def test_the_tutorial_shows_the_example_files(name):
    assert any((EXAMPLES / name).read_text().endswith(snippet) for snippet in TUTORIAL)


def test_the_example_masking_keeps_the_contract():
    registry = Registry()
    registry.add_file(EXAMPLES / "my_masking.py")
    check_masking(registry.build("masking strategy", "last", {}))


def test_a_plugin_file_needs_no_packaging(tmp_path):
    assert "my atlas" in fill_countries(tmp_path, "--plugin", EXAMPLES / "my_retriever.py")


def test_the_remote_example_keeps_the_contract(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    registry = Registry()
    [name] = registry.add_file(EXAMPLES / "remote_retriever.py")
    with StandIn(lambda seen: [{"text": seen.params["q"], "url": "u", "title": "t"}]) as server:
        settings = {name: {"endpoint": server.url}}
        check_retriever(lambda: registry.build("retriever", name, settings), films(2, 1), "genre")


def test_the_example_package_installs_and_fills(tmp_path):
    package, site = EXAMPLES / "plugin_package", str(tmp_path / "site")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, package, cwd=tmp_path)
    own_tests = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", package / "tests"]
    run(*own_tests, cwd=tmp_path, PYTHONPATH=site)
    (tmp_path / "facts.json").write_text(
        '{"Norway": {"capital": "Oslo"}, "Peru": {"capital": "Lima"}}'
    )
    options = ["--plugin=lookup", "--set=lookup.file=facts.json", "--set=lookup.key=country"]
    assert "facts.json: Peru" in fill_countries(tmp_path, *options, PYTHONPATH=site)
