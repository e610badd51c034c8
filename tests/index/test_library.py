import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path, PureWindowsPath

import faiss
import numpy as np
import pytest

from prpmi import PrpmiError
from prpmi.shared.folders import sqlite_uri
from prpmi.shared.models import SentenceEncoder
from prpmi_index import Document, Index, Summary, add_files
from prpmi_index import vectors as vector_index

FIXTURE = Path(__file__).parents[1] / "fixtures" / "index_v1"
needs_gpu = pytest.mark.skipif(not faiss.get_num_gpus(), reason="FAISS sees no GPU")


def ids(results):
    return [[hit.id for hit in hits] for hits in results]


def layout(folder):
    with np.load(folder / "default.vectors") as saved:
        return str(saved["layout"])


@pytest.mark.parametrize(
    ("device", "exact_limit", "expected"),
    [
        ("cpu", 1000, "Flat"),
        ("cpu", 300, "HNSW"),
        pytest.param("cuda", 300, "Flat", marks=needs_gpu),
    ],
)
def test_neighbours_match_brute_force_through_growth_deletes_and_reopening(
    tmp_path, monkeypatch, documents, vectors, device, exact_limit, expected
):
    monkeypatch.setattr(vector_index, "CPU_EXACT_LIMIT", exact_limit)
    cosines = vectors[:40] @ vectors[50:].T
    exact = (np.argsort(-cosines)[:, :5] + 50).astype(str).tolist()
    with Index(tmp_path, device=device) as index:
        index.upsert(documents[:200])
        index.upsert(documents[200:])
        index.delete([document.id for document in documents[:50]])
        assert ids(index.search(vectors=vectors[:40], k=5, effort=600)) == exact
    assert layout(tmp_path).startswith(expected)
    for reader in {device, "cpu"}:
        with Index(tmp_path, device=reader, read_only=True) as index:
            assert ids(index.search(vectors=vectors[:40], k=5, effort=600)) == exact


@pytest.mark.parametrize("seed", range(3))
def test_any_history_of_writes_and_unclean_stops_ends_in_the_same_contents(tmp_path, vectors, seed):
    rng, model = np.random.default_rng(seed), {}
    for _ in range(5):
        index = Index(tmp_path)
        written = {f"d{rng.integers(30)}": int(row) for row in rng.integers(600, size=15)}
        index.upsert(
            [
                Document(id=n, text=f"item r{r}", vector=vectors[r].tolist())
                for n, r in written.items()
            ]
        )
        model |= written
        doomed = [f"d{number}" for number in set(rng.integers(30, size=4))]
        assert index.delete(doomed) == sum(model.pop(name, None) is not None for name in doomed)
        for results in (
            index.search(["item"], mode="keyword", k=99),
            index.search(vectors=vectors[:1], k=99),
        ):
            assert sorted((hit.id, hit.text) for hit in results[0]) == sorted(
                (name, f"item r{row}") for name, row in model.items()
            )
        index.close(save=rng.random() < 0.5)


@pytest.mark.parametrize("kind", ["keywords", "vectors"])
def test_a_damaged_snapshot_is_rebuilt(tmp_path, documents, vectors, caplog, kind):
    with Index(tmp_path) as index:
        index.upsert(documents)
        before = index.search(["n1", "n2"], vectors=vectors[1:3])
    data = bytearray((tmp_path / f"default.{kind}").read_bytes())
    data[2000:4000] = bytes(2000)
    (tmp_path / f"default.{kind}").write_bytes(data)
    for _ in range(2):
        with Index(tmp_path) as index:
            assert index.search(["n1", "n2"], vectors=vectors[1:3]) == before
    assert caplog.text.count("rebuilt") == 1


def test_another_users_snapshots_are_not_loaded(tmp_path, monkeypatch, documents, vectors, caplog):
    with Index(tmp_path / "index") as index:
        index.upsert(documents)
    monkeypatch.setenv("PRPMI_CACHE", str(tmp_path / "their-cache"))
    with Index(tmp_path / "index", read_only=True) as index:
        assert ids(index.search(vectors=vectors[:1], k=1)) == [["0"]]
    assert caplog.text.count("rebuilt") == 2


def test_format_1_stays_readable(tmp_path):
    with Index(shutil.copytree(FIXTURE, tmp_path / "index"), read_only=True) as index:
        assert index.collections() == [Summary("default", 2, 2), Summary("places", 1, 1)]
        [[hit]] = index.search(["kx200"], mode="keyword")
        assert (hit.id, hit.title, hit.source) == ("kettle", "KX-200", "manual.pdf, page 2")
        assert ids(index.search(vectors=[[0.1, 1, 0]], k=1)) == [["toaster"]]


def test_another_format_or_encoder_is_refused(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "index")
    with pytest.raises(PrpmiError, match="built with the encoder"):
        Index(folder, encoder="other/model")
    with closing(sqlite3.connect(folder / "prpmi-index.sqlite")) as database, database:
        database.execute("UPDATE settings SET value = 3 WHERE name = 'format'")
    with pytest.raises(PrpmiError, match="format 3"):
        Index(folder)


