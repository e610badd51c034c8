import json
import math
import random
from pathlib import Path

import pandas as pd
import pytest
from stand_in import Says, StandIn

from prpmi import Imputer, PrpmiError
from prpmi.retrieve.completions import ChatModel
from prpmi.settings import Settings
from prpmi.shared.cache import cache_folder
from prpmi.shared.options import Options


class Answer(Options):
    value: str


def says(content, **more):
    return {"choices": [{"message": {"content": content}, **more}]}


def asked(seen):
    return json.loads(seen.json["messages"][1]["content"])


def imputer(url, fill, **settings):
    settings = {"chat.url": url, "chat.model": "small", **settings}
    return Imputer(fill, preset="fast", retrievers=["llm"], settings=settings)


def chat(url):
    return ChatModel(Settings(chat={"url": url, "model": "small"}, plugins=["llm"]))


def test_llama_cpp_answers_with_probabilities(llama_server, capitals, caplog):
    answer, chance = chat(llama_server).ask("Name the capital.", {"country": "France"}, Answer)
    assert answer.value
    assert 0 < chance < 1
    table = capitals[0][12:18]
    result = imputer(llama_server, "capital").impute(table)
    assert "llm is used for capital: of 4 unsure" in repr(result)
    assert llama_server in caplog.text
    assert len(list(cache_folder("chat").glob("*.json"))) == 1 + len(table)


@pytest.fixture
def people():
    """Nothing in a row tells its town or its year. Its kind tells its group."""
    rng = random.Random(0)
    words = ["".join(rng.choices("bdgklmnprst", k=7)) for _ in range(400)]
    truth = pd.DataFrame(
        {
            "name": [f"{word.title()} works, call +44 20 7946 0958" for word in words[:200]],
            "email": [f"{word}@example.org" for word in words[:200]],
            "town": [word.title() for word in words[200:]],
            "year": [str(rng.randrange(1800, 2000)) for _ in range(200)],
            "kind": ["apple", "leek"] * 100,
            "group": ["fruit", "vegetable"] * 100,
        }
    )
    gaps = {name: truth[name].where(truth.index >= 20) for name in ("town", "year", "group")}
    return truth.assign(**gaps), truth


def knowing(truth):
    rows = {row["name"].split()[0]: row for row in truth.to_dict("records")}

    def answer(seen):
        question = asked(seen)
        return says(
            json.dumps({"value": rows[question["row"]["name"].split()[0]][question["column"]]})
        )

    return answer


def test_only_unsure_cells_go_out_redacted_and_once(people):
    table, truth = people
    with StandIn(knowing(truth)) as server:
        result = imputer(server.url, ["town", "year", "group"]).impute(table)
        count = len(server.seen)
        imputer(server.url, ["town", "year", "group"]).impute(table)
    assert result.table.equals(truth)
    assert result.cells["confidence"].min() > 0.85
    assert result.cells.query("column == 'year'")["basis"].eq("predicted").all()
    assert len(server.seen) == count
    questions = [asked(seen) for seen in server.seen]
    assert {question["column"] for question in questions} == {"town", "year"}
    assert not any(word in json.dumps(questions) for word in ("example.org", "7946"))
    assert not any(q["row"] == example["row"] for q in questions for example in q["examples"])


def test_a_model_that_gains_nothing_is_dropped_after_its_trial(people):
    with StandIn(says('{"value": "Springfield"}')) as server:
        result = imputer(server.url, "town").impute(people[0])
    assert 30 <= len(server.seen) <= 48
    assert "llm is not used for town" in repr(result)
    assert result.table["town"][:20].isna().all()


def test_the_cap_holds_and_is_named(people):
    table, truth = people
    with StandIn(knowing(truth)) as server:
        cells = imputer(server.url, "town", **{"retrieval.max_queries": 24}).impute(table).cells
    assert len(server.seen) == 24
    assert cells["reason"].str.contains("past the query cap").sum() == 4


