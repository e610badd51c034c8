import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from training import training_data

from prpmi import Field, Imputer, Passage, PrpmiError
from prpmi.plugins.registry import Runtime
from prpmi.retrieve.relevance.passages import Pair
from prpmi.retrieve.relevance.scorer import fit_scorer
from prpmi.settings import Settings
from prpmi.store.codec import Decoder, Encoder


@pytest.fixture(scope="module")
def scorer(examples):
    return fit_scorer(examples, Settings())


def score(scorer, name, title, text="It is a film directed by Someone Else."):
    return scorer.scores("director", [Pair("director", {"title": name}, Passage(text, "", title))])[
        0
    ]


def write_lines(path, lines):
    path.write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    return path


def test_there_is_no_scorer_without_passages(films):
    evidence = [[Field("year", "1999", "a")]] * len(films[1])
    assert fit_scorer(training_data(films[0], "director", evidence)[0].examples, Settings()) is None


def test_only_the_rows_own_page_is_kept_and_fields_stay(scorer, examples, films):
    samples, field = examples["director"].samples, Field("year", "1999", "a")
    ranked = scorer.rank(replace(samples, evidence=[[*e, field] for e in samples.evidence]))
    for (first, passage), page in zip(ranked.evidence, films[1], strict=True):
        assert first is field
        assert passage.source == page.source
        assert 4 < passage.relevance <= 5


def test_passages_come_best_first_and_are_capped(scorer, examples, films):
    page = films[1][0]
    offered = [replace(page, text="Reviews were mixed.", source="weaker"), page]
    one = replace(examples["director"].samples.take(np.array([0])), evidence=[offered])
    assert [p.source for p in scorer.rank(one).evidence[0]] == [page.source, "weaker"]
    assert [p.source for p in replace(scorer, keep=1).rank(one).evidence[0]] == [page.source]


@pytest.mark.parametrize(
    ("name", "title", "text"),
    [
        ("Rocky II", "Rocky III", "Rocky III is a film directed by X. It follows Rocky II."),
        ("Rocky II", "Rocky", "Rocky is a film directed by X. Its sequel is Rocky II."),
        ("Rocky", "Rocky II (film)", "Rocky II is a film directed by X."),
        ("Rocky 2", "", "Rocky III is a film directed by X. It follows Rocky II."),
        ("Jumanji", "Zathura", "Zathura is a film directed by X, a spin-off of Jumanji."),
    ],
)
def test_a_similar_rows_page_is_irrelevant(scorer, name, title, text):
    assert score(scorer, name, title, text) < 2


@pytest.mark.parametrize("title", ["Rocky II", "Rocky 2", "ROCKY II (1979 film)", "Rocky II: Cast"])
def test_a_rows_own_page_is_relevant_under_other_spellings(scorer, title):
    assert score(scorer, "Rocky II", title) > 4


def test_a_rows_page_is_kept_where_pages_never_state_the_answer(films):
    table, pages = films
    table = {"title": table["title"], "mood": ["dark", "light"] * (len(pages) // 2)}
    evidence = [[pages[row - 1], pages[row]] for row in range(len(pages))]
    examples = training_data(table, "mood", evidence)[0].examples
    ranked = fit_scorer(examples, Settings()).rank(examples["mood"].samples)
    assert [[p.source for p in kept] for kept in ranked.evidence] == [[p.source] for p in pages]


@pytest.mark.parametrize("text", ["Directed by {}.", "A slow start."])
def test_a_retriever_that_goes_by_key_is_taken_at_its_word(films, text):
    evidence = [[Passage(text.format(director), "notes")] for director in films[0]["director"]]
    examples = training_data(films[0], "director", evidence)[0].examples
    ranked = fit_scorer(examples, Settings()).rank(examples["director"].samples)
    assert all(kept and kept[0].relevance > 2 for kept in ranked.evidence)


def test_a_name_is_found_in_a_script_without_spaces(scorer):
    assert score(scorer, "霸王别姬", "", "霸王别姬是陈凯歌导演的电影") > 2
    assert score(scorer, "霸王别姬", "", "活着是张艺谋导演的电影") < 1.2


def test_a_row_without_a_page_gets_no_confident_value_from_its_sequels(films, tmp_path):
    table, pages = films
    pages = [*pages, Passage("Rocky III is a film directed by Dala Moru.", "r3", "Rocky III")]
    docs = [{"id": page.source, "title": page.title, "text": page.text} for page in pages]
    frame = pd.DataFrame(
        {
            "title": [*table["title"], "Rocky II", "Rocky III"],
            "director": [*table["director"], None, None],
        }
    )
    source = str(write_lines(tmp_path / "docs.jsonl", docs))
    imputer = Imputer(preset="fast", docs=source, settings={"every_gap": True}).fit(frame)
    imputer.save(tmp_path / "model")
    cells = imputer.impute(frame).cells
    assert cells["confidence"].fillna(0).iloc[0] < 0.2
    assert cells["value"].iloc[1] == "Dala Moru"
    assert cells["evidence"].iloc[1] == pages[-1].text
    loaded = Imputer.load(tmp_path / "model", docs=source)
    assert loaded.transform(frame).equals(imputer.transform(frame))


def test_labels_from_a_file_replace_the_known_cells(examples, films, tmp_path):
    lines = [
        {"row": {"title": page.title}, "title": page.title, "text": page.text, "score": 2}
        for page in films[1]
    ]
    settings = Settings(relevance={"file": write_lines(tmp_path / "labels.jsonl", lines)})
    assert score(fit_scorer(examples, settings), "Heat", "Heat") == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (None, "Cannot read"),
        ([{"row": {"title": "a"}, "text": "b", "score": 7}], "line 1, score"),
        ([{"row": {"title": "a"}, "text": "b", "score": 1}, "words"], "line 2"),
        ([{"row": {"director": "a"}, "text": "b", "score": 1}], "column names"),
    ],
)
def test_a_bad_label_file_is_explained(examples, tmp_path, lines, message):
    path = write_lines(tmp_path / "labels.jsonl", lines) if lines else tmp_path / "absent"
    with pytest.raises(PrpmiError, match=message):
        fit_scorer(examples, Settings(relevance={"file": path}))


