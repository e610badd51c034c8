"""Stored indexes open whole, and survive a backup, a restore and a change of encoder."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from prpmi import PrpmiError
from prpmi.shared.models import DEFAULT_ENCODER, REVISIONS, SentenceEncoder
from prpmi_index import Changes, Document, Index, add_files, maintenance
from prpmi_index.cli import main
from prpmi_index.database import DATABASE
from prpmi_index.store import Store
from prpmi_index.tokens import Tokens

FIXTURES = Path(__file__).parents[1] / "fixtures"
E5 = "intfloat/e5-small-v2"


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def settings(folder):
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        return dict(database.execute("SELECT * FROM settings"))


def assert_as_stored(index):
    expected = json.loads((index.folder / "expected.json").read_text())
    assert index.files() == expected["digests"]
    for mode, results in expected["results"].items():
        found = index.search(expected["queries"], k=4, mode=mode, where=expected.get("where", ()))
        for hits, stored in zip(found, results, strict=True):
            assert [list(hit.passage[:4]) for hit in hits] == [hit[:4] for hit in stored]
            assert [hit.score for hit in hits] == pytest.approx([h[4] for h in stored], abs=1e-4)
    assert index.search(vectors=[[0, 1]], collection="own")[0][0].id == "y"
    assert index.get(["late"], collection="words")[0].text == "Written without a vector."


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FIXTURES / "index_v1_files", tmp_path / "old")


@pytest.mark.parametrize(("name", "version"), [("index_v1_files", "1"), ("index_v2", "2")])
def test_a_stored_index_gives_the_same_hits_before_and_after_a_writer(tmp_path, name, version):
    folder = shutil.copytree(FIXTURES / name, tmp_path / "index")
    for read_only, expected in ((True, version), (False, "2"), (True, "2")):
        with Index(folder, read_only=read_only) as index:
            assert_as_stored(index)
        assert settings(folder)["format"] == expected
    assert settings(folder)["revision"] == REVISIONS[E5]
    assert [g.collections for g in Tokens(folder).grants() or ()] == [("own",)] * (version == "2")


def test_a_migration_that_fails_leaves_format_1(old, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(Store, "add_text_digests")
        with pytest.raises(AttributeError):
            Index(old, keywords_only=True)
    assert settings(old)["format"] == "1"
    Index(old, keywords_only=True).close()


def test_a_migrated_index_finds_its_moved_folder_and_keeps_its_vectors(old, tmp_path, monkeypatch):
    for name, text in json.loads((old / "expected.json").read_text())["files"].items():
        (tmp_path / "moved" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "moved" / name).write_text(
            text.replace('{"id": "c", "text": "Withdrawn."}', "")
        )
    monkeypatch.delattr(SentenceEncoder, "encode")
    with Index(old) as index:
        before = index.collections(), [p[:4] for p in index.get(["manuals/kettle.md", "a"])]
        assert add_files(index, tmp_path / "moved") == Changes(moved=3)
        assert (
            index.collections(),
            [p[:4] for p in index.get(["manuals/kettle.md", "a"])],
        ) == before


def test_a_new_e5_index_uses_both_prefixes(tmp_path):
    with Index(tmp_path, encoder=E5) as index:
        index.upsert([Document(id="a", text="A kettle.")])
        [[hit]] = index.search(["teapot"], mode="vector")
    query, passage = SentenceEncoder(E5).encode(["query: teapot", "passage: A kettle."])
    assert hit.score == pytest.approx(query @ passage, abs=2e-3)


def test_a_backup_of_an_index_in_use_restores_whole(index, documents, vectors, tmp_path, caplog):
    index.upsert(documents[:50])
    index.load()
    before, file = index.search(["n1", "n2"], vectors=vectors[:2]), tmp_path / "copy.sqlite"
    assert cli("backup", index.folder, file).exit_code == 0
    assert "--overwrite" in cli("backup", index.folder, file).stderr
    assert "elsewhere" in cli("backup", index.folder, index.folder / DATABASE, "--overwrite").stderr
    index.delete(["1", "2"])
    assert "Another process" in cli("restore", file, index.folder, "--overwrite").stderr
    killed = shutil.copytree(index.folder, tmp_path / "killed")  # with its log
    assert "--overwrite" in cli("restore", file, killed).stderr
    for folder in (killed, tmp_path / "new"):
        assert cli("restore", file, folder, "--overwrite").exit_code == 0
        with Index(folder) as restored:
            assert restored.search(["n1", "n2"], vectors=vectors[:2]) == before
    assert not caplog.text


@pytest.mark.parametrize("size", [0, 10, 20_000])
def test_a_damaged_backup_replaces_nothing(old, tmp_path, size):
    data = (old / DATABASE).read_bytes()
    (tmp_path / "cut").write_bytes(data[:size])
    assert "Cannot use" in cli("restore", tmp_path / "cut", old, "--overwrite").stderr
    assert (old / DATABASE).read_bytes() == data


def test_reembedding_gives_what_a_new_index_would_and_keeps_own_vectors(old):
    assert "could not be loaded" in cli("reembed", old, "--encoder", old).stderr
    assert settings(old)["encoder"] == E5
    with Index(old) as index:
        index.load()
    with Index(old, read_only=True) as reader:
        assert cli("reembed", old, "--encoder", DEFAULT_ENCODER).exit_code == 0
        with pytest.raises(PrpmiError, match="new encoder"):
            reader.search(["teapot"])
    with Index(old, encoder=DEFAULT_ENCODER, read_only=True) as index:
        [hits] = index.search(["teapot"], mode="vector")
        query, *rows = SentenceEncoder().encode(["teapot", *(h.passage.titled_text for h in hits)])
        assert [hit.score for hit in hits] == pytest.approx(rows @ query, abs=2e-3)
        assert index.search(vectors=[[0, 1]], collection="own")[0][0].id == "y"
        assert index.search(["text"], mode="vector", collection="words")[0]


def test_vectors_of_two_origins_are_not_reembedded(old):
    with Index(old) as index:
        index.upsert([Document(id="mine", vector=[1] * 384)])
    with pytest.raises(PrpmiError, match="mixes"):
        maintenance.reembed(old, DEFAULT_ENCODER)
