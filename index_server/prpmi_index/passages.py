"""Cut documents into passages that keep their title and place."""

import re
from collections.abc import Iterator
from itertools import takewhile

from prpmi_index.records import Document, Passage, Section, packed_metadata

PASSAGE_CHARS = 800
"""About 180 word pieces, which leaves room for the title in a small encoder."""

# Where to end a passage, best first: a paragraph, a sentence, a line, a word.
_BREAKS = [
    re.compile(rf"(?s).*({pattern})")
    for pattern in (r"\n\s*\n", r"(?<=\w\w[.!?])\s(?![a-z])|(?<=[。！？])", r"\n", r"\s")
]
_NOT_SPACE = re.compile(r"\S")


def passages_of(document: Document) -> list[Passage]:
    """A document's passages in order. A blank document has none."""
    source = document.source or document.id
    origin = document.file, packed_metadata(document.metadata)
    if document.vector is not None:
        return [Passage(document.id, document.title, document.text, source, *origin)]
    passages = []
    for section in [Section(text=document.text), *document.sections]:
        title = ": ".join(dict.fromkeys(filter(None, [document.title, section.heading])))
        pieces = [piece for _, piece in cut(section.text)]
        for number, piece in enumerate(pieces, 1):
            part = f"part {number}" if len(pieces) > 1 else ""
            place = ", ".join(filter(None, [source, section.place, part]))
            passages.append(Passage(document.id, title, piece, place, *origin))
    if not passages and document.title.strip():
        return [Passage(document.id, document.title, document.title, source, *origin)]
    return passages


def cut(text: str) -> Iterator[tuple[int, str]]:
    """Yield pieces of at most `PASSAGE_CHARS`, each with its offset. Only spaces are dropped.

    A piece that starts inside a table is given that table's header too.
    """
    text, end, header = text.rstrip(), 0, ""
    while first := _NOT_SPACE.search(text, end):
        start = first.start()
        end = _end_of_piece(text, start)
        piece = text[start:end].rstrip()
        if header and text[start - 1] == "\n" != text[start - 2] and " | " in piece.split("\n")[0]:
            piece = f"{header}\n{piece}"
        rows = list(takewhile(lambda line: "|" in line, reversed(piece.split("\n"))))
        header = rows[-1] if rows and len(rows[-1]) < PASSAGE_CHARS // 2 else ""
        yield start, piece


def _end_of_piece(text: str, start: int) -> int:
    limit = start + PASSAGE_CHARS
    if limit >= len(text):
        return len(text)
    for pattern in _BREAKS:
        if found := pattern.match(text, start + PASSAGE_CHARS // 4, limit):
            return found.start(1)
    return limit
