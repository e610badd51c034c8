"""Read Word documents, slides and e-mail. Each gives its title and its sections."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from email import message_from_bytes, policy
from itertools import count
from typing import Any

import mammoth
from bs4 import BeautifulSoup, Tag
from pptx import Presentation

from prpmi.io.streams import check_expansion
from prpmi.shared.markup import HEADINGS, html_text
from prpmi_index.records import Section
from prpmi_index.sections import headed, section, table_sections

MAX_SPAN = 100
MAIL_HEADERS = ("From", "To", "Cc", "Date")
WORD_STYLES = "p[style-name='Title'] => header:fresh"


def word(data: bytes) -> tuple[str, list[Section]]:
    """Sections by heading, each followed by the rows of its tables."""
    html = mammoth.convert_to_html(_zip(data), style_map=WORD_STYLES, convert_image=lambda _: [])
    soup = BeautifulSoup(html.value, "html.parser")
    title = soup.header.get_text() if soup.header else ""
    headings, levels, texts, tables = [""], [0], [list[str]()], [list[Tag]()]
    for block in soup.find_all(recursive=False):
        if block.name in HEADINGS:
            headings.append(block.get_text())
            levels.append(int(block.name[1]))
            texts.append([])
            tables.append([])
        elif block.name == "table":
            tables[-1].append(block)
        else:
            texts[-1].append(str(block))
    parts = zip(headings, (html_text("".join(blocks)) for blocks in texts), strict=True)
    sections, numbers = [], count(1)
    for above, below in zip(headed(parts, levels, title), tables, strict=True):
        sections.append(above)
        for table in below:
            sections += table_sections(_word_grid(table), above, f"table {next(numbers)}")
    return title, sections


def slides(data: bytes) -> tuple[str, list[Section]]:
    """A section for each slide with its notes, followed by the rows of its tables."""
    sections = []
    for number, slide in enumerate(Presentation(_zip(data)).slides, 1):
        title, shapes = slide.shapes.title, list(_ungrouped(slide.shapes))
        frames = [shape.text_frame for shape in shapes if shape.has_text_frame]
        frames += [slide.notes_slide.notes_text_frame] if slide.has_notes_slide else []
        text = "\n".join(frame.text for frame in frames if frame and frame.text)
        heading = " ".join(title.text_frame.text.split()) if title else ""
        sections.append(above := section(text.replace("\v", "\n"), heading, f"slide {number}"))
        for shape in shapes:
            if getattr(shape, "has_table", False):
                sections += table_sections(_slide_grid(shape.table), above, "")
    return "", sections


def mail(data: bytes) -> tuple[str, list[Section]]:
    """The addresses, the date and the body. Attachments are only named."""
    message = message_from_bytes(data, policy=policy.default)
    lines = [f"{name}: {message[name]}" for name in MAIL_HEADERS if name in message]
    lines += [f"Attached: {name}" for part in message.walk() if (name := part.get_filename())]
    if body := message.get_body(("html", "plain")):
        text = body.get_content()
        lines += ["", html_text(text) if body.get_content_subtype() == "html" else text]
    return str(message["Subject"] or ""), [section("\n".join(lines).replace("\r\n", "\n"))]


def _zip(data: bytes) -> io.BytesIO:
    with zipfile.ZipFile(stream := io.BytesIO(data)) as archive:
        check_expansion(sum(entry.file_size for entry in archive.infolist()), len(data), "it")
    return stream


def _ungrouped(shapes: Iterable[Any]) -> Iterator[Any]:
    for shape in shapes:
        yield from _ungrouped(shape.shapes) if hasattr(shape, "shapes") else [shape]


def _slide_grid(table: Any) -> list[list[str]]:
    """The texts of a table's rows. A merged cell stands in each place that it covers."""
    grid = [[cell.text for cell in row.cells] for row in table.rows]
    for top, row in enumerate(table.rows):
        for left, cell in enumerate(row.cells):
            for line in grid[top : top + cell.span_height] if cell.is_merge_origin else ():
                line[left : left + cell.span_width] = [cell.text] * min(cell.span_width, MAX_SPAN)
    return grid


def _word_grid(table: Tag) -> list[list[str]]:
    """The same of a table in HTML, which leaves the covered places out."""
    rows = table.select(":scope > tr, :scope > * > tr")
    grid = [dict[int, str]() for _ in rows]
    for top, row in enumerate(rows):
        for cell in row.find_all(recursive=False):
            left = next(at for at in count() if at not in grid[top])
            height, width = (int(str(cell.get(span, "1"))) for span in ("rowspan", "colspan"))
            texts = dict.fromkeys(range(left, left + min(width, MAX_SPAN)), html_text(str(cell)))
            for line in grid[top : top + height]:
                line.update(texts)
    return [[line[at] for at in sorted(line)] for line in grid]
