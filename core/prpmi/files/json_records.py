"""Find the objects in JSON text, and set their members without touching the rest."""

import json
import re
from collections.abc import Iterator
from typing import Any

from prpmi.files.grid import Stretch
from prpmi.files.values import text_of
from prpmi.shared.errors import PrpmiError
from prpmi.shared.text_file import MAX_LINE_CHARACTERS, TextFile

BLOCK_CHARACTERS = 1 << 20
BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]\ufeff]++|(?://|#|```)[^\r\n]*+)*+")
"""Line ends, an enclosing array, comment lines and a code fence."""
PUNCTUATION = re.compile(r"[\s:,]*")
LAST_COMMA = re.compile(r",\s*}")
DECODER = json.JSONDecoder(strict=False)

Record = Stretch[dict[str, Any]]


def records(file: TextFile) -> Iterator[Record]:
    """The objects of a file and the text between them. Joined, the texts are the file."""
    text, line = "", 1
    for block in _blocks(file):
        text, done = text + block, 0
        try:
            while (start := _skip(BETWEEN_OBJECTS, text, done)) < len(text):
                value, end = _decode(text, start)
                if not isinstance(value, dict):
                    raise json.JSONDecodeError("Expecting an object", text, start)
                yield text[done:start], None
                yield text[start:end], value
                done = end
        except (ValueError, RecursionError) as error:
            cut = isinstance(error, json.JSONDecodeError) and not text[error.pos :].strip()
            if not (cut and block and len(text) < MAX_LINE_CHARACTERS):
                raise _refusal(file, line + text.count("\n", 0, start), error) from None
        else:
            yield text[done:], None
            done = len(text)
        text, line = text[done:], line + text.count("\n", 0, done)


def _decode(text: str, start: int) -> tuple[Any, int]:
    """The value at `start` and its end. A comma may follow an object's last member."""
    try:
        return DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        before = text[start : error.pos].rstrip().removesuffix(",")
        if not (closing := LAST_COMMA.match(text, start + len(before))):
            raise
        try:
            return DECODER.decode(before + "}"), closing.end()
        except json.JSONDecodeError:
            raise error from None


def _blocks(file: TextFile) -> Iterator[str]:
    """Whole lines, many at a time, and "" at the end."""
    lines, size = [], 0
    for line in file.lines():
        lines.append(line)
        size += len(line)
        if size > BLOCK_CHARACTERS:
            yield "".join(lines)
            lines, size = [], 0
    yield "".join(lines)
    yield ""


def _refusal(file: TextFile, line: int, error: Exception) -> PrpmiError:
    cause = getattr(error, "msg", "Too deeply nested, or too long a number")
    return PrpmiError(
        f"{file.name}, line {line}: {cause.removesuffix(' at')}. Each row must be one JSON object, "
        'such as {"city": "Oslo"}.'
    )


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def with_members(text: str, members: dict[str, Any], ascii_only: bool) -> str:
    """The object `text` with these members set. New ones go last, spaced like the others."""

    def spelt(value: Any) -> str:
        return json.dumps(value, ensure_ascii=ascii_only, default=text_of)

    parts: list[str] = []
    absent, end = dict(members), 1
    colon, comma = ": ", ""
    while text[start := _skip(PUNCTUATION, text, end)] != "}":
        key, key_end = DECODER.raw_decode(text, start)
        value_start = _skip(PUNCTUATION, text, key_end)
        _, value_end = DECODER.raw_decode(text, value_start)
        colon, comma = text[key_end:value_start], text[end:start] if parts else comma
        value = spelt(members[key]) if key in members else text[value_start:value_end]
        parts.append(text[end:value_start] + value)
        absent.pop(key, None)
        end = value_end
    comma = comma or colon.replace(":", ",").lstrip()
    for key, value in absent.items():
        parts.append((comma if parts else "") + spelt(key) + colon + spelt(value))
    return "{" + "".join(parts) + text[end:]
