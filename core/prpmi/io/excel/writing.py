"""Stream a sheet's XML through, changing only the cells that are given."""

import io
import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

from lxml import etree
from openpyxl.worksheet.cell_range import CellRange

from prpmi.io.cells import could_be_formula
from prpmi.io.excel.cells import Rows, Tints, add_text, cell_at, reference, set_value
from prpmi.io.excel.package import SPREADSHEET_TYPE, Element, Package, child, serialised

AUTHOR = "PRPMI"
MAX_NOTE_CHARACTERS = 1_000
DRAWING_TYPE = "application/vnd.openxmlformats-officedocument.vmlDrawing"
AFTER_DRAWING = {
    *("legacyDrawingHF", "drawingHF", "picture", "oleObjects", "controls"),
    *("webPublishItems", "tableParts", "extLst"),
}
"""The elements of a sheet that must follow its legacyDrawing."""
SHAPE_BLOCK = 1024
"""Shape ids come in blocks of this many, each of which one drawing of the workbook claims."""
CLAIM = re.compile(rb"""(<\w+:idmap\s[^>]*?data=["'])([\d, ]*)""")
NAMESPACES = (
    'xmlns:v="urn:schemas-microsoft-com:vml" xmlns:o="urn:schemas-microsoft-com:office:office" '
    'xmlns:x="urn:schemas-microsoft-com:office:excel"'
)
EMPTY_DRAWING = f"<xml {NAMESPACES}></xml>"
LAYOUT = f'<o:shapelayout {NAMESPACES} v:ext="edit"><o:idmap v:ext="edit" data=""/></o:shapelayout>'
BOX_TYPE = (
    f'<v:shapetype {NAMESPACES} id="_x0000_t202" coordsize="21600,21600" o:spt="202" '
    'path="m,l,21600r21600,l21600,xe"><v:stroke joinstyle="miter"/>'
    '<v:path gradientshapeok="t" o:connecttype="rect"/></v:shapetype>'
)
BOX = (
    f'<v:shape {NAMESPACES} id="_x0000_s{{number}}" type="#_x0000_t202" fillcolor="#ffffe1" '
    'style="position:absolute;width:240pt;height:90pt;visibility:hidden"><v:textbox/>'
    '<x:ClientData ObjectType="Note"><x:MoveWithCells/><x:SizeWithCells/>'
    "<x:AutoFill>False</x:AutoFill><x:Row>{row}</x:Row><x:Column>{column}</x:Column>"
    "</x:ClientData></v:shape>"
)

Notes = dict[tuple[int, int], str]
"""Each note by its cell's row and column, from 0."""


def add_notes(package: Package, part: str, sheet: Element, notes: Notes) -> None:
    """Write the notes' text, and the boxes without which Excel does not show it."""
    root = _comments(package, part, etree.QName(sheet).namespace)
    authors, comments = root.find("{*}authors"), root.find("{*}commentList")
    child(authors, "author").text = AUTHOR
    existing = {comment.get("ref"): comment.find("{*}text") for comment in comments}
    new_cells = []
    for cell, note in notes.items():
        text, name = note[:MAX_NOTE_CHARACTERS], reference(*cell)
        if (holder := existing.get(name)) is None:
            comment = child(comments, "comment", ref=name, authorId=str(len(authors) - 1))
            add_text(child(comment, "text"), text)
            new_cells.append(cell)
        else:
            add_text(child(holder, "r"), f"\n{text}")
            holder.extend(list(holder.iterchildren("{*}rPh", "{*}phoneticPr")))  # these come last
    _add_boxes(package, part, sheet, new_cells)


def _comments(package: Package, part: str, namespace: str) -> Element:
    if known := package.related(part, "comments"):
        return package.edit(known[0])
    name, _ = package.add(
        part, "comments", "xl/comments{}.xml", SPREADSHEET_TYPE.format("comments")
    )
    root = etree.Element(f"{{{namespace}}}comments", nsmap={None: namespace})
    child(root, "authors")
    child(root, "commentList")
    return package.edit(name, root)


