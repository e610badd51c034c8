"""Read text, Markdown, HTML, PDF, JSON Lines and CSV files as documents."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from prpmi.io.opening import read_tables
from prpmi.io.streams import UNLIKELY_ENCODINGS
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import describe_fault
from prpmi_index.passages import cut
from prpmi_index.records import Document, Section

MAX_FILE_BYTES = 2**30
TITLE_CHARS = 300
ID_KEYS = ("id", "_id")
TITLE_KEYS = ("title", "name")
TEXT_KEYS = ("text", "content", "contents", "body")

_FRONT_MATTER = re.compile(r"\A---\n(.*?)\n---\n", re.DOTALL)


@dataclass(frozen=True)
class SourceFile:
    """A file of documents."""

    path: Path
    name: str
    """What sources call it: the end of its path, from the folder that was added or above."""

    def document(self, title: str, sections: list[Section]) -> Document:
        """The whole file as one document. Its name stands in for a missing title."""
        title = title or Path(self.name).stem.replace("_", " ")
        return Document(
            id=self.name, title=title[:TITLE_CHARS], sections=sections, file=str(self.path)
        )

    def text(self) -> str:
        """The file's text, with "\\n" at the end of each line."""
        from bs4.dammit import UnicodeDammit

        decoded = UnicodeDammit(
            self.path.read_bytes(), user_encodings=["utf-8"], exclude_encodings=UNLIKELY_ENCODINGS
        ).unicode_markup
        if decoded is None or "\0" in decoded:
            raise PrpmiError("it is not text")
        return re.sub(r"\r\n?", "\n", decoded)


def read_documents(file: SourceFile) -> list[Document]:
    """The documents of a file whose suffix is among `READERS`."""
    try:
        size = file.path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise PrpmiError(f"it is larger than {MAX_FILE_BYTES >> 30} GiB, so split it")
        return list(READERS[file.path.suffix.lower()](file)) if size else []
    except ValidationError as error:
        raise PrpmiError(f"Cannot read {file.path}: {describe_fault(error)}") from error
    except (OSError, ValueError) as error:
        raise PrpmiError(f"Cannot read {file.path}: {str(error).rstrip('.')}.") from error


def _plain(file: SourceFile) -> Iterator[Document]:
    text = file.text()
    sections, line, counted = [], 1, 0
    for offset, piece in cut(text):
        line += text.count("\n", counted, offset)
        counted = offset
        sections.append(Section(text=piece, place=f"line {line}"))
    yield file.document("", sections)


def _markdown(file: SourceFile) -> Iterator[Document]:
    from markdown_it import MarkdownIt

    text = _FRONT_MATTER.sub(r"\1\n\n", file.text())  # its closing line would make it a heading
    tokens = MarkdownIt().disable("inline").parse(text)
    lines = text.split("\n")
    heading, start, parts, levels = "", 0, [], [0]
    for number, token in enumerate(tokens):
        if token.type == "heading_open" and token.map:
            parts.append((heading, "\n".join(lines[start : token.map[0]])))
            heading, start = tokens[number + 1].content, token.map[1]
            levels.append(int(token.tag[1]))
    parts.append((heading, "\n".join(lines[start:])))
    title = parts[levels.index(1)][0] if levels.count(1) == 1 else ""
    yield file.document(title, _headed(parts, levels, title))


def _html(file: SourceFile) -> Iterator[Document]:
    from prpmi.shared.markup import read_html

    page = read_html(file.path.read_bytes())
    yield file.document(page.title, _headed(page.sections, page.levels, page.title))


def _headed(parts: list[tuple[str, str]], levels: list[int], title: str) -> list[Section]:
    """Sections that name every heading above them: "Weight" alone would not say of what."""
    sections, trail = [], dict[int, str]()
    for (heading, text), (level, following) in zip(parts, pairwise([*levels, 0]), strict=True):
        trail = {above: name for above, name in trail.items() if above < level} | {level: heading}
        path = ": ".join(name for name in trail.values() if name not in ("", title))
        body = text.strip() or (heading if following <= level else "")
        sections.append(
            Section(text=body, heading=path[-TITLE_CHARS:], place=heading[:TITLE_CHARS])
        )
    return sections


def _pdf(file: SourceFile) -> Iterator[Document]:
    from pypdf import PdfReader

    try:
        reader = PdfReader(file.path)
        pages = [page.extract_text().encode(errors="replace").decode() for page in reader.pages]
        title = str((reader.metadata and reader.metadata.title) or "")
    except Exception as error:  # a damaged PDF can raise anything
        raise PrpmiError(f"it is damaged or locked ({error})") from error
    if not any(page.strip() for page in pages):
        raise PrpmiError("it holds no text, so run OCR on it first")
    sections = [Section(text=text, place=f"page {number}") for number, text in enumerate(pages, 1)]
    yield file.document(title, sections)


def _json_lines(file: SourceFile) -> Iterator[Document]:
    return _records(file, _json_objects(file))


def _json_objects(file: SourceFile) -> Iterator[tuple[str, dict[str, Any]]]:
    with file.path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError as error:
                raise PrpmiError(f"line {number} is not JSON ({error.msg})") from error
            if not isinstance(record, dict):
                raise PrpmiError(f"line {number} is not a JSON object")
            yield f"line {number}", record


def _table(file: SourceFile) -> Iterator[Document]:
    _, cells = next(read_tables(file.path))
    records = (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))
    return _records(file, ((f"row {number}", record) for number, record in enumerate(records, 1)))


def _records(
    file: SourceFile, records: Iterable[tuple[str, Mapping[str, Any]]]
) -> Iterator[Document]:
    """A document for each record: its text, then its other fields with their names."""
    taken = set()
    for place, record in records:
        fields = {key: text for key, value in record.items() if (text := _as_text(value))}
        given, title = _take(fields, ID_KEYS), _take(fields, TITLE_KEYS)
        url, text = _take(fields, ["url"]), _take(fields, TEXT_KEYS)
        if given and fields and not text:  # in a table of facts, it is often a code to look up
            fields = {"id": given, **fields}
        facts = "; ".join(f"{key}: {value}" for key, value in fields.items())
        own_id = "" if given in taken else given
        taken.add(given)
        source = f"{file.name}, {f'id {own_id}' if own_id else place}"
        overflow = title if len(title) > TITLE_CHARS else ""
        yield Document(
            id=own_id or source,
            title=title[:TITLE_CHARS],
            text="\n".join(filter(None, [overflow, text, facts])),
            source=url or source,
            file=str(file.path),
        )


def _take(fields: dict[str, str], keys: Iterable[str]) -> str:
    """Remove and return the first of `keys` that is there, whatever its case."""
    spelling = {key.lower(): key for key in fields}
    return next((fields.pop(spelling[key]) for key in keys if key in spelling), "")


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else orjson.dumps(value).decode()


READERS: dict[str, Callable[[SourceFile], Iterator[Document]]] = {
    ".csv": _table,
    ".htm": _html,
    ".html": _html,
    ".jsonl": _json_lines,
    ".markdown": _markdown,
    ".md": _markdown,
    ".ndjson": _json_lines,
    ".pdf": _pdf,
    ".rst": _plain,
    ".tsv": _table,
    ".txt": _plain,
}