def test_the_fast_preset_refuses_the_cross_encoder(examples):
    with pytest.raises(PrpmiError, match="fast preset"):
        fit_scorer(examples, Settings(preset="fast", relevance={"scorer": "cross-encoder"}))


def test_the_cross_encoder_keeps_the_best_page_and_only_its_tuned_weights(examples, films):
    options = {"scorer": "cross-encoder", "steps": 4, "keep": 1, "minimum": 2}
    scorer = fit_scorer(examples, Settings(relevance=options, device="cpu"))
    samples = examples["director"].samples.take(np.arange(10))
    ranked = scorer.rank(samples).evidence
    assert [[p.source for p in kept] for kept in ranked] == [[p.source] for p in films[1][:10]]
    encoder = Encoder()
    saved = encoder.encode(scorer)
    loaded = Decoder(encoder.records, encoder.arrays, Runtime("cpu")).decode(saved)
    assert loaded.cross_encoder.revision
    alone = loaded.rank(samples.take(np.array([3]))).evidence[0][0]
    assert alone.relevance == pytest.approx(ranked[3][0].relevance, abs=2e-3)
    assert not any("embeddings" in name for name in scorer.cross_encoder.weights)
    with pytest.raises(PrpmiError, match="Fit again"):
        replace(scorer.cross_encoder, weights={"other": np.zeros(1)}).predict_proba(
            [Pair("director", {}, Passage("a", "a"))]
        )


def test_a_year_that_all_passages_share_is_not_taken_for_the_name(films):
    table, pages = films
    years = [str(1980 + row // 2) for row in range(len(pages))]
    dated = [
        replace(p, text=f"{p.text} It dates from {y}.") for p, y in zip(pages, years, strict=True)
    ]
    others = [
        [Passage(f"Other {n} dates from {y}.", "", f"Other {n}") for n in "abcdefg"] for y in years
    ]
    evidence = [[*unrelated, page] for unrelated, page in zip(others, dated, strict=True)]
    examples = training_data(table | {"year": years}, "director", evidence)[0].examples
    ranked = fit_scorer(examples, Settings()).rank(examples["director"].samples)
    assert [[p.source for p in kept] for kept in ranked.evidence] == [[p.source] for p in pages]


@pytest.mark.parametrize(("pages_give_the_year", "remake_is_kept"), [(True, False), (False, True)])
def test_a_namesake_of_another_year_is_irrelevant_where_years_date_the_pages(
    films, pages_give_the_year, remake_is_kept
):
    table, pages = films
    years = [1950 + row for row in range(len(pages))]
    evidence = [
        [replace(page, text=f"{page.text} It dates from {year if pages_give_the_year else 1900}.")]
        for page, year in zip(pages, years, strict=True)
    ]
    examples = training_data(table | {"year": list(map(str, years))}, "director", evidence)[
        0
    ].examples
    row = {"title": "Heat", "year": "1995"}
    pairs = [
        Pair(
            "director", row, Passage(f"Heat is a {year} film directed by X.", "", f"Heat ({note})")
        )
        for year, note in ((1986, "old film"), (1994, "film"))
    ]
    remake, own = fit_scorer(examples, Settings()).scores("director", pairs)
    assert own > 4
    assert (remake > 4) == remake_is_kept
