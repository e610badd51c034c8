"""Each file has a name of its own, and only a file that is known to be gone is removed."""

import shutil

import pytest
from click.testing import CliRunner
from index_harness import Server

from prpmi import PrpmiError
from prpmi_index import Changes, Client, Document, add_files, file_digest
from prpmi_index.cli import main
from prpmi_index.records import FileRecord


@pytest.fixture
def twins(tmp_path):
    """Two folders of one name, whose files have the same names and ids."""
    folders = [tmp_path / owner / "docs" for owner in ("north", "south")]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "readme.md").write_text(f"Readme of the {folder.parent.name}.")
        (folder / "a.jsonl").write_text(f'{{"id": 1, "text": "Record of {folder.parent.name}."}}')
    return folders


def found(index, query):
    return sorted((hit.id, hit.source, hit.text) for hit in index.search([query])[0])


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_files_of_one_name_get_ids_and_sources_of_their_own(keyword_index, twins):
    for folder in twins:
        add_files(keyword_index, folder)
    assert found(keyword_index, "readme record") == [
        ("1", "docs/a.jsonl, id 1", "Record of north."),
        ("1", "south/docs/a.jsonl, id 1", "Record of south."),
        ("docs/readme.md", "docs/readme.md", "Readme of the north."),
        ("south/docs/readme.md", "south/docs/readme.md", "Readme of the south."),
    ]
    assert keyword_index.delete(["docs/readme.md", "docs/a.jsonl"]) == 2
    (twins[1] / "readme.md").write_text("New readme.")
    assert add_files(keyword_index, twins[1]) == Changes(read=1, unchanged=1)
    assert found(keyword_index, "readme") == [(*["south/docs/readme.md"] * 2, "New readme.")]


def test_a_server_tells_files_apart_too(tmp_path, twins):
    with Server(tmp_path / "index") as server:
        assert cli("add", server.url, *(folder / "readme.md" for folder in twins)).exit_code == 0
        assert cli("delete", server.url, "readme.md").stdout == "Documents deleted: 1.\n"
        assert [name for name, *_ in found(Client(server.url), "readme")] == ["docs/readme.md"]


def test_an_id_that_two_files_hold_is_refused_and_changes_nothing(keyword_index, twins):
    for folder in twins:
        add_files(keyword_index, folder)
    with pytest.raises(PrpmiError, match=r"north.*south"):
        keyword_index.delete(["docs/readme.md", "1"])
    with pytest.raises(PrpmiError, match=r"north.*south"):
        keyword_index.upsert([Document(id="1", text="By hand.")])
    assert len(found(keyword_index, "readme record")) == 4
    assert keyword_index.delete(["south/docs/a.jsonl, id 1"]) == 1
    assert [text for *_, text in found(keyword_index, "record")] == ["Record of north."]
    assert keyword_index.delete([f"{twins[0] / 'a.jsonl'}, id 1"]) == 1


def test_a_document_written_by_hand_keeps_its_id_among_files(keyword_index, twins):
    keyword_index.upsert([Document(id="1", text="By hand.")])
    for folder in twins:
        add_files(keyword_index, folder)
    assert keyword_index.upsert([Document(id="1", text="Record by hand.")]) == 1
    assert keyword_index.delete(["1"]) == 1
    assert len(found(keyword_index, "record")) == 2


def test_files_that_were_stored_under_one_name_are_parted(keyword_index, twins):
    name = "docs/readme.md"
    for path in (folder / "readme.md" for folder in twins):
        keyword_index.upsert(
            [Document(id=name, text=path.read_text(), file=str(path))],
            files=[FileRecord(path=str(path), name=name, digest=file_digest(path), ids=[name])],
        )
    with pytest.raises(PrpmiError, match=r"north.*south"):
        keyword_index.delete([name])
    for folder in twins:
        add_files(keyword_index, folder)
    assert [name for name, *_ in found(keyword_index, "readme")] == [name, f"north/{name}"]


def test_a_path_that_is_another_files_name_deletes_neither(keyword_index, twins, monkeypatch):
    for folder in twins:
        add_files(keyword_index, folder)
    keyword_index.close()
    monkeypatch.chdir(twins[1].parent)
    assert "north" in cli("delete", keyword_index.folder, "docs/readme.md").stderr
    (twins[1] / "readme.md").unlink()
    for path in ("./docs/readme.md", twins[0] / "readme.md"):
        assert cli("delete", keyword_index.folder, path).stdout == "Documents deleted: 1.\n"


@pytest.mark.parametrize("left", [None, ".mounted", "photo.png", "broken.pdf"])
def test_an_emptied_folder_keeps_its_documents(keyword_index, folder, left):
    add_files(keyword_index, folder)
    before = keyword_index.collections()
    shutil.rmtree(folder)
    (folder / "empty").mkdir(parents=True)
    if left:
        (folder / left).write_text("x")
    with pytest.raises(PrpmiError, match=r"no documents.*--prune"):
        add_files(keyword_index, folder)
    assert keyword_index.collections() == before
    assert add_files(keyword_index, folder, prune=True).removed == 2


