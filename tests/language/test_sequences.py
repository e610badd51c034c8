import numpy as np
import pytest
from transformers import AutoTokenizer

from prpmi.methods.language.sequences import SequenceBuilder, Task
from prpmi.types import Input

NOTE, NAME, PASSAGES = Input("note", "column"), Input("name", "column"), Input("p", "passages")
SLOTS = ["note", "city", "name", "p"]


@pytest.fixture(params=["bert", "roberta"])
def tokenizer(request, small_backbone):
    return AutoTokenizer.from_pretrained(small_backbone(request.param))


def task(*inputs):
    return Task("city", inputs, np.array([]), np.array([]), True, None)


def shown(tokenizer, tokens):
    return [tokenizer.decode(i).strip() if i >= 0 else f"P{-i}" for i in tokens.ids[1:-1]]


def test_a_prompt_precedes_each_name_value_and_passage(tokenizer):
    tokens = SequenceBuilder(tokenizer, SLOTS, True, 64).build(
        task(PASSAGES, NAME), ("text", "inn")
    )
    mask = tokenizer.mask_token
    assert " ".join(shown(tokenizer, tokens)) == f"P3 city P4 {mask} P5 name P6 inn P8 text"


@pytest.mark.parametrize("limit", [12, 16, 23, 40])
def test_a_long_row_keeps_the_mask_and_the_most_useful_column(tokenizer, limit):
    tokens = SequenceBuilder(tokenizer, SLOTS, True, limit).build(
        task(NAME, NOTE), ("inn", "and " * 900)
    )
    assert len(tokens.ids) <= limit
    assert {"inn", tokenizer.mask_token} <= set(shown(tokenizer, tokens))


def test_a_span_is_found_by_its_words_and_read_back(tokenizer):
    tokens = SequenceBuilder(tokenizer, SLOTS, True, 64).build(
        task(NAME), ("Inn of St. Étienne, Loire",)
    )
    [span] = tokens.segments[0].spans_of("stetienne")
    segment, start, end = tokens.locate(*span)
    assert segment.text[start:end] == "St. Étienne"
