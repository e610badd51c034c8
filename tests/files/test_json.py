import json

import pytest

from prpmi.io.table import Fill
from prpmi.shared.errors import PrpmiError
from prpmi.values.kinds import Kind

ROWS = [{"city": "Köln", "kg": 4.5}, {"city": None, "kg": 30}, {"city": "Rome", "kg": None}]
FILLED = [ROWS[0], {"city": "Gävle", "kg": 30}, {"city": "Rome", "kg": 7.5}]


def lines(rows, end="\n", **options):
    return "".join(json.dumps(row, **options) + end for row in rows)


FORMS = {
    "escapes": lines,
    "letters": lambda rows: lines(rows, ensure_ascii=False),
    "compact": lambda rows: lines(rows, "\r\n", separators=(",", ":")),
    "mark and blank lines": lambda rows: "\ufeff" + lines(rows, "\n \n", ensure_ascii=False),
    "comment and fence": lambda rows: f"```json\n// pets\n{lines(rows)}```",
    "last comma": lambda rows: lines(rows).replace("}", ",}"),
    "array": json.dumps,
    "indented array": lambda rows: json.dumps(rows, indent=2),
}


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_only_the_gaps_change(files, form, monkeypatch):
    monkeypatch.setattr("prpmi.io.json_file.BLOCK_CHARACTERS", 10)
    path = files.save(form(ROWS), "pets.jsonl")
    assert files.read(path) == {"city": ["Köln", "", "Rome"], "kg": ["4.5", "30", ""]}
    filled = files.fill(path, Fill(1, "city", "Gävle"), Fill(2, "kg", "7.5"))
    assert filled.read_bytes().decode() == form(FILLED)


def test_fills_take_their_columns_type(files):
    known = '{"zip":"03001","n":1.50,"ok":true,"tags":["a"],"id":12345678901234567890}\n'
    path = files.save(known + '{"n":"n/a"}\n{}\n', "pets.ndjson")
    values = {"zip": "96001", "n": "2", "ok": "false", "tags": '["a"]'}
    fills = [Fill(1, column, text) for column, text in values.items()]
    filled = files.fill(path, *fills, appended={"gap": ["0", "1", "1"]})
    assert filled.read_text().splitlines() == [
        known.replace("}\n", ',"gap":0}'),
        '{"n":2.0,"zip":"96001","ok":false,"tags":["a"],"gap":1}',
        '{"gap": 1}',
    ]
    with files.open(path) as table:
        assert table.hints == {"n": Kind.NUMBER, "ok": Kind.BOOLEAN}
        assert not table.accepts(Fill(1, "tags", "a"))


def test_half_an_emoji_reads_as_text_and_comes_back(files):
    path = files.save('{"a": "x\\ud83d", "b": null}\n', "pets.jsonl")
    assert files.read(path)["a"] == ["x\ufffd"]
    assert files.fill(path, Fill(0, "b", "y")).read_text() == '{"a": "x\\ud83d", "b": "y"}\n'


@pytest.mark.parametrize(
    "line",
    ['{"a": 1', '{"a": "x', "[1, 2]", '{"a": {"b": 1,}}', "{'a': 1}", '{"a":' + "[" * 50_000],
    ids=lambda s: s[:9],
)
def test_a_broken_line_is_named(files, line):
    with pytest.raises(PrpmiError, match="line 2"):
        files.read(files.save(f'{{"a": 1}}\n{line}\n{{"a": 3}}\n', "pets.jsonl"))


@pytest.mark.parametrize(
    "text", ['{"data": [{"a": 1}, {"a": null}], "next": null}', '{"a": {"0": 1, "1": null}}']
)
def test_a_table_inside_one_object_is_refused(files, text):
    with pytest.raises(PrpmiError, match="array of objects"):
        files.read(files.save(text, "table.json"))