def test_a_personal_column_is_never_sent(people):
    unrelated = people[1]["town"][::-1].str.lower().to_numpy() + "@example.org"
    table = people[1].assign(email=pd.Series(unrelated).where(people[1].index > 5))
    with StandIn(says('{"value": ""}')) as server:
        imputer(server.url, "email").impute(table)
    assert server.seen
    assert "example.org" not in json.dumps([seen.json for seen in server.seen])


def test_a_dry_run_discloses_and_a_found_file_turns_nothing_on(cli, people):
    people[0].to_csv("t.csv", index=False)
    with StandIn(says("")) as server:
        options = ("t.csv", "--set", f"chat.url={server.url}", "--set", "chat.model=small")
        assert "2,000 rows" in cli("run", *options, "--plugin", "llm", "--dry-run").output
        Path("prpmi.toml").write_text('plugins = ["llm"]')
        assert "--config" in cli("run", *options, status=1).output
    assert not server.seen


@pytest.mark.parametrize(
    "content",
    [
        '<think>Is it {"value": "Bergen"}?</think>\n{"value": "Oslo"}',
        'Bergen? {}</think>{"value": "Oslo"}',
        'Here it is:\n```json\n{"value": "Oslo"}\n```',
    ],
)
def test_an_answer_is_found_after_thoughts_and_in_fences(content):
    with StandIn(says(content)) as server:
        assert chat(server.url).ask("", {}, Answer) == (Answer(value="Oslo"), None)
    assert server.seen[0].json["temperature"] == 0


def test_only_the_value_counts_towards_its_probability():
    tokens = [
        ('{"', 0.1),
        ("value", 0.1),
        ('":', 0.1),
        (' "', 0.1),
        ("Os", 0.5),
        ("lo", 0.8),
        ('"', 0.5),
        ("}", 0.1),
    ]
    logprobs = {"content": [{"token": token, "logprob": math.log(p)} for token, p in tokens]}
    with StandIn(says('{"value": "Oslo"}', logprobs=logprobs)) as server:
        assert chat(server.url).ask("", {}, Answer)[1] == pytest.approx(0.2)


def test_a_model_that_thinks_gets_room_and_loses_what_it_refuses():
    refusal = Says({"error": {"message": "'temperature' does not support 0"}}, 400)
    thinking = says('<think>{"value": "Bergen"}', finish_reason="length")
    with StandIn(refusal, thinking, says('{"value": "Oslo"}')) as server:
        assert chat(server.url).ask("", {}, Answer)[0].value == "Oslo"
    assert [(seen.json["max_tokens"], "temperature" in seen.json) for seen in server.seen] == [
        (2_000, True), (2_000, False), (32_000, False),
    ]  # fmt: skip
    with StandIn(refusal) as server, pytest.raises(PrpmiError, match="temperature"):
        chat(server.url).ask("", {}, Answer)


@pytest.mark.parametrize(
    ("given", "base"),
    [
        ("/", "/v1"),
        ("/api", "/api/v1"),
        ("/v1beta/openai/", "/v1beta/openai"),
        ("/x/chat/completions", "/x"),
    ],
)
def test_a_full_address_is_kept(given, base):
    with StandIn(says("")) as server:
        chat(server.url + given).ask("", {}, Answer)
    assert server.seen[0].path == f"{base}/chat/completions"


@pytest.mark.parametrize(
    "damage", ['{"score": 3}', '[{"value": []}, 1]', "7", '[{"value": "a"}, "b"]']
)
def test_a_cached_reply_of_the_wrong_shape_is_asked_again(damage):
    with StandIn(says('{"value": "Oslo"}')) as server:
        chat(server.url).ask("", {}, Answer)
        next(cache_folder("chat").glob("*.json")).write_text(damage)
        assert chat(server.url).ask("", {}, Answer)[0].value == "Oslo"
