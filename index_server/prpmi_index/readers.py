"""Read files as documents, by their suffix."""

import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from prpmi.io.opening import read_tables
from prpmi.io.streams import UNLIKELY_ENCODINGS, most_unpacked
from prpmi.io.table import split_name
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import describe_fault
from prpmi_index.passages import cut
from prpmi_index.records import Document, Section
from prpmi_index.sections import TITLE_CHARS, headed, row_name, row_text

MAX_FILE_BYTES = 2**30
HEADLINE_CHARS = 60
ID_KEYS = ("id", "_id")
TITLE_KEYS = ("title", "name")
TEXT_KEYS = ("text", "content", "contents", "body")

_NOT_TEXT = (".docx", ".pdf", ".pptx", ".xlsm", ".xlsx")
_FRONT_MATTER = re.compile(r"\A---\n(.*?)\n---\n", re.DOTALL)


@dataclass(frozen=True)
class SourceFile:
    """A file of documents."""

    path: Path
    name: str
    """What sources call it: the end of its path, from the folder that was added or above."""

    def document(self, title: str, sections: list[Section]) -> Document:
        """The whole file as one document. Its name stands in for a missing title."""
        title = title or split_name(Path(self.name))[0].replace("_", " ")
        return Document(
            id=self.name, title=title[:TITLE_CHARS], sections=sections, file=str(self.path)
        )

    def content(self) -> bytes:
        """The file's bytes, unpacked if its name ends in .gz."""
        if not split_name(self.path)[2]:
            return self.path.read_bytes()
        limit = min(MAX_FILE_BYTES, most_unpacked(self.path.stat().st_size))
        with gzip.open(self.path) as packed:
            if len(data := packed.read(limit + 1)) > limit:
                raise PrpmiError(f"it unpacks to more than {limit:,} bytes, which is the limit")
        return data

    def text(self) -> str:
        """The file's text, with "\\n" at the end of each line."""
        from bs4.dammit import UnicodeDammit

        decoded = UnicodeDammit(
            self.content(), user_encodings=["utf-8"], exclude_encodings=UNLIKELY_ENCODINGS
        ).unicode_markup
        if decoded is None or "\0" in decoded:
            raise PrpmiError("it is not text")
        return re.sub(r"\r\n?", "\n", decoded)


def suffix_of(path: Path) -> str:
    """The suffix that tells how to read a file, which for gzipped text comes before the .gz."""
    _, suffix, packing = split_name(path)
    if packing and suffix.lower() in ("", *_NOT_TEXT):
        return ".gz" if suffix else ".txt"
    return suffix.lower()


def read_documents(file: SourceFile) -> list[Document]:
    """The documents of a file whose suffix is among `READERS`."""
    try:
        size = file.path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise PrpmiError(f"it is larger than {MAX_FILE_BYTES >> 30} GiB, so split it")
        return list(READERS[suffix_of(file.path)](file)) if size else []
    except ValidationError as error:
        raise PrpmiError(f"Cannot read {file.path}: {describe_fault(error)}") from error
    except (OSError, ValueError) as error:
        raise PrpmiError(f"Cannot read {file.path}: {str(error).rstrip('.')}.") from error
    except Exception as error:  # a damaged file can make its library raise anything
        raise PrpmiError(f"Cannot read {file.path}: it is damaged or locked ({error}).") from error


def _plain(file: SourceFile) -> Iterator[Document]:
    text = file.text()
    sections: list[Section] = []
    line, counted = 1, 0
    for offset, piece in cut(text):
        line += text.count("\n", counted, offset)
        counted = offset
        heading = _first_line(text) if sections else ""
        sections.append(Section(text=piece, heading=heading, place=f"line {line}"))
    yield file.document("", sections)


def _first_line(text: str) -> str:
    """A short first line, which says what the later passages of an untitled file are about."""
    line, _, rest = text[:TITLE_CHARS].lstrip().partition("\n")
    return line.strip() if rest and len(line) <= HEADLINE_CHARS else ""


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
    yield file.document(title, headed(parts, levels, title))


def _html(file: SourceFile) -> Iterator[Document]:
    from prpmi.shared.markup import read_html

    page = read_html(file.content())
    yield file.document(page.title, headed(page.sections, page.levels, page.title))


def _pdf(file: SourceFile) -> Iterator[Document]:
    from pypdf import PdfReader

    reader = PdfReader(file.path)
    pages = [page.extract_text().encode(errors="replace").decode() for page in reader.pages]
    title = str((reader.metadata and reader.metadata.title) or "")
    if not any(page.strip() for page in pages):
        raise PrpmiError("it holds no text, so run OCR on it first")
    heading = "" if title else _first_line(pages[0])
    sections = [Section(text=t, heading=heading, place=f"page {n}") for n, t in enumerate(pages, 1)]
    yield file.document(title, sections)


def _office(file: SourceFile) -> Iterator[Document]:
    from prpmi_index import office

    read = {".docx": office.word, ".eml": office.mail, ".pptx": office.slides}[suffix_of(file.path)]
    yield file.document(*read(file.content()))


def _sheets(file: SourceFile) -> Iterator[Document]:
    """A document for each row of a visible sheet's table, and one for all that lies around them."""
    from prpmi.io.excel.workbook import every_sheet

    around = []
    for name, sheet in every_sheet(file.path, hidden=False):
        columns, (numbers, asides) = sheet.cells(), sheet.outline()
        for number, row in zip(numbers, zip(*columns.values(), strict=True), strict=True):
            source = f"{file.name}, sheet {name}, row {number}"
            title, text = f"{name}: {row_name(row)}"[:TITLE_CHARS], row_text(list(columns), row)
            yield Document(id=source, title=title, text=text, file=str(file.path))
        if asides:
            text = "\n".join(" | ".join(row).strip("| ") for row in asides)
            around.append(Section(text=text, heading=name, place=f"sheet {name}"))
    if around:
        yield file.document("", around)


def _nested(file: SourceFile) -> Iterator[Document]:
    from prpmi_index.nested import records_in, xml_data

    is_xml = suffix_of(file.path) == ".xml"
    data = xml_data(file.content()) if is_xml else orjson.loads(file.text())
    return _records(file, records_in(data))


def _json_lines(file: SourceFile) -> Iterator[Document]:
    return _records(file, _json_objects(file))


def _json_objects(file: SourceFile) -> Iterator[tuple[str, dict[str, Any]]]:
    with io.TextIOWrapper(io.BytesIO(file.content()), "utf-8-sig") as lines:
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
    ".docx": _office,
    ".eml": _office,
    ".htm": _html,
    ".html": _html,
    ".json": _nested,
    ".jsonl": _json_lines,
    ".markdown": _markdown,
    ".md": _markdown,
    ".ndjson": _json_lines,
    ".pdf": _pdf,
    ".pptx": _office,
    ".rst": _plain,
    ".tsv": _table,
    ".txt": _plain,
    ".xlsm": _sheets,
    ".xlsx": _sheets,
    ".xml": _nested,
}
