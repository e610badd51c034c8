"""What is derived rebuilds itself, and an index of the user's own is never discarded."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from prpmi import KnownCells, PrpmiError, Request
from prpmi_index import Index, add_files
from prpmi_index.database import DATABASE
from prpmi_index.scratch import scratch_folder
from prpmi_plugins.docs.retriever import DocsRetriever
from prpmi_plugins.docs.settings import DocsSettings

DAMAGE = {
    "no database": lambda data: b"damaged" * 999,
    "cut short": lambda data: data[: len(data) // 2],
    "emptied": lambda data: b"",
    "lost pages": lambda data: data[:8192] + bytes(len(data) - 8192),
    "read-only": lambda data: data[:18] + b"\x09" + data[19:],
    "other words": lambda data: data.replace(b"Mild winters", b"Wild winters"),
    "no text": lambda data: data.replace(b"Mild", b"\xff\xff\xff\xff"),
    "other column": lambda data: data.replace(b"checksum TEXT", b"checkers TEXT"),
    "other encoder": lambda data: data.replace(b"MiniLM", b"MaxiLM"),
}


def answers(source, language_models=False):
    docs = DocsRetriever(DocsSettings(source=source))
    docs.fit(KnownCells({}, {}, [], np.empty(0, int), language_models=language_models))
    found = docs.retrieve(Request("climate", {"country": "Veldonia"}, "Veldonia"))
    docs._index.close()  # as at the end of a run
    return found


def cached_database():
    [path] = Path(os.environ["PRPMI_CACHE"]).rglob(DATABASE)
    return path


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_rebuilt_once(folder, caplog, damage):
    expected, path = answers(folder), cached_database()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert answers(folder) == answers(folder) == expected
    assert len(caplog.messages) == 1


def test_damaged_vectors_are_embedded_again(folder, caplog):
    expected, path = answers(folder, language_models=True), cached_database()
    assert answers(folder, language_models=True) == expected
    assert not caplog.text
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE vectors SET vector = zeroblob(length(vector))")
    path.with_name("default.vectors").unlink()
    assert answers(folder, language_models=True) == expected


def test_a_cache_holds_no_file_that_a_fresh_one_would_lack(folder):
    answers(folder)
    (folder / "films.jsonl").write_text("{broken")
    assert not answers(folder)


@pytest.mark.parametrize("damage", ["no database", "cut short", "lost pages"])
def test_a_damaged_index_of_the_users_own_is_left_as_it_is(keyword_index, folder, damage):
    add_files(keyword_index, folder)
    keyword_index.close()
    path = keyword_index.folder / DATABASE
    path.write_bytes(damaged := DAMAGE[damage](path.read_bytes()))
    with pytest.raises(PrpmiError, match="backup"):
        answers(path.parent)
    with pytest.raises(PrpmiError, match="backup"), Index(path.parent) as index:
        add_files(index, folder)
    assert path.read_bytes() == damaged


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_is_blamed_on_the_cache_and_harms_no_later_run(folder):
    script = """if True:
        import resource, sys
        from prpmi import KnownCells, Request
        from prpmi_plugins.docs.retriever import DocsRetriever, DocsSettings
        docs = DocsRetriever(DocsSettings(source=sys.argv[1]))
        docs.fit(KnownCells({}, {}, [], [], language_models=False))
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
        docs.retrieve(Request("size", {}, "KX-200"))
    """
    failed = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)
    assert "PRPMI_CACHE" in failed.stderr.splitlines()[-1]
    assert answers(folder)[0].text == "Mild winters."


def test_a_snapshot_that_cannot_be_saved_fails_no_write(keyword_index, folder, caplog):
    (keyword_index.folder / "default.keywords").mkdir()
    add_files(keyword_index, folder)
    keyword_index.close()
    assert "default.keywords" in caplog.text


def test_a_cleaned_temporary_folder_spoils_no_later_start(keyword_index, folder):
    add_files(keyword_index, folder)
    expected = keyword_index.search(["kettles"])
    scratch = Path(keyword_index._collection("default").searcher.keywords._folder.name)
    for path in scratch.glob("*.idx"):
        path.unlink()
    keyword_index.close()
    with Index(keyword_index.folder, keywords_only=True) as index:
        assert index.search(["kettles"]) == expected


def test_a_process_outlives_its_temporary_folder(keyword_index, folder):
    with scratch_folder() as name:
        shutil.rmtree(Path(name).parents[1])
    add_files(keyword_index, folder)
    assert keyword_index.search(["kettles"])[0]