def test_the_command_empties_a_collection_only_when_told_to(tmp_path, folder):
    cli("add", tmp_path / "index", folder)
    for path in folder.iterdir():
        path.unlink()
    assert cli("add", tmp_path / "index", folder).exit_code == 1
    assert "2 removed" in cli("add", tmp_path / "index", folder, "--prune").stdout


@pytest.mark.parametrize("fault", ["emptied subfolder", "broken link", "damaged file"])
def test_a_file_out_of_reach_keeps_its_documents(keyword_index, folder, caplog, fault):
    path = folder / "share" / "deep" / "a.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text('{"text": "Zebras."}')
    add_files(keyword_index, folder)
    path.unlink()
    if fault == "emptied subfolder":
        path.parent.rmdir()
    else:
        (path.parent / "photo.png").touch()
        path.write_text('{"te') if fault == "damaged file" else path.symlink_to("unmounted")
    changes = add_files(keyword_index, folder)
    assert (changes.removed, len(found(keyword_index, "zebras"))) == (0, 1)
    assert str(path) in caplog.messages[-1]
    shutil.rmtree(folder / "share")
    assert add_files(keyword_index, folder) == Changes(unchanged=2)
    assert add_files(keyword_index, folder, prune=True) == Changes(unchanged=2, removed=1)


def test_a_placeholder_of_a_failed_mount_removes_nothing_on_any_run(keyword_index, folder):
    add_files(keyword_index, folder)
    for path in list(folder.iterdir()):
        path.unlink()
    (folder / "README.txt").write_text("Not mounted.")
    assert [add_files(keyword_index, folder).removed for _ in range(2)] == [0, 0]


def test_a_renamed_subfolder_leaves_no_copies(keyword_index, folder):
    add_files(keyword_index, folder.parent)
    folder.rename(folder.with_name("letters"))
    assert add_files(keyword_index, folder.parent) == Changes(read=2, removed=2)


def test_a_moved_folder_keeps_its_sources_and_metadata(keyword_index, folder, tmp_path, caplog):
    for name in ("a", "b", "c"):
        (folder / f"{name}.txt").write_text(f"Note {name}.")
    add_files(keyword_index, folder, metadata={"team": "sales"})
    moved = folder.rename(tmp_path / "archive")
    (moved / "a.txt").write_text("Note edited.")
    (moved / "b.txt").unlink()
    assert add_files(keyword_index, moved) == Changes(moved=4)
    assert str(folder / "b.txt") in caplog.text
    assert add_files(keyword_index, moved) == Changes(unchanged=4)
    [hits] = keyword_index.search(["note"], where=["team=sales"])
    assert sorted((hit.id, hit.text) for hit in hits) == [
        ("papers/a.txt", "Note edited."),
        ("papers/b.txt", "Note b."),
        ("papers/c.txt", "Note c."),
    ]
    keyword_index.close()
    assert cli("delete", keyword_index.folder, folder).stdout == "Documents deleted: 1.\n"


def test_a_copy_or_a_folder_that_shares_a_file_has_not_moved(keyword_index, twins, tmp_path):
    for folder in twins:
        (folder / "licence.txt").write_text("The same.")
    add_files(keyword_index, twins[0])
    assert add_files(keyword_index, shutil.copytree(twins[0], tmp_path / "copy")) == Changes(read=3)
    shutil.rmtree(twins[0])  # or it lies on a colleague's machine
    assert add_files(keyword_index, twins[1]) == Changes(read=3)
    assert len(keyword_index.files()) == 9


def test_a_dry_run_lists_the_changes_and_makes_none(keyword_index, folder, tmp_path):
    assert "2 read" in cli("add", tmp_path / "new", folder, "--dry-run").stdout
    assert not (tmp_path / "new").exists()
    add_files(keyword_index, folder)
    before = keyword_index.stored_files()
    (folder / "kettle.md").unlink()
    (folder / "new.txt").write_text("New.")
    (folder / "scan.pdf").write_text("Broken.")
    assert cli("add", keyword_index.folder, folder, "--dry-run").stdout.splitlines()[:3] == [
        f"read: {folder / 'new.txt'}",
        f"unreadable: {folder / 'scan.pdf'}",
        f"removed: {folder / 'kettle.md'}",
    ]
    assert keyword_index.stored_files() == before


def test_no_type_of_file_is_left_out_in_silence(keyword_index, folder, caplog):
    for name in ("a.DOC", "b.doc", "prices.pdf.gz", "scan.png", "README", ".hidden"):
        (folder / name).write_bytes(b"PK")
    add_files(keyword_index, folder)
    assert "left out: 2 .doc, 1 without a suffix, 1 .gz, 1 .png." in caplog.text
