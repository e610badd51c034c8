"""Attach notes to cells, beside any that the sheet has."""

import io
import re

from lxml import etree

from prpmi.files.excel.cells import add_text, reference
from prpmi.files.excel.package import SPREADSHEET_TYPE, Element, Package, child

AUTHOR = "PRPMI"
MAX_NOTE_CHARACTERS = 1_000
DRAWING_TYPE = "application/vnd.openxmlformats-officedocument.vmlDrawing"
AFTER_DRAWING = {
    *("legacyDrawingHF", "drawingHF", "picture", "oleObjects", "controls"),
    *("webPublishItems", "tableParts", "extLst"),
}
"""The elements of a sheet that must follow its legacyDrawing."""
FIRST_SHAPE = 1025
NAMESPACES = (
    'xmlns:v="urn:schemas-microsoft-com:vml" xmlns:o="urn:schemas-microsoft-com:office:office" '
    'xmlns:x="urn:schemas-microsoft-com:office:excel"'
)
EMPTY_DRAWING = (
    f'<xml {NAMESPACES}><o:shapelayout v:ext="edit"><o:idmap v:ext="edit" data="1"/>'
    "</o:shapelayout></xml>"
)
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
    first = max(map(int, re.findall(rb"_x0000_s(\d{1,9})", drawing)), default=FIRST_SHAPE - 1) + 1
    shapes = [] if b'id="_x0000_t202"' in drawing else [BOX_TYPE]
    for number, (row, column) in enumerate(cells, first):
        shapes.append(BOX.format(number=number, row=row, column=column))
    before, end, after = drawing.rpartition(b"</")
    package.replace(name, io.BytesIO(before + "".join(shapes).encode() + end + after))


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
