import json

import numpy as np
import pandas as pd
import pytest

from prpmi import Kind, PrpmiError, Request
from prpmi_plugins.lake.retriever import LakeRetriever


def test_an_exact_join_cites_file_row_and_column(lake, coin):
    names, towns = coin(30), coin(30)
    lake.add("ref/sites.csv", site=[name.upper() for name in names], place=towns, junk=coin(30))
    findings = lake.fit("town", name=names, town=["", *towns[1:]])
    (field,) = lake.ask(name=names[0])
    assert (field.value, field.match, field.direct) == (towns[0], 1.0, True)
    assert field.source == "ref/sites.csv, row 1, column place"
    assert "coverage 100%, agreement 100%" in findings


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Wal-Mart", "Walmart"),
        ("Q & A", "Q and A"),
        ("Massachusets Hospital", "Massachusetts Hospital"),
        ("Tolstoy, Leo", "Leo Tolstoy"),
        ("Ft. Lauderdale", "Fort Lauderdale"),
        ("Iran", "Iran (Islamic Republic of)"),
        ("Rocky 2", "Rocky II"),
        ("Heat (1995)", "Heat"),
        ("La Guardia Field", "LaGuardia"),
        ("Tinker Air Force Base", "Tinker AFB"),
        ("Lyon, France", "Lyon"),
    ],
)
def test_other_spellings_of_a_key_match(lake, coin, ours, theirs):
    names, towns = coin(20), coin(20)
    lake.add("sites.csv", site=[*names, theirs], place=[*towns, "Found"])
    lake.fit("town", name=names, town=towns)
    assert lake.values(name=ours) == ["Found"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Rocky II", "Rocky III"),
        ("Rocky", "Rocky II"),
        ("Heat (1995)", "Heat (1986)"),
        ("Dune Part Two", "Dune Part One"),
        ("Pixel 7a", "Pixel 8a"),
        ("Niger", "Nigeria"),
        ("Gambia", "Zambia"),
        ("2020-01-05", "2020-05-01"),
        ("-5", "5"),
        ("12345678901234567891", "12345678901234567892"),
    ],
)
def test_different_things_do_not_match(lake, coin, ours, theirs):
    names, towns = coin(20), coin(20)
    lake.add("sites.csv", site=[*names, theirs], place=[*towns, "Wrong"])
    lake.fit("town", name=names, town=towns)
    assert lake.values(name=ours) == []


def test_an_inexact_match_shows_the_key_that_it_met(lake, coin):
    names, towns = coin(20), coin(20)
    lake.add("sites.csv", site=[*names, "Fort Lauderdale"], place=[*towns, "Found"])
    lake.fit("town", name=names, town=towns)
    (field,) = lake.ask(name="Ft. Lauderdale")
    assert field.match < 1
    assert field.source == "sites.csv, row 21, column place (for Fort Lauderdale)"


def test_a_second_key_tells_remakes_apart(lake, coin):
    titles, directors = coin(15) * 2, coin(30)
    years = [1950, 1951, 1952] * 5 + [2000, 2001, 2002] * 5
    lake.add("films.csv", film=titles, out=[f"Jun 12 {year}" for year in years], by=directors)
    lake.fit("director", title=titles, year=years, director=directors)
    assert lake.values(title=titles[0], year="2000") == [directors[15]]
    unsure = lake.ask(title=titles[0])
    assert {field.value for field in unsure} == {directors[0], directors[15]}
    assert all(field.match < 0.5 for field in unsure)


def test_the_target_is_never_a_key(lake, coin):
    titles, years = coin(15) * 2, list(range(1950, 1980))
    lake.add("films.csv", film=titles, year=years)
    lake.fit("year", title=titles, year=years)
    assert lake.ask(title=titles[0], year="1950") == lake.ask(title=titles[0]) != []


def test_many_partners_share_the_match(lake, coin):
    names, towns = coin(20), coin(20)
    lake.add("visits.csv", who=[*names * 3, names[0]], where=[*towns * 3, "Elsewhere"])
    lake.fit("town", name=names, town=towns)
    assert [(f.value, f.match) for f in lake.ask(name=names[0])] == [
        (towns[0], 0.75),
        ("Elsewhere", 0.25),
    ]


