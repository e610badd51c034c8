"""The manual's snippets run as they stand, in a folder that holds `examples/`.

A page's `python` blocks and the `$ prpmi-cli` lines of its `console` blocks run in order. Put a
command that needs a key, a service or the reader's own file in an `sh` block, which is not run.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from prpmi.cli import main

ROOT = Path(__file__).parents[2]
COMMAND = re.compile(r"^\$ prpmi-cli (.*)", re.MULTILINE)


def snippets(page):
    blocks = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [block for block in blocks if block.info in ("python", "console")]


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if snippets(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_of_a_page_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in snippets(page):
        if block.info == "python":
            lines_above = "\n" * (block.map[0] + 1)  # so that a traceback shows the page's line
            exec(compile(lines_above + block.content, page, "exec"), names)
            continue
        for command in COMMAND.findall(block.content.replace("\\\n", " ")):
            arguments = shlex.split(command, comments=True)
            done = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert done.exit_code == 0, f"prpmi-cli {command}\n{done.output}"
