"""A filtered search finds the best of what the filter allows, however little that is."""

import faiss
import numpy as np
import pytest

from prpmi_index import Document, Index, keywords
from prpmi_index import vectors as vector_index

RECORDS = {
    "a": {"team": "sales", "year": 2019, "code": "007", "draft": True, "day": "2024-01-31"},
    "b": {"team": "r&d, north", "year": 2020.0, "code": "7", "draft": False, "day": "2024-02-01"},
    "c": {"team": "Sales", "year": "999"},
    "d": {},
}


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["team=sales"], "a"),
        (["team = sales", "team=r&d, north"], "ab"),
        (["team!=sales", "team!=Sales"], "bd"),
        (["year=2020"], "b"),
        (["year>1000", "year<=2019"], "a"),
        (["year<1000"], "c"),
        (["code=7"], "b"),
        (["draft=true"], "a"),
        (["day>=2024-02"], "b"),
        (["team=sales", "year>2019"], ""),
    ],
)
def test_conditions(keyword_index, where, expected):
    keyword_index.upsert([Document(id=n, text="note", metadata=m) for n, m in RECORDS.items()])
    assert "".join(hit.id for hit in keyword_index.search(["note"], where=where)[0]) == expected


def test_a_filter_sees_a_change_of_metadata_alone(keyword_index):
    for team, count in (("sales", 1), ("legal", 0)):
        assert keyword_index.upsert([Document(id="a", text="note", metadata={"team": team})]) == 1
        assert len(keyword_index.search(["note"], where=["team=sales"])[0]) == count


@pytest.fixture(params=["flat", "graph", "the GPU's code on the CPU"])
def any_index(request, tmp_path, monkeypatch):
    """An index with limits so low that 600 passages take every path."""
    monkeypatch.setattr(vector_index, "FEW_VECTORS", 30)
    monkeypatch.setattr(vector_index, "GPU_MAX_K", 64)
    monkeypatch.setattr(keywords, "FEW_KEYS", 30)
    if request.param == "graph":
        monkeypatch.setattr(vector_index, "CPU_EXACT_LIMIT", 100)
    elif request.param != "flat":
        monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
        monkeypatch.setattr(vector_index, "_gpu_resources", lambda: None)
        for name in ("index_cpu_to_gpu", "index_gpu_to_cpu"):
            monkeypatch.setattr(faiss, name, lambda *given: given[-1], raising=False)
    with Index(tmp_path) as index:
        yield index


def test_filters_and_deletes_match_brute_force(any_index, vectors):
    ranks = np.argsort(np.argsort(-vectors @ vectors[0]))  # so that what is left lies far away
    any_index.upsert(
        [
            Document(id=n, text="item" + " x" * rank, vector=vector, metadata={"rank": rank})
            for n, (vector, rank) in enumerate(zip(vectors.tolist(), ranks.tolist(), strict=True))
        ]
    )
    for deleted in (0, 140):
        any_index.delete([str(number) for number in np.flatnonzero(ranks < deleted)])
        for least in (0, 30, 300, 560, 590, 597, 600):
            where = [f"rank>={least}"] if least else []
            left = np.flatnonzero(ranks >= max(least, deleted))
            exact = left[np.argsort(-vectors[:20] @ vectors[left].T)[:, :5]].astype(str).tolist()
            found = any_index.search(vectors=vectors[:20], k=5, effort=300, where=where)
            assert [[hit.id for hit in hits] for hits in found] == exact
            [every] = any_index.search(["item"], mode="keyword", k=600)
            [best] = any_index.search(["item"], mode="keyword", k=5, where=where)
            assert best == [hit for hit in every if int(hit.id) in left][:5]