@pytest.mark.parametrize("layout", ["%m/%d/%Y", "%d %B %Y", "%Y%m%d", "%d-%b-%y"])
def test_dates_meet_across_formats(lake, coin, layout):
    days, hosts = pd.date_range("2020-01-01", periods=150), coin(150)
    written = days.strftime(layout).str.replace("March", "März").str.replace("January", "Januar")
    lake.add("rota.csv", when=written, who=hosts)
    lake.fit("host", kinds={"day": Kind.DATE}, day=days.strftime("%d.%m.%Y"), host=hosts)
    assert lake.values(day="05.01.2020") == [hosts[4]]
    assert lake.values(day="03.03.2020") == [hosts[62]]


def test_the_real_one_among_overlapping_ids_is_found(lake):
    rng = np.random.default_rng(0)
    kinds = rng.integers(4, size=120)
    for number in range(10):
        lake.add(f"decoy{number}.csv", id=range(120), colour=rng.integers(4, size=120))
    lake.add("real.csv", ref=range(120), note=np.array(["north", "south", "east", "west"])[kinds])
    lake.fit("zone", id=range(120), zone=np.array(list("ABCD"))[kinds])
    assert [(field.name, field.direct) for field in lake.ask(id="7")] == [("real.note", False)]


@pytest.mark.parametrize("seed", range(5))
def test_a_lake_of_noise_yields_nothing(lake, coin, seed):
    rng, names = np.random.default_rng(seed), coin(100)
    for number in range(4):
        labels = rng.choice(list("ABC"), 100)
        lake.add(f"{number}.csv", id=range(100), name=names, label=labels, size=rng.random(100))
    findings = lake.fit("label", id=range(100), name=names, label=rng.choice(list("ABC"), 100))
    assert findings == "No useful join among 4 tables."


def test_a_second_table_translates_values_that_ours_never_saw(lake, coin):
    states, codes, names = coin(20), coin(20), coin(100)
    homes = [*np.arange(90) % 9, *range(10, 20)]
    lake.add("sites.csv", site=names, state=[states[home] for home in homes])
    lake.add("states.csv", state=states, abbreviation=codes)
    lake.fit("code", name=names, code=[*(codes[home] for home in homes[:-1]), ""])
    field = lake.ask(name=names[-1])[0]
    assert field.value == codes[19]
    assert field.source == (
        "states.csv, row 20, column abbreviation, through sites.csv, row 100, column state"
    )


def test_known_cells_teach_which_differences_matter(lake, coin):
    """A number here is only a revision, though as a rule it tells things apart."""
    names, codes = coin(80), coin(160)
    lake.add(
        "lots.csv", lot=[f"{n} {end}" for n in names for end in ("Mill 1", "Quay 1")], id=codes
    )
    ours = [f"{name} Mill {2 if at % 2 else 1}" for at, name in enumerate(names)]
    assert "by learned match" in lake.fit("code", name=ours[:-2], code=codes[:-4:2])
    (field,) = together = lake.ask(name=ours[-1])
    assert field.value == codes[-2]
    assert field.match > 0.7
    assert all(field.match < 0.3 for field in lake.ask(name=f"{coin(1)[0]} Mill 2"))
    restored = LakeRetriever(lake.folder)
    restored.restore(json.loads(json.dumps(lake.retriever.state())), "cpu")
    requests = [Request("code", {"name": name}, "") for name in ours]
    assert restored.retrieve_batch(requests)[-1] == together


def test_keys_with_no_letters_in_common_match_by_meaning(lake, coin):
    ours = ["physician", "automobile", "infant", "sofa", "attorney", "ocean", "movie", "bicycle"]
    theirs = ["doctor", "car", "baby", "couch", "lawyer", "sea", "film", "bike"]
    same, codes = coin(8), coin(16)
    lake.add("terms.csv", term=theirs + same, code=codes)
    lake.fit("code", language_models=True, word=ours + same, code=["", *codes[1:]])
    assert lake.values(word="physician") == [codes[0]]


