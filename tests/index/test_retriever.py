import copy
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from index_harness import Server

from prpmi import KnownCells, PrpmiError, Request
from prpmi.plugins.registry import Registry
from prpmi_index import Client, Document, Index, add_files

REQUESTS = [
    Request("director", {"title": "Harbour Lights", "year": "2011"}, "Harbour Lights 2011"),
    Request("director", {"title": "Harbour Lights", "year": "1998"}, "Harbour Lights 1998"),
    Request("independence_year", {"country": "Veldonia"}, "Veldonia"),
    Request("climate", {"country": "Veldonia"}, "Veldonia"),
    Request("climate", {}, ""),
]


def retriever(source, **known):
    docs = Registry.installed().build("retriever", "docs", {"docs": {"source": source}})
    docs.fit(KnownCells({}, {}, [], np.empty(0, int), **known))
    return docs


@pytest.mark.parametrize("language_models", [False, True])
def test_the_rows_own_passage_comes_first(folder, language_models):
    docs = retriever(folder, language_models=language_models)
    found = docs.retrieve_batch(REQUESTS)
    assert [passages[0].source[-1] for passages in found[:4]] == ["b", "a", "e", "d"]
    assert [docs.retrieve(request) for request in REQUESTS] == found
    assert copy.deepcopy(docs).retrieve_batch(REQUESTS) == found


def test_a_folder_an_index_and_a_server_give_the_same_passages(tmp_path, folder):
    expected = retriever(folder).retrieve_batch(REQUESTS)
    with Server(tmp_path / "index") as server:
        add_files(Client(server.url), folder)
        assert retriever(server.url).retrieve_batch(REQUESTS) == expected
        assert retriever(server.folder).retrieve_batch(REQUESTS) == expected
    down = retriever(server.url)
    assert down.remote
    with pytest.raises(PrpmiError, match="could not be reached"):
        down.retrieve_batch(REQUESTS)


@pytest.mark.parametrize("shared_index", [False, True])
def test_the_table_and_our_outputs_are_not_evidence(tmp_path, folder, shared_index):
    table = folder / "table.csv"
    table.write_text("country,climate\nVeldonia,secret\n")
    shutil.copy(table, folder / "backup.csv")
    marked = [f"old.{mark}.csv" for mark in ("filled", "reviewed", "suspects")]
    for output in (*marked, "out.csv", "out.1.csv", "out.cells.csv"):
        (folder / output).write_text("country,climate\nVeldonia,guess\n")
    with Index(tmp_path / "index", keywords_only=True) as index:
        add_files(index, folder)
    docs = retriever(index.folder if shared_index else folder, origin=table, language_models=False)
    assert {passage.source for passage in docs.retrieve(REQUESTS[3])} == {
        "papers/films.jsonl, id d",
        "papers/films.jsonl, id e",
    }


def test_the_file_of_a_data_frame_is_not_evidence(folder):
    (folder / "table.csv").write_text("country,climate\nVeldonia,\nOstrava,secret\n")
    pd.read_csv(folder / "table.csv").to_excel(folder / "table.xlsx", index=False)
    pd.read_csv(folder / "table.csv").to_json(folder / "table.json", orient="records")
    (folder / "other.csv").write_text("country,climate\nOstrava,public\n")
    docs = Registry.installed().build("retriever", "docs", {"docs": {"source": folder}})
    text = {"country": ["Veldonia", "Ostrava"], "climate": ["", "secret"]}
    text = {name: np.array(cells, dtype=object) for name, cells in text.items()}
    docs.fit(KnownCells(text, {}, ["climate"], np.arange(2), language_models=False))
    [passage] = docs.retrieve(Request("climate", {}, "Ostrava"))
    assert "public" in passage.text


def test_a_filter_narrows_the_evidence(keyword_index, folder):
    add_files(keyword_index, folder, metadata={"year": 2019})
    keyword_index.upsert([Document(id="new", text="Veldonia is warm.", metadata={"year": 2024})])
    settings = {"docs": {"source": keyword_index.folder, "where": "year>=2020,year<2030"}}
    docs = Registry.installed().build("retriever", "docs", settings)
    docs.fit(KnownCells({}, {}, [], np.empty(0, int), language_models=False))
    assert [passage.source for passage in docs.retrieve(REQUESTS[3])] == ["new"]


def test_an_edit_is_seen_by_the_next_run(folder):
    assert retriever(folder, language_models=False).retrieve(REQUESTS[3])[0].text == "Mild winters."
    (folder / "films.jsonl").write_text('{"title": "Veldonia", "text": "Harsh winters."}')
    [passage] = retriever(folder, language_models=False).retrieve(REQUESTS[3])
    assert passage.text == "Harsh winters."


def test_without_language_models_neither_torch_nor_faiss_loads(folder):
    script = """if True:
        import sys
        from prpmi import KnownCells, Request
        from prpmi_plugins.docs.retriever import DocsRetriever, DocsSettings
        docs = DocsRetriever(DocsSettings(source=sys.argv[1]))
        docs.fit(KnownCells({}, {}, [], [], language_models=False))
        found = docs.retrieve(Request("size", {}, "KX-200"))
        print(len(found), {"torch", "faiss"} & {*sys.modules})
    """
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True) == "1 set()\n"


def test_a_mode_that_the_fast_preset_cannot_use_is_named(folder, caplog):
    settings = {"docs": {"source": folder, "mode": "vector"}}
    docs = Registry.installed().build("retriever", "docs", settings)
    docs.fit(KnownCells({}, {}, [], np.empty(0, int), language_models=False))
    assert "docs.mode has no effect" in caplog.text


def test_an_emptied_folder_is_an_error(folder):
    retriever(folder, language_models=False).retrieve(REQUESTS[0])
    for path in folder.iterdir():
        path.unlink()
    with pytest.raises(PrpmiError, match="no documents"):
        retriever(folder, language_models=False).retrieve(REQUESTS[0])


def test_a_missing_source_is_an_error_at_once(tmp_path):
    with pytest.raises(PrpmiError, match="no file or folder"):
        retriever(tmp_path / "absent")
