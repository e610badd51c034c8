"""Bring a collection in line with files and folders, reading only what changed."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from prpmi.shared.errors import PrpmiError
from prpmi.shared.folders import visible_files
from prpmi.shared.outputs import is_own_output
from prpmi.shared.progress import track
from prpmi_index.readers import READERS, SourceFile, read_documents
from prpmi_index.records import DEFAULT_COLLECTION, Document, DocumentIndex, FileRecord

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
UNREAD_SUFFIXES = (".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".epub")
BATCH_DOCUMENTS = 2000
BATCH_CHARS = 500_000
"""Each write holds about this much text, so an interrupted run loses little work."""

log = logging.getLogger(__name__)


@dataclass
class Changes:
    """What `add_files` did, in files."""

    read: int = 0
    unchanged: int = 0
    removed: int = 0
    unreadable: int = 0


def add_files(
    index: DocumentIndex,
    path: str | Path,
    *,
    collection: str = DEFAULT_COLLECTION,
    skip: Callable[[str, str], bool] = lambda path, digest: False,
) -> Changes:
    """Index a file or a folder, and forget the files that have left that folder.

    A file that cannot be read is an error if it was named, and a warning if it is one of a folder.
    `skip` sees each file's path and digest, and says whether to treat it as absent.
    """
    root = Path(path).expanduser().resolve()
    found = list(_source_files(root))
    known = index.files(collection)
    gone = {name for name in known if Path(name).is_relative_to(root)}
    batch, changes = _Batch(index, collection), Changes()
    for file in track(found, "Reading documents"):
        try:
            digest = file_digest(file.path)
            if skip(str(file.path), digest):
                continue
            documents = None if known.get(str(file.path)) == digest else read_documents(file)
        except PrpmiError as error:
            if root.is_file():
                raise
            log.warning("%s It is left out.", error)
            changes.unreadable += 1
            continue
        gone.discard(str(file.path))
        if documents is None:
            changes.unchanged += 1
        else:
            batch.add(file, digest, documents)
            changes.read += 1
    batch.flush()
    if gone:
        index.delete(sorted(gone), collection=collection)
        changes.removed = len(gone)
    elif not (changes.read or changes.unchanged):
        raise PrpmiError(
            f"There are no documents to read in {root}. The index reads {', '.join(READERS)}. "
            "A table that is being filled does not count."
        )
    return changes


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise PrpmiError(f"Cannot read {path}: {error.strerror}.") from error


def _source_files(root: Path) -> Iterator[SourceFile]:
    if not root.exists():
        raise PrpmiError(f"There is no file or folder {root}.")
    if root.is_dir():
        found = list(visible_files(root))
        _name_unread(found, root)
        paths: Iterable[Path] = filter(_holds_documents, found)
    elif _holds_documents(root):
        paths = [root]
    else:
        raise PrpmiError(
            f"{root} is not a file of documents. The index reads {', '.join(READERS)}, "
            "except the tables that PRPMI wrote."
        )
    for path in paths:
        yield SourceFile(path, path.relative_to(root.parent).as_posix())


def _name_unread(paths: Iterable[Path], root: Path) -> None:
    """Nobody expects an image to be read, but they do a Word file."""
    counts = Counter(path.suffix.lower() for path in paths)
    if unread := [f"{counts[suffix]:,} {suffix}" for suffix in UNREAD_SUFFIXES if counts[suffix]]:
        log.warning(
            "Files in %s are left out: %s. Save them as PDF or text.", root, ", ".join(unread)
        )


def _holds_documents(path: Path) -> bool:
    suffix = path.suffix.lower()
    guessed = suffix in TABLE_SUFFIXES and is_own_output(path)
    return suffix in READERS and not guessed and path.is_file()


@dataclass
class _Batch:
    """Gathers small files into one write, and spreads a large file over several."""

    index: DocumentIndex
    collection: str
    documents: list[Document] = field(default_factory=list)
    files: list[FileRecord] = field(default_factory=list)
    chars: int = 0

    def add(self, file: SourceFile, digest: str, documents: list[Document]) -> None:
        for document in track(documents, f"Indexing {file.name}"):
            if self.chars > BATCH_CHARS or len(self.documents) >= BATCH_DOCUMENTS:
                self.flush()
            self.documents.append(document)
            self.chars += len(document.id) + len(document.title) + len(document.text)
            self.chars += sum(len(section.text) for section in document.sections)
        ids = [document.id for document in documents]
        self.files.append(FileRecord(path=str(file.path), name=file.name, digest=digest, ids=ids))

    def flush(self) -> None:
        if self.documents or self.files:
            self.index.upsert(self.documents, files=self.files, collection=self.collection)
        self.documents, self.files, self.chars = [], [], 0