def test_a_few_near_misses_are_matched_without_an_encoder(lake, coin, monkeypatch):
    monkeypatch.delattr("prpmi.shared.models.SentenceEncoder.encode")
    names, codes = (
        [f"{one} {other}" for one, other in zip(coin(40), coin(40), strict=True)],
        coin(40),
    )
    lake.add("firms.csv", firm=names, code=codes)
    ours = [f"{name} Ltd" for name in names[:2]] + names[2:]
    lake.fit("code", language_models=True, name=ours, code=["", *codes[1:]])
    assert lake.values(name=ours[0]) == [codes[0]]


def test_a_saved_lookup_still_matches_by_meaning(lake):
    lake.add("terms.csv", term=["doctor", "car", "couch"], code=["a1", "b2", "c3"])
    lake.restore("code", "terms.csv", "code", keys=[["word", "term"]], matching="embedding")
    assert lake.values(word="physician") == ["a1"]


def test_a_saved_lookup_keeps_its_date_format_and_derived_columns(lake):
    lake.add("t.csv", day=["1 May 2020", "5 Jan 2020"], size=["1 200", "3 400"])
    keys, formats = [["on", "day (as date)"]], [["on", "%m/%d/%Y"]]
    lake.restore("size", "t.csv", "size (as number)", keys=keys, date_formats=formats)
    assert lake.values(on="01/05/2020") == ["3400"]


def test_an_empty_column_is_found_by_name_and_kind(lake, coin):
    names = coin(10)
    lake.add("sizes.csv", site=[*names, names[0]], Population=range(11), area=range(11))
    lake.add("words.csv", site=names, population=coin(10))
    lake.fit("population", kinds={"population": Kind.INTEGER}, name=names, population=[""] * 10)
    assert [(field.value, field.direct) for field in lake.ask(name=names[3])] == [("3", True)]
    assert lake.ask(name=names[0]) == []  # its two partners disagree


@pytest.mark.parametrize(
    ("heading", "found"), [("CountryCurrencyCode", True), ("currency_rate", False)]
)
def test_an_empty_column_needs_a_name_that_means_the_same(lake, coin, heading, found):
    names = coin(10)
    lake.add("facts.csv", country=names, **{heading: coin(10)})
    lake.fit("currency", nation=names, currency=[""] * 10)
    assert bool(lake.ask(nation=names[0])) is found


def test_an_empty_column_is_not_joined_on_numbers_that_merely_overlap(lake, coin):
    lake.add("ranking.csv", rank=range(20), city=coin(20))
    lake.add("products.csv", id=range(20), city=coin(20))
    assert "No useful" in lake.fit("city", customer_id=range(20), city=[""] * 20)


def test_answers_depend_neither_on_the_batch_nor_on_saving(lake, coin):
    names, towns = [f"{name} Field" for name in coin(60)], coin(60)
    lake.add("sites.csv", site=[name[:-7] + " Regional" for name in names], place=towns)
    lake.fit("town", name=names, town=towns)
    requests = [Request("town", {"name": name}, "") for name in names]
    together = lake.retriever.retrieve_batch(requests)
    restored = LakeRetriever(lake.folder)
    restored.restore(json.loads(json.dumps(lake.retriever.state())), "cpu")
    assert [restored.retrieve_batch([one])[0] for one in requests[::-1]] == together[::-1]
    assert [fields[0].value for fields in together] == towns


def test_a_saved_model_names_the_table_that_it_misses(lake, coin):
    names, towns = coin(20), coin(20)
    path = lake.add("sites.csv", site=names, place=towns)
    lake.fit("town", name=names, town=towns)
    path.rename(path.with_name("moved.csv"))
    with pytest.raises(PrpmiError, match=r"'place' in sites\.csv"):
        LakeRetriever(lake.folder).restore(lake.retriever.state(), "cpu")
