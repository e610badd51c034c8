"""The zip archive of XML parts that a workbook is."""

import io
import posixpath
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any, TypeAlias
from urllib.parse import unquote

from lxml import etree

from prpmi.io.streams import check_expansion
from prpmi.shared.errors import PrpmiError

Element: TypeAlias = Any

CONTENT_TYPES = "[Content_Types].xml"
SPREADSHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"
RELATIONSHIPS = "http://schemas.openxmlformats.org/package/2006/relationships"
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, etree.XMLSyntaxError),
    *(LookupError, ValueError, TypeError, NotImplementedError),
)


def child(parent: Element, name: str, **attributes: str) -> Element:
    """Add a last child in the parent's namespace."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name), attributes)


def serialised(root: Element) -> bytes:
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)


class Package:
    """Reads parts from the file, and keeps changed ones until `save`."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        self._trees: dict[str, Element] = {}
        self._files: dict[str, IO[bytes]] = {}
        with self.reporting_damage(), zipfile.ZipFile(path) as archive:
            self._entries = {entry.filename: entry for entry in archive.infolist()}
        unpacked = sum(entry.file_size for entry in self._entries.values())
        check_expansion(unpacked, path.stat().st_size, name)
        books = self.related("", "officeDocument")
        if not books or etree.QName(self.tree(books[0])).localname != "workbook":
            raise PrpmiError(f"{name} is a zip archive but no .xlsx workbook. Unpack it first.")
        self.workbook = books[0]
        self.relationship_types = next(
            link.get("Type").rpartition("/")[0]
            for link in self._links("")
            if link.get("Type").endswith("/officeDocument")
        )

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        """Blame the file for faults in making sense of it."""
        try:
            yield
        except PrpmiError:
            raise
        except DAMAGE as error:
            raise PrpmiError(
                f"{self._name} is damaged or is no workbook ({error}). Save it again as .xlsx."
            ) from error

    @contextmanager
    def open(self, part: str) -> Iterator[IO[bytes]]:
        with (
            self.reporting_damage(),
            zipfile.ZipFile(self._path) as archive,
            archive.open(part) as stream,
        ):
            yield stream

    def tree(self, part: str) -> Element:
        if part in self._trees:
            return self._trees[part]
        with self.open(part) as stream:
            return etree.parse(stream, etree.XMLParser(resolve_entities=False)).getroot()

    def edit(self, part: str, new: Element = None) -> Element:
        """The part's XML, or `new` in its place. Changes to it are saved."""
        self._trees[part] = self.tree(part) if new is None else new
        return self._trees[part]

    def replace(self, part: str, content: IO[bytes]) -> None:
        self._files[part] = content

    def targets(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind that `part` refers to, by the id of the reference."""
        folder = posixpath.join("/", posixpath.dirname(part))
        return {
            link.get("Id"): posixpath.normpath(
                posixpath.join(folder, unquote(link.get("Target", "")))
            ).lstrip("/")
            for link in self._links(part)
            if link.get("Type", "").endswith(f"/{kind}")
        }

    def related(self, part: str, kind: str) -> list[str]:
        return [target for target in self.targets(part, kind).values() if self._has(target)]

    def ending_in(self, suffix: str) -> list[str]:
        """The file's parts whose names end so."""
        return [part for part in self._entries if part.endswith(suffix)]

    def add(self, owner: str, kind: str, pattern: str, content_type: str) -> tuple[str, str]:
        """Register a new part, named by numbering `pattern`. Returns its name and reference."""
        part = next(name for n in count(1) if not self._has(name := pattern.format(n)))
        child(self.edit(CONTENT_TYPES), "Override", PartName=f"/{part}", ContentType=content_type)
        links = self.edit(_links_part(owner), self._links(owner))
        taken = {link.get("Id") for link in links}
        reference = next(name for n in count(1) if (name := f"rId{n}") not in taken)
        target = posixpath.relpath(f"/{part}", posixpath.join("/", posixpath.dirname(owner)))
        type_ = f"{self.relationship_types}/{kind}"
        child(links, "Relationship", Id=reference, Type=type_, Target=target)
        return part, reference

    def save(self, sink: IO[bytes]) -> None:
        changed = {part: io.BytesIO(serialised(tree)) for part, tree in self._trees.items()}
        files = changed | self._files
        with zipfile.ZipFile(self._path) as old, zipfile.ZipFile(sink, "w") as new:
            for part in self._entries | files:
                if part in files:
                    size = files[part].seek(0, io.SEEK_END)
                    files[part].seek(0)
                    _copy(files[part], size, new, part)
                else:
                    with self.reporting_damage(), old.open(part) as source:
                        _copy(source, self._entries[part].file_size, new, part)

    def _has(self, part: str) -> bool:
        return part in self._entries or part in self._trees or part in self._files

    def _links(self, part: str) -> Element:
        if self._has(_links_part(part)):
            return self.tree(_links_part(part))
        return etree.Element(f"{{{RELATIONSHIPS}}}Relationships", nsmap={None: RELATIONSHIPS})


def _links_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _copy(source: IO[bytes], size: int, archive: zipfile.ZipFile, part: str) -> None:
    entry = zipfile.ZipInfo(part)
    entry.file_size, entry.compress_type = size, zipfile.ZIP_DEFLATED
    with archive.open(entry, "w") as sink:
        shutil.copyfileobj(source, sink)