def _add_boxes(package: Package, part: str, sheet: Element, cells: list[tuple[int, int]]) -> None:
    """Edit the drawing as bytes, since Excel's own is not always well-formed XML."""
    name, drawing = _drawing(package, part, sheet)
    first = _last_block(package) + 1
    blocks = [b"%d" % (first + step) for step in range(len(cells) // SHAPE_BLOCK + 1)]
    shapes = [] if CLAIM.search(drawing) else [LAYOUT]
    shapes += [] if b'id="_x0000_t202"' in drawing else [BOX_TYPE]
    for number, (row, column) in enumerate(cells, first * SHAPE_BLOCK + 1):
        shapes.append(BOX.format(number=number, row=row, column=column))
    before, end, after = drawing.rpartition(b"</")
    drawing = before + "".join(shapes).encode() + end + after
    drawing = CLAIM.sub(lambda old: old[1] + b",".join(filter(None, [old[2], *blocks])), drawing, 1)
    package.replace(name, io.BytesIO(drawing))


def _last_block(package: Package) -> int:
    """The highest block of shape ids that any drawing claims or uses."""
    blocks = [0]
    for part in package.ending_in(".vml"):
        with package.open(part) as stream:
            drawing = stream.read()
        blocks += [int(n) for _, data in CLAIM.findall(drawing) for n in re.findall(rb"\d+", data)]
        blocks += [int(n) // SHAPE_BLOCK for n in re.findall(rb"_x0000_s(\d{1,9})", drawing)]
    return max(blocks)


def _drawing(package: Package, part: str, sheet: Element) -> tuple[str, bytes]:
    """The name and content of the sheet's drawing of notes and controls."""
    attribute = f"{{{package.relationship_types}}}id"
    link = sheet.find("{*}legacyDrawing")
    if link is None:
        link = child(sheet, "legacyDrawing")
        later = (e for e in sheet.iterchildren("*") if etree.QName(e).localname in AFTER_DRAWING)
        if (follower := next(later, None)) is not None:
            follower.addprevious(link)
    name = package.targets(part, "vmlDrawing").get(link.get(attribute))
    if name and name in package.related(part, "vmlDrawing"):
        with package.open(name) as stream:
            drawing = stream.read()
        return name, drawing if b"</" in drawing else EMPTY_DRAWING.encode()
    name, link_id = package.add(part, "vmlDrawing", "xl/drawings/vmlDrawing{}.vml", DRAWING_TYPE)
    link.set(attribute, link_id)
    return name, EMPTY_DRAWING.encode()


MAX_NOTES = 20_000
"""Excel opens a sheet with many more only after minutes."""
BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


@dataclass(frozen=True)
class Change:
    """A cell's new value."""

    field: int
    value: str | float | None
    usual_style: str | None = None
    """For a fill, the style of such values in its column. Other cells are not tinted."""
    note: str = ""


Changes = Iterator[tuple[int, Sequence[Change]]]
"""The positions of rows, rising, and what changes in each."""


class SheetWriter:
    def __init__(self, package: Package, part: str) -> None:
        self._package, self._part = package, part
        self._tints = Tints(package)
        self._notes: Notes = {}
        self._noted = 0
        self._last_field = 0

    def save(self, changes: Changes, sink: IO[bytes]) -> None:
        with TemporaryFile() as rows, TemporaryFile() as whole:
            sheet = self._write_rows(changes, rows)
            self._finish(sheet)
            sheet.find("{*}sheetData").text = mark = f"rows{id(self)}"
            head, _, tail = serialised(sheet).partition(mark.encode())
            whole.write(head)
            rows.seek(0)
            shutil.copyfileobj(rows, whole)
            whole.write(tail)
            self._package.replace(self._part, whole)
            self._package.save(sink)

    def _write_rows(self, changes: Changes, sink: IO[bytes]) -> Element:
        """Returns the rest of the sheet."""
        rows, due = Rows(self._package, self._part), next(changes, None)
        for position, row in rows:
            if due and due[0] == position:
                for change in due[1]:
                    self._change(row, position, change)
                due = next(changes, None)
            sink.write(_bare(row))
        return rows.rest

    def _change(self, row: Element, position: int, change: Change) -> None:
        cell = cell_at(row, position, change.field)
        set_value(cell, change.value)
        self._last_field = max(self._last_field, change.field)
        if change.usual_style is not None:
            stay_text = isinstance(change.value, str) and could_be_formula(change.value)
            cell.set("s", self._tints.style(cell.get("s", "0"), change.usual_style, stay_text))
        if change.note:
            self._noted += 1
            if self._noted <= MAX_NOTES:
                self._notes[position, change.field] = change.note

    def _finish(self, sheet: Element) -> None:
        if self._notes:
            add_notes(self._package, self._part, sheet, self._notes)
        if self._noted > MAX_NOTES:
            logging.getLogger(__name__).warning(
                "Only the first %s filled cells carry a note. The cells file lists them all.",
                f"{MAX_NOTES:,}",
            )
        for extent in sheet.iterfind("{*}dimension"):
            with suppress(ValueError, TypeError):  # only a hint, and some writers garble it
                cells = CellRange(extent.get("ref"))
                cells.max_col = max(cells.max_col, self._last_field + 1)
                extent.set("ref", cells.coord)
        _recalculate_on_opening(self._package.edit(self._package.workbook))


def _recalculate_on_opening(workbook: Element) -> None:
    """Cached results stay, but those that depend on a filled cell are out of date."""
    settings = workbook.find("{*}calcPr")
    if settings is None:
        settings = child(workbook, "calcPr")
        *_, last = workbook.iterchildren(*(f"{{*}}{name}" for name in BEFORE_CALCULATION))
        last.addnext(settings)
    settings.set("fullCalcOnLoad", "1")


def _bare(row: Element) -> bytes:
    """A row's XML without the namespace declarations that it inherits from the sheet."""
    xml = etree.tostring(row, encoding="UTF-8", with_tail=False)
    for prefix, namespace in row.getparent().nsmap.items():
        xml = xml.replace(f' xmlns{f":{prefix}" if prefix else ""}="{namespace}"'.encode(), b"", 1)
    return xml
