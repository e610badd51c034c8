"""Build sections that say what they are about: under which headings, in which row and column."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest

from prpmi_index.records import Section

TITLE_CHARS = 300


def section(text: str, heading: str = "", place: str = "") -> Section:
    return Section(text=text, heading=heading[-TITLE_CHARS:], place=place[:TITLE_CHARS])


def headed(parts: Iterable[tuple[str, str]], levels: list[int], title: str) -> list[Section]:
    """Sections that name every heading above them: "Weight" alone would not say of what."""
    sections, trail = [], dict[int, str]()
    for (heading, text), (level, following) in zip(parts, pairwise([*levels, 0]), strict=True):
        trail = {above: name for above, name in trail.items() if above < level} | {level: heading}
        path = ": ".join(name for name in trail.values() if name not in ("", title))
        body = text.strip() or (heading if following <= level else "")
        sections.append(section(body, path, heading))
    return sections


def table_sections(grid: Sequence[Sequence[str]], above: Section, name: str) -> Iterator[Section]:
    """A section for each row of the table that follows `above`, titled with the row's name.

    A table of two columns stays whole, since its first row may be a name and a value too.
    """
    rows = [[" ".join(cell.split()) for cell in row] for row in grid]
    place = ", ".join(filter(None, [above.place, name]))
    top = next((at for at, row in enumerate(rows) if len(set(row)) > 1), len(rows))
    if len(rows) < top + 2 or len(rows[top]) < 3:
        yield section("\n".join(" | ".join(row) for row in rows), above.heading, place)
        return
    captions, header = [row[0] for row in rows[:top] if row], rows[top]
    if len(set(header)) < len(header) and rows[top + 1][:1] in ([""], header[:1]):  # two tiers
        top += 1
        header = [" ".join(dict.fromkeys(pair)) for pair in zip(header, rows[top], strict=False)]
    for number, row in enumerate(rows[top + 1 :], top + 2):
        heading = ": ".join(filter(None, [above.heading, *captions, row_name(row)]))
        yield section(row_text(header, row), heading, f"{place}, row {number}")


def row_name(row: Sequence[str]) -> str:
    """The first cell that holds a letter, or else the first."""
    return next((cell for cell in row if any(map(str.isalpha, cell))), "".join(row[:1]))


def row_text(header: Sequence[str], row: Sequence[str]) -> str:
    """Each cell after its column's name, on a line of its own so that no cut parts them."""
    pairs = zip_longest(header, row, fillvalue="")
    return "\n".join(f"{name.strip()}: {cell}" if name else cell for name, cell in pairs if cell)
