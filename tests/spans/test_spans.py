import subprocess
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from training import invented_words, training_data

from prpmi import Field, Passage
from prpmi.methods.spans.method import fit_spans
from prpmi.methods.spans.texts import Corpus, phrase_key, tokenize

ROWS = 80
WORDS = invented_words(4 * ROWS)
NAMES, FIRST, LAST, OTHER = (WORDS[part::4] for part in range(4))


def best(prediction, cell=0):
    """The value, probability and citation of a cell's likeliest entry."""
    entries = np.flatnonzero(prediction.cells == cell)
    if not len(entries):
        return "", 0.0, None
    entry = entries[prediction.probabilities[entries].argmax()]
    return prediction.values[entry], prediction.probabilities[entry], prediction.cite(entry)


def answer(table, target, evidence=None):
    data, gaps = training_data(table, target, evidence)
    (result,) = fit_spans(data)
    return best(result.predictor.predict(gaps))


def entries(prediction, cell):
    mine = prediction.cells == cell
    return list(zip(prediction.values[mine], prediction.probabilities[mine], strict=True))


@pytest.fixture(scope="module")
def films():
    directors = [f"{first} {last}" for first, last in zip(FIRST, LAST, strict=True)]
    evidence = [
        [
            Passage(
                f"{name} is a film. It stars {star} and is directed by {who}. It won.", name, name
            )
        ]
        for name, who, star in zip(NAMES, directors, OTHER, strict=True)
    ]
    data, gaps = training_data(
        {"film": NAMES, "director": [*directors[:-10], *[""] * 10]}, "director", evidence
    )
    (result,) = fit_spans(data)
    return data, gaps, result, directors


def test_copies_a_new_value_from_a_passage_and_quotes_its_sentence(films):
    _, gaps, result, directors = films
    value, probability, citation = best(result.predictor.predict(gaps), 9)
    assert value == directors[-1]
    assert probability > 0.8
    assert citation.quote == f"It stars {OTHER[-1]} and is directed by {value}."
    assert (citation.source, citation.outside) == (NAMES[-1], True)


def test_a_page_that_lacks_the_value_gives_no_confident_one(films):
    _, gaps, result, _ = films
    name = NAMES[-1]
    unhelpful = [
        Passage(f"{name} is a film. It stars Ida and was shot in New Zealand. It won.", name)
    ]
    samples = replace(gaps.take(np.array([9])), evidence=[unhelpful])
    assert best(result.predictor.predict(samples))[1] < 0.4


def test_out_of_fold_cells_are_recovered_with_room_left_for_none(films):
    data, _, result, _ = films
    answers = data.examples["director"].answers
    assert [best(result.oof, cell)[0] for cell in range(len(answers))] == list(answers)
    assert np.bincount(result.oof.cells, result.oof.probabilities).max() < 1


def test_a_table_too_large_to_read_whole_is_still_scored_well(films, monkeypatch):
    monkeypatch.setattr("prpmi.types._ENOUGH_SCORED", 14)
    monkeypatch.setattr("prpmi.methods.spans.method.MAX_EXAMPLES", 60)
    (result,) = fit_spans(films[0])
    probs = [best(result.oof, cell)[1] for cell in np.flatnonzero(result.scored)]
    assert 14 <= len(probs) < 60
    assert np.mean(probs) > 0.3


def test_an_answer_does_not_depend_on_the_batch(films, monkeypatch):
    _, gaps, result, _ = films
    together = result.predictor.predict(gaps)
    monkeypatch.setattr("prpmi.methods.spans.model.BATCH", 3)
    backwards = result.predictor.predict(gaps.take(np.arange(10)[::-1]))
    for cell in range(10):
        alone = result.predictor.predict(gaps.take(np.array([cell])))
        assert entries(alone, 0) == entries(together, cell) == entries(backwards, 9 - cell)


@pytest.mark.parametrize("evidence", [[], [[]], [[Passage("", "a")]], [[Passage("?!", "a")]]])
def test_nothing_to_read_gives_no_candidates(films, evidence):
    _, gaps, result, _ = films
    some = gaps.take(np.arange(len(evidence)))
    assert not len(result.predictor.predict(type(some)(some.column, some.rows, evidence)).cells)


def test_a_doubtful_passage_gives_no_confident_value(films):
    _, gaps, result, _ = films
    one = gaps.take(np.array([0]))
    doubtful = Passage(one.evidence[0][0].text, "a", relevance=1.4)
    assert best(result.predictor.predict(type(one)(one.column, one.rows, [[doubtful]])))[1] <= 0.2


def test_an_out_of_fold_cell_cannot_use_its_own_answer():
    brands = [*FIRST[:40], *LAST[:40]]  # the last forty occur nowhere but in their own cell
    titles = [f"{brand} {name} kettle" for brand, name in zip(FIRST, NAMES, strict=True)]
    data, _ = training_data({"title": titles, "brand": brands}, "brand")
    (result,) = fit_spans(data)
    assert not set(result.oof.values[result.oof.cells >= 40]) & set(LAST[40:])
    assert all(best(result.oof, cell)[0] != brands[cell] for cell in range(40, ROWS))
    assert result.importances == {"title": 1.0}


