"""The XML of a sheet's rows and cells."""

import re
from collections.abc import Iterator
from functools import cache
from typing import IO

from lxml import etree
from openpyxl.utils.cell import column_index_from_string, get_column_letter

from prpmi.files.excel.package import Element, Package, child

MAX_FIELDS = 16_384
MAX_TEXT = 32_767
ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")
NEEDS_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def reference(position: int, field: int) -> str:
    """A cell's name, such as B3, from its row and column counted from 0."""
    return f"{get_column_letter(field + 1)}{position + 1}"


def elements(stream: IO[bytes], name: str) -> Iterator[Element]:
    """Each element of that name and, last, the root. One is dropped when the next is read."""
    parser = etree.iterparse(stream, tag=f"{{*}}{name}", resolve_entities=False)
    previous = None
    for _, element in parser:  # the parser still holds the newest element, so stay one behind
        if etree.QName(element).namespace != etree.QName(element.getroottree().getroot()).namespace:
            continue  # such as the row where a form control is anchored
        if previous is not None:
            yield from _then_drop(previous)
        previous = element
    if previous is not None:
        yield from _then_drop(previous)
    yield parser.root


def _then_drop(element: Element) -> Iterator[Element]:
    yield element
    element.clear()
    element.getparent().remove(element)


class Rows:
    """Streams a sheet's rows with their positions. Afterwards, `rest` is the sheet without them."""

    def __init__(self, package: Package, part: str) -> None:
        self._package, self._part = package, part
        self.rest: Element = None

    def __iter__(self) -> Iterator[tuple[int, Element]]:
        position = -1
        with self._package.open(self._part) as stream:
            for element in elements(stream, "row"):
                if element.getparent() is None:
                    self.rest = element
                else:
                    position = int(element.get("r") or position + 2) - 1
                    yield position, element


def cells_of(row: Element) -> Iterator[tuple[int, Element]]:
    field = -1
    for cell in row.iterchildren("{*}c"):
        name = cell.get("r")
        field = _field(name.rstrip("0123456789")) if name else field + 1
        yield field, cell


@cache
def _field(letters: str) -> int:
    return column_index_from_string(letters) - 1


def text_in(holder: Element) -> str:
    """The text of a string, with its formatted runs joined and its reading aids left out."""
    parts = (t.text or "" for t in holder.iter("{*}t") if not t.getparent().tag.endswith("rPh"))
    return unescaped("".join(parts))


def unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    halves = ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def add_text(holder: Element, text: str) -> None:
    element = child(holder, "t")
    element.set(XML_SPACE, "preserve")
    element.text = NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def cell_at(row: Element, position: int, field: int) -> Element:
    """The row's cell in that column, made if there is none."""
    place = 0
    for at, cell in cells_of(row):
        if at == field:
            return cell
        if "r" not in cell.attrib:
            cell.set("r", reference(position, at))
        place += at < field
    cell = child(row, "c", r=reference(position, field))
    row.insert(place, cell)
    row.attrib.pop("spans", None)
    return cell


def set_value(cell: Element, value: str | float | None) -> None:
    """Store a value. Text is stored as a string, which is never a formula."""
    cell[:] = []
    for attribute in ("t", "vm", "cm"):
        cell.attrib.pop(attribute, None)
    if isinstance(value, str):
        cell.set("t", "inlineStr")
        add_text(child(cell, "is"), value)
    elif isinstance(value, bool):
        cell.set("t", "b")
        child(cell, "v").text = str(int(value))
    elif value is not None:
        child(cell, "v").text = repr(value).removesuffix(".0")
