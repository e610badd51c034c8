"""Cell styles: which ones show dates, and tinted copies for filled cells."""

from copy import deepcopy

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format

from prpmi.files.excel.package import SPREADSHEET_TYPE, Element, Package, child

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