def test_a_new_value_takes_the_case_of_its_column():
    titles = [f"{brand} steel kettle {n}L" for n, brand in enumerate(FIRST)]
    value, _, citation = answer(
        {"title": titles, "brand": [*map(str.upper, FIRST[:-1]), ""]}, "brand"
    )
    assert value == FIRST[-1].upper()
    assert (citation.source, citation.outside) == ("column title", False)


def test_a_known_value_is_found_under_another_spacing():
    brands = [f"{a} {b}" if n % 2 else a for n, (a, b) in enumerate(zip(FIRST, LAST, strict=True))]
    known = [*brands[:25] * 3, "BrewWell"]
    titles = [f"{b} steel {name}" for b, name in zip([*known, "Brew Well"], NAMES, strict=False)]
    table = {"title": titles, "brand": [*known, ""]}
    assert answer(table, "brand")[0] == "BrewWell"


@pytest.mark.parametrize("language", ["C", "C++", "C#"])
def test_values_that_differ_only_in_symbols_stay_apart(language):
    languages = ["C", "C++", "C#", "Go"] * (ROWS // 4)
    titles = [
        f"{n} writes {one} daily" for n, one in zip(NAMES, [*languages[:-1], language], strict=True)
    ]
    assert answer({"title": titles, "language": [*languages[:-1], ""]}, "language")[0] == language


def test_an_inflected_mention_gives_the_known_value():
    lands = [f"{word}land" for word in FIRST[:16]] * 5
    forms = [land if row < 20 else f"{land[:-4]}ese" for row, land in enumerate(lands)]
    forms[-1] = f"{FIRST[15]}ian"
    evidence = [[Passage(f"A {form} town.", "a")] for form in forms]
    value, _, citation = answer({"site": NAMES, "land": [*lands[:-1], ""]}, "land", evidence)
    assert value == lands[-1]
    assert citation.quote == f'inferred from "{forms[-1]}" in: A {forms[-1]} town.'
    assert not citation.outside


def test_numbers_are_read_from_passages_in_the_columns_form():
    sizes = [1000 + 37 * row for row in range(ROWS)]
    evidence = [
        [Passage(f"Built in {1900 + row}, it seats {size:,} people.", "a")]
        for row, size in enumerate(sizes)
    ]
    table = {"hall": NAMES, "seats": [*map(str, sizes[:-1]), ""]}
    assert answer(table, "seats", evidence)[0] == str(sizes[-1])


def test_a_value_inside_a_joined_field_is_copied():
    evidence = [
        [Field("place", f"{a}, {b}", "places.csv")] for a, b in zip(OTHER, LAST, strict=True)
    ]
    assert answer({"site": NAMES, "region": [*LAST[:-1], ""]}, "region", evidence)[0] == LAST[-1]


def test_columns_that_are_never_stated_are_skipped():
    rng = np.random.default_rng(0)
    table = {name: rng.choice(["yes", "no"], ROWS).tolist() for name in "ab"}
    table |= {"name": NAMES, "size": [str(n) for n in rng.integers(9, size=ROWS)]}
    assert not [one for target in table for one in fit_spans(training_data(table, target)[0])]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text("aÉß 1,.0-東'(", max_size=12), max_size=4))
def test_a_phrase_in_a_text_has_the_key_of_its_own_text(texts):
    corpus = Corpus([], tokenize(texts), 3)
    for first, extra in zip(*np.nonzero(corpus.phrases), strict=True):
        phrase = texts[corpus["text"][first]][corpus["begin"][first] : corpus["end"][first + extra]]
        assert int(corpus.phrases[first, extra]) == phrase_key(phrase)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from(["+", "-", "a", "é b", "東京", "1.0", "(x", "y" * 300]),
        min_size=4,
        max_size=9,
    )
)
def test_tiny_odd_tables_give_valid_candidates(values):
    evidence = [
        [Passage(value, "a")] if row % 4 else [] for row, value in enumerate([*values, "?"])
    ]
    data, gaps = training_data({"name": NAMES[: len(evidence)], "v": [*values, ""]}, "v", evidence)
    with mock.patch("prpmi.methods.spans.texts.informative_origins", return_value=("passages",)):
        (result,) = fit_spans(data)
    for prediction in (result.oof, result.predictor.predict(gaps)):
        assert all(prediction.values)
        assert (np.bincount(prediction.cells, prediction.probabilities) < 1).all()


def test_importing_needs_no_torch():
    modules = "prpmi.methods.spans.method, prpmi.retrieve.relevance.scorer"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "transformers", "lightgbm"} & set(loaded.stdout.split())
