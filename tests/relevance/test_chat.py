import json

import pytest
from stand_in import Says, StandIn
from training import training_data

from prpmi import Field, Passage, PrpmiError
from prpmi.retrieve.relevance.chat import disclose_chat, useful_fields
from prpmi.retrieve.relevance.scorer import fit_scorer
from prpmi.settings import Settings
from prpmi.shared.options import validated

KEY = "key-for-these-tests"


def says(content, finish_reason="stop", **message):
    content = json.dumps(content) if isinstance(content, dict) else content
    return {
        "choices": [{"message": {"content": content, **message}, "finish_reason": finish_reason}]
    }


def sample(seen):
    return json.loads(seen.json["messages"][1]["content"])


def judge(seen):
    asked = sample(seen)
    return says({"score": 3 if asked["row"]["title"] in asked["passage"] else 1})


def labelling(server, **others):
    chat = {"url": server.url, "model": "small", "label_passages": True, "max_labels": 20}
    return Settings(chat=chat, **others)


def test_a_capped_sample_trains_the_scorer_and_is_asked_once(examples, monkeypatch):
    monkeypatch.setenv("PRPMI_CHAT_API_KEY", KEY)
    with StandIn(judge) as server:
        scorer = fit_scorer(examples, labelling(server))
        fit_scorer(examples, labelling(server))
    assert len(server.seen) == 20
    first = server.seen[0]
    assert (first.path, first.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    schema = first.json["response_format"]["json_schema"]["schema"]
    assert (schema["required"], schema["additionalProperties"]) == (["score"], False)
    (kept,) = scorer.rank(examples["director"].samples).evidence[-1]
    assert kept.relevance == pytest.approx(3, abs=0.3)


def test_personal_columns_and_answers_are_not_sent(examples):
    with StandIn(judge) as server:
        fit_scorer(examples, labelling(server))
    assert {name for seen in server.seen for name in sample(seen)["row"]} == {"title"}


def test_passages_about_a_personal_column_are_not_sent(films):
    emails = [f"{title}@example.org" for title in films[0]["title"]]
    evidence = [[Passage(f"Write to {email}", "a")] for email in emails]
    examples = training_data({"title": films[0]["title"], "email": emails}, "email", evidence)[
        0
    ].examples
    with StandIn(judge) as server:
        assert fit_scorer(examples, labelling(server))
    assert not server.seen


def test_identifiers_are_cut_from_passages_cells_and_samples(films):
    titles, aside = films[0]["title"], "Ask for details at a@example.org or on +44 20 7946 0958."
    notes = [f"A long remark on how {title} came to be made. {aside}" for title in titles]
    evidence = [[Passage(note, "a"), Field("x.note", note, "a")] for note in notes]
    examples = training_data({**films[0], "note": notes}, "director", evidence)[0].examples
    with StandIn(says({"keep": []}), judge) as server:
        chat = {"url": server.url, "model": "small", "filter_fields": True}
        useful_fields(examples, Settings(chat=chat))
        fit_scorer(examples, labelling(server))
    sent = json.dumps([sample(seen) for seen in server.seen])
    assert sent.count("Ask for details") == 3 + 2 * 20
    assert "example.org" not in sent
    assert "7946" not in sent


def test_the_token_limit_takes_the_name_that_the_server_knows(examples):
    refusal = Says({"error": {"message": "Use 'max_completion_tokens' instead."}}, 400)
    with StandIn(refusal, judge) as server:
        fit_scorer(examples, labelling(server))
    assert ["max_tokens" in seen.json for seen in server.seen] == [True] + [False] * 20


def test_an_odd_unusable_answer_is_skipped_with_a_notice(examples, caplog):
    with StandIn(says({"score": 9}), judge) as server:
        assert fit_scorer(examples, labelling(server))
    assert "1 of 20" in caplog.text


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (says("Sure! I would say four."), "it said 'Sure"),
        (says(None, refusal="No."), "refused"),
        (says('{"sco', finish_reason="length"), "ran past"),
        ({"models": []}, "check chat.url"),
        (Says({"error": {"type": "insufficient_quota"}}, 429), "no credit"),
        (Says({"error": f"bad key {KEY}"}, 401), "PRPMI_CHAT_API_KEY"),
    ],
)
def test_a_server_of_no_use_stops_the_run_soon(examples, monkeypatch, reply, message):
    monkeypatch.setenv("PRPMI_CHAT_API_KEY", KEY)
    with StandIn(reply) as server, pytest.raises(PrpmiError, match=message) as error:
        fit_scorer(examples, labelling(server))
    assert KEY not in str(error.value)
    assert len(server.seen) <= 5


def test_the_filter_keeps_the_offered_fields_that_the_model_names(films):
    fields = [Field("credits.by", "Dala Moru", "a"), Field("credits.email", "a@example.org", "a")]
    examples = training_data(films[0], "director", [fields] * len(films[1]))[0].examples
    assert useful_fields(examples, Settings()) is None
    with StandIn(says({"keep": ["credits.by", "invented"]})) as server:
        chat = {"url": f"{server.url}/v1/", "model": "small", "filter_fields": True}
        assert useful_fields(examples, Settings(chat=chat)) == {"director": ("credits.by",)}
    assert sample(server.seen[0])["fields"] == {"credits.by": ["Dala Moru"], "credits.email": []}
    assert server.seen[0].path == "/v1/chat/completions"


def test_what_is_sent_is_disclosed():
    chat = {"url": "http://localhost:11434", "model": "small", "label_passages": True}
    assert "200 passages" in disclose_chat(Settings(chat=chat))[0]
    assert disclose_chat(Settings()) == []


@pytest.mark.parametrize(
    "chat", [{"label_passages": True}, {"url": "http://localhost", "model": "a"}]
)
def test_half_a_setup_is_refused(chat):
    with pytest.raises(PrpmiError, match=r"chat\."):
        validated(Settings, {"chat": chat})