def test_a_second_writer_is_refused_and_a_reader_is_not(index, documents):
    index.upsert(documents[:3])
    with pytest.raises(PrpmiError, match="Another process is writing"):
        Index(index.folder)
    with Index(index.folder, read_only=True) as reader:
        assert ids(reader.search(["n2"], mode="keyword")) == [["2"]]
        with pytest.raises(PrpmiError, match="reading only"):
            reader.delete(["2"])


@pytest.mark.skipif(faiss.get_num_gpus(), reason="FAISS sees a GPU")
def test_cuda_without_a_gpu_is_a_clear_error(tmp_path):
    with pytest.raises(PrpmiError, match=r"'cuda' is not available.*--device cpu"):
        Index(tmp_path / "new", device="cuda")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("vector", [[1.0, 2.0], [0.0] * 16, [1e300] * 16])
def test_a_batch_with_a_bad_vector_stores_nothing(index, documents, vector):
    index.upsert(documents[:1])
    with pytest.raises(PrpmiError, match=r"[Vv]ector"):
        index.upsert([documents[1], Document(id="bad", vector=vector)])
    assert index.collections() == [Summary("default", 1, 1)]


def test_a_dropped_collection_can_begin_anew(index, documents):
    index.upsert(documents[:3], collection="old")
    index.drop("old")
    with pytest.raises(PrpmiError, match="no collection 'old'"):
        index.search(["item"], collection="old")
    index.upsert([Document(id="new", vector=[1, 0])], collection="old")
    assert ids(index.search(vectors=[[1, 1]], collection="old")) == [["new"]]


@pytest.mark.parametrize(
    "query", ["kx200", "KX 200", 'title:(kx-200" AND', "CAFE", "電気", "сталь"]
)
def test_keywords_match_however_they_are_written(keyword_index, query):
    kettle = Document(id="kettle", text="KX-200 Café 家庭用電気ケトル Сталь")
    keyword_index.upsert([kettle, Document(id="other", text="KY-300")])
    assert ids(keyword_index.search([query])) == [["kettle"]]


def test_ties_do_not_depend_on_the_order_of_writing(keyword_index):
    twins = [Document(id=f"{number:03}", text="twin") for number in range(300)]
    keyword_index.upsert(twins[::-1])
    assert ids(keyword_index.search(["twin"], k=2)) == [["000", "001"]]


def test_vectors_are_added_later_and_find_meaning(tmp_path, folder):
    with Index(tmp_path / "index", keywords_only=True) as index:
        add_files(index, folder)
        assert index.search(["teapot capacity"]) == [[]]
    with Index(tmp_path / "index") as index:
        assert ids(index.search(["teapot capacity", "Okafor"], k=1)) == [
            ["papers/kettle.md"],
            ["a"],
        ]


def test_the_encoder_gives_unit_vectors_whatever_the_batch():
    encoder = SentenceEncoder(device="cpu")
    batch = encoder.encode(["kettle", "a much longer text about films", "kettle"])
    assert np.allclose(np.linalg.norm(batch, axis=1), 1)
    assert np.allclose(batch[[0, 2]], encoder.encode(["kettle"]), atol=1e-5)
    assert (encoder.encode(["kettle"], quick=True) @ batch[0]).item() > 0.999
    assert encoder.encode([]).shape == (0, 384)


def test_queries_that_arrive_together_get_their_own_hits(index, folder):
    add_files(index, folder)
    queries = ["teapot capacity", "cold season", "funny movie", "freedom after a war"] * 8
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda query: index.search([query], mode="vector")[0], queries))
    assert ids(found) == ids(index.search(queries, mode="vector"))


def test_only_new_text_is_embedded(index, folder, monkeypatch):
    add_files(index, folder)
    encode, embedded = SentenceEncoder.encode, []
    spy = lambda self, texts, **options: embedded.extend(texts) or encode(self, texts, **options)  # noqa: E731
    monkeypatch.setattr(SentenceEncoder, "encode", spy)
    with (folder / "kettle.md").open("a") as file:
        file.write("## Care\nUse vinegar.")
    add_files(index, folder.rename(folder.with_name("copy")), metadata={"team": "sales"})
    assert embedded == ["Kettles: Care\nUse vinegar."]


def test_faiss_that_cannot_load_is_a_clear_error(tmp_path, monkeypatch):
    (tmp_path / "faiss.py").write_text("raise RuntimeError('libcublas is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "faiss")
    with pytest.raises(PrpmiError, match=r"libcublas is missing\s+Install"):
        Index(tmp_path / "index")


def test_a_windows_share_has_no_host_in_its_uri():
    assert sqlite_uri(PureWindowsPath(r"\\nas\docs\a#.db")) == "file:////nas/docs/a%23.db"
    assert sqlite_uri(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db"


def test_isolated_faiss_stays_out_of_the_process(tmp_path):
    script = """if True:
        import sys
        from prpmi_index import Document, Index
        for name, vector in (("a", [1, 0]), ("b", [0, 1])):
            with Index(sys.argv[1], isolate_faiss=True) as index:
                index.upsert([Document(id=name, vector=vector)])
                print([hit.id for hit in index.search(vectors=[[1, 2]])[0]], "faiss" in sys.modules)
    """
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert output.splitlines() == ["['a'] False", "['b', 'a'] False"]
