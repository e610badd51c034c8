import sys
from pathlib import Path

import numpy as np
import pytest

from prpmi_index import Document, Index

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))  # for index_harness

FILMS = """\
{"id": "a", "title": "Harbour Lights (1998 film)", "text": "A 1998 drama directed by Ines Okafor."}
{"id": "b", "title": "Harbour Lights (2011 film)", "text": "A 2011 comedy directed by Tom Lind."}
{"id": "c", "title": "Harbour Lights Return", "text": "The 2011 Harbour Lights sequel."}
{"id": "d", "title": "Veldonia: Climate", "text": "Mild winters."}
{"id": "e", "title": "Veldonia: History", "text": "It became independent in 1921, after a war."}
"""


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "index") as opened:
        yield opened


@pytest.fixture
def keyword_index(tmp_path):
    with Index(tmp_path / "index", keywords_only=True) as opened:
        yield opened


@pytest.fixture
def folder(tmp_path):
    """A folder of documents."""
    path = tmp_path / "papers"
    path.mkdir()
    (path / "films.jsonl").write_text(FILMS)
    (path / "kettle.md").write_text("# Kettles\n\n## KX-200\n\nIt boils 1.7 litres of water.\n")
    return path


@pytest.fixture
def vectors():
    rows = np.random.default_rng(0).normal(size=(600, 16)).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture
def documents(vectors):
    return [
        Document(id=str(number), text=f"item n{number}", vector=vector.tolist())
        for number, vector in enumerate(vectors)
    ]
