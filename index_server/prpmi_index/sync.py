"""Bring a collection in line with files and folders, reading only what changed."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from prpmi.io.table import SUFFIXES as TABLE_SUFFIXES
from prpmi.shared.cache import sha256_of
from prpmi.shared.errors import PrpmiError
from prpmi.shared.folders import is_own_output, visible_files
from prpmi.shared.progress import track
from prpmi_index.interface import DocumentIndex
from prpmi_index.readers import READERS, SourceFile, read_documents, suffix_of
from prpmi_index.records import DEFAULT_COLLECTION, Document, FileRecord

BATCH_DOCUMENTS = 2000
BATCH_CHARS = 500_000
"""Each write holds about this much text, so an interrupted run loses little work."""

_READ = f"The index reads {', '.join(READERS)}, and gzipped text."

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
    prune: bool = False,
) -> Changes:
    """Index a file or a folder, and forget the files that have left that folder.

    A file that cannot be read is an error if it was named, and a warning if it is one of a folder.
    Such a file keeps its documents, as does one whose folder is empty, unless `prune` is set.
    `skip` sees each file's path and digest, and says whether to treat it as absent.
    """
    root = Path(path).expanduser().resolve()
    listed, known, names = _list(root), index.files(collection), index.file_names(collection)
    files = list(_named(filter(_holds_documents, listed), root, names))
    absent = {name for name in known if Path(name).is_relative_to(root)}
    batch, changes, unreadable = _Batch(index, collection), Changes(), set()
    for file in track(files, "Reading documents"):
        key = str(file.path)
        try:
            digest = file_digest(file.path)
            if skip(key, digest):
                continue
            # A file that has to change its name is read again.
            is_same = known.get(key) == digest and names.get(key) in (file.name, "")
            documents = None if is_same else read_documents(file)
        except PrpmiError as error:
            if root.is_file():
                raise
            log.warning("%s It is left out.", error)
            changes.unreadable += 1
            unreadable.add(key)
            continue
        absent.discard(key)
        if documents is None:
            changes.unchanged += 1
        else:
            batch.add(file, digest, documents)
            changes.read += 1
    batch.flush()
    if not (changes.read or changes.unchanged or (prune and absent)):
        raise PrpmiError(
            f"There are no documents to read in {root}. "
            + (_kept(absent) if absent else f"{_READ} A table that is being filled does not count.")
        )
    if absent and not prune and (kept := (absent & unreadable) | _out_of_reach(absent, listed)):
        log.warning("Some files cannot be read, or their folder is empty. %s", _kept(kept))
        absent -= kept
    if absent:
        index.delete(sorted(absent), collection=collection)
        changes.removed = len(absent)
    return changes


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    try:
        return sha256_of(path)
    except OSError as error:
        raise PrpmiError(f"Cannot read {path}: {error.strerror}.") from error


def _list(root: Path) -> list[Path]:
    """The files at or under `root`, with a warning about those of types that are not read."""
    if not root.exists():
        raise PrpmiError(f"There is no file or folder {root}.")
    if not root.is_dir():
        if not _holds_documents(root):
            raise PrpmiError(
                f"{root} is not a file of documents. {_READ} PRPMI's own tables do not count."
            )
        return [root]
    paths = list(visible_files(root))
    counts = Counter(suffix_of(path) or "without a suffix" for path in paths)
    if unread := [f"{n:,} {suffix}" for suffix, n in counts.most_common() if suffix not in READERS]:
        log.warning("Files in %s are left out: %s. %s", root, ", ".join(unread), _READ)
    return paths


def _named(paths: Iterable[Path], root: Path, names: Mapping[str, str]) -> Iterator[SourceFile]:
    """Give each file a name that no other has: its old one, or the shortest that shows `root`."""
    taken = Counter(names.values())
    for path in paths:
        old = names.get(str(path), "")
        taken[old] -= 1
        endings = ["/".join(path.parts[-count:]) for count in range(1, len(path.parts))]
        choices = endings[len(path.parts) - len(root.parts) :]
        choices = [old, *choices] if old in endings else choices
        name = next((name for name in choices if not taken[name]), str(path))
        taken[name] += 1
        yield SourceFile(path, name)


def _out_of_reach(known: Iterable[str], listed: list[Path]) -> set[str]:
    """The paths that end at a broken link or in a folder without files, as after a failed mount."""
    seen = {place for path in listed for place in (path, *path.parents)}
    return {
        name
        for name in known
        if next(filter(os.path.lexists, (Path(name), *Path(name).parents)), None) not in seen
    }


def _kept(paths: set[str]) -> str:
    others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return (
        f"The index keeps what it read from {min(paths)}{others}. "
        "Check the files and the mount, or add the folder with --prune to remove them."
    )


def _holds_documents(path: Path) -> bool:
    suffix = suffix_of(path)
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
