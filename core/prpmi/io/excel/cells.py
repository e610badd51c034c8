"""Read and write a sheet's cells and their styles as XML."""

import re
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from typing import IO

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import column_index_from_string, get_column_letter

from prpmi.io.excel.package import SPREADSHEET_TYPE, Element, Package, child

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


TINT = "FFFFF2CC"
GENERAL_FORMATS = ("0", "49")
"""General and Text, which say nothing about how a number looks."""
EAST_ASIAN_DATES = {*range(27, 37), *range(50, 59)}
PLAIN_STYLES = """<styleSheet xmlns="{}"><fonts count="1"><font/></fonts><fills count="2">
<fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill>
</fills><borders count="1"><border/></borders><cellXfs count="1"><xf/></cellXfs></styleSheet>"""


def date_styles(package: Package) -> set[str]:
    """The numbers of the styles that show a number as a date or a time of day."""
    found = set()
    for part in package.related(package.workbook, "styles"):
        root = package.tree(part)
        codes = {str(number): code for number, code in BUILTIN_FORMATS.items()}
        codes |= dict.fromkeys(map(str, EAST_ASIAN_DATES), "yyyy-mm-dd")
        own = root.iterfind("{*}numFmts/{*}numFmt")
        codes |= {entry.get("numFmtId"): entry.get("formatCode") for entry in own}
        for number, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
            code = codes.get(style.get("numFmtId"))
            if is_date_format(code) and not is_timedelta_format(code):
                found.add(str(number))
    return found


class Tints:
    """Adds to the workbook a tinted copy of each style that a filled cell needs."""

    def __init__(self, package: Package) -> None:
        root = _editable_styles(package)
        self._styles = root.find("{*}cellXfs")
        self._known = {str(at): style for at, style in enumerate(self._styles.iterfind("{*}xf"))}
        self._copies: dict[tuple[str, str, bool], str] = {}
        fills = root.find("{*}fills")
        child(child(child(fills, "fill"), "patternFill", patternType="solid"), "fgColor", rgb=TINT)
        self._fill = _recount(fills)

    def style(self, own: str, usual: str, stay_text: bool) -> str:
        """Tint a cell's `own` style. Where that is plain, follow its column's `usual` one."""
        key = (own, usual, stay_text)
        if key not in self._copies:
            like = self._known.get(usual, self._known["0"])
            style = deepcopy(self._known.get(own, like) if own != "0" else like)
            if style.get("numFmtId", "0") in GENERAL_FORMATS:
                style.set("numFmtId", like.get("numFmtId", "0"))
            style.attrib.update({"fillId": self._fill, "applyFill": "1", "applyNumberFormat": "1"})
            if stay_text:  # even after someone edits the cell
                style.set("quotePrefix", "1")
            self._styles.append(style)
            self._copies[key] = _recount(self._styles)
        return self._copies[key]


def _editable_styles(package: Package) -> Element:
    """The style sheet, with the lists that the simplest writers leave out."""
    namespace = etree.QName(package.tree(package.workbook)).namespace
    plain = etree.fromstring(PLAIN_STYLES.format(namespace))
    parts = package.related(package.workbook, "styles")
    if not parts:
        content_type = SPREADSHEET_TYPE.format("styles")
        part, _ = package.add(package.workbook, "styles", "xl/styles{}.xml", content_type)
        return package.edit(part, plain)
    root = package.edit(parts[0])
    place = len(root.findall("{*}numFmts"))
    for needed in list(plain):
        own = root.find(needed.tag)
        if own is None:
            root.insert(place, own := needed)
        elif len(own) == 0:
            own.extend(needed)
        place = root.index(own) + 1
    return root


def _recount(holder: Element) -> str:
    """Update the count of a list, and return the number of its last entry."""
    holder.set("count", str(len(holder)))
    return str(len(holder) - 1)
