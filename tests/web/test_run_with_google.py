"""`--plugin google` from the command line to the cells file."""

import csv
import random
from pathlib import Path

import pytest
from click.testing import CliRunner
from stand_in import Says

from prpmi.cli import main

KEY = "0123456789abcdef"
KNOWN, GAPS = 90, 10


def name(rng):
    return " ".join("".join(rng.choices("aeioubdklmnrst", k=6)).title() for _ in range(2))


@pytest.fixture
def directors(tmp_path, monkeypatch):
    rng = random.Random(0)
    directors = {name(rng): name(rng) for _ in range(KNOWN + GAPS)}
    lines = [
        f"{title},agent{row}@example.org,{director if row < KNOWN else ''}\n"
        for row, (title, director) in enumerate(directors.items())
    ]
    (tmp_path / "films.csv").write_text("title,agent,director\n" + "".join(lines))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SERPER_API_KEY", KEY)
    return directors


@pytest.fixture
def serper(serve, directors):
    def search(seen):
        title = seen.json["q"]
        snippet = f"{title} is a film directed by {directors.get(title)} and shot in Spain."
        return {"organic": [{"title": title, "link": "https://a.example/1", "snippet": snippet}]}

    return serve(search)


def cli(server, command, *options):
    google = ["--preset=fast", "--plugin=google", f"--set=google.endpoint={server.url}"]
    return CliRunner().invoke(main, [command, "films.csv", *google, *options])


def cells(name):
    with Path(f"{name}.cells.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_dry_run_discloses_sends_nothing_and_needs_no_key(serper, monkeypatch):
    monkeypatch.delenv("SERPER_API_KEY")
    assert "SERPER_API_KEY: sign up" in cli(serper, "run").output
    done = cli(serper, "run", "--dry-run")
    assert done.exit_code == 0, done.output
    for told in ("100 queries", "Columns sent: title", "Sample query", "personal: agent"):
        assert told in done.output
    assert not serper.seen


def test_results_fill_the_gaps_and_a_second_run_sends_nothing(serper, directors):
    assert "100 queries" in cli(serper, "run", "-o", "first.csv").output
    assert [cell["value"] for cell in cells("first")] == list(directors.values())[KNOWN:]
    assert all("https://a.example/1" in cell["source"] for cell in cells("first"))
    cli(serper, "run", "-o", "second.csv")
    assert cells("second") == cells("first")
    assert sorted(seen.json["q"] for seen in serper.seen) == sorted(directors)


def test_a_gap_past_the_cap_says_so(serper):
    cli(serper, "run", "-o", "out.csv", "--set=retrieval.max_queries=9")
    assert ["max_queries" in cell["reason"] for cell in cells("out")] == [False] * 6 + [True] * 4
    assert len(serper.seen) == 9


def test_a_gap_whose_query_failed_says_why_and_the_rest_are_filled(serper, directors):
    [search], refused = serper.replies, {*list(directors)[:2], list(directors)[-1]}
    serper.replies = [lambda s: Says(b"Not allowed", 400) if s.json["q"] in refused else search(s)]
    assert "1 query to google failed" in cli(serper, "run", "-o", "out.csv").output
    *filled, last = cells("out")
    assert [cell["value"] for cell in filled] == list(directors.values())[KNOWN:-1]
    assert "The query failed: Serper answered HTTP 400 (Not allowed)" in last["reason"]


def test_nothing_is_paid_for_a_column_with_no_known_cell(serper, directors):
    Path("films.csv").write_text("title,director\n" + "".join(f"{t},\n" for t in directors))
    assert "by hand" in cli(serper, "run", "--fill=director").output
    assert not serper.seen


def test_a_bad_key_stops_the_run_with_its_cause(serper):
    serper.replies = [Says({"message": "Unauthorized.", "statusCode": 403}, 403)]
    done = cli(serper, "run", "-o", "out.csv")
    assert done.exit_code != 0
    assert "SERPER_API_KEY" in done.output
    assert not Path("out.csv").exists()


def test_the_key_is_in_no_output(serper):
    runs = [
        cli(serper, "fit", "-o", "model"),
        cli(serper, "run", "--model=model", "--report=report.html"),
    ]
    assert [done.exit_code for done in runs] == [0, 0], [done.output for done in runs]
    written = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(KEY.encode() in data for data in [*written, *(d.output_bytes for d in runs)])
