"""Bring a collection in line with files and folders, reading only what changed."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from prpmi.io.table import SUFFIXES as TABLE_SUFFIXES
from prpmi.shared.cache import sha256_of
from prpmi.shared.errors import PrpmiError
from prpmi.shared.folders import is_own_output, visible_files
from prpmi.shared.progress import track
from prpmi_index.interface import DocumentIndex
from prpmi_index.moves import moved_files, out_of_reach
from prpmi_index.readers import READERS, SourceFile, read_documents, suffix_of
from prpmi_index.records import DEFAULT_COLLECTION, Document, FileRecord, Metadata, StoredFile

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
    moved: int = 0


def add_files(
    index: DocumentIndex,
    path: str | Path,
    *,
    collection: str = DEFAULT_COLLECTION,
    skip: Callable[[str, str], bool] = lambda path, digest: False,
    prune: bool = False,
    metadata: Metadata | None = None,
    rehearse: Callable[[str, str], None] | None = None,
) -> Changes:
    """Index a file or a folder, and forget the files that have left that folder.

    A file that cannot be read is an error if it was named, and a warning if it is one of a folder.
    Such a file keeps its documents, as do those that may be out of reach, unless `prune` is set.
    `skip` sees each file's path and digest, and says whether to treat it as absent.
    `metadata` is for every document; without it, each file keeps what it has.
    With `rehearse` nothing is written, and it hears each change that would be made, with its path.
    """
    root = Path(path).expanduser().resolve()
    listed, known, digest_of = _list(root), index.stored_files(collection), cache(file_digest)
    paths = list(filter(_holds_documents, listed))
    moved = moved_files(paths, root, known, digest_of)
    former = {new: known[old] for old, new in moved.items()}
    former |= {key: stored for key, stored in known.items() if key not in moved}
    batch, done = _Batch(index, collection), dict[str, str]()
    for file in track(list(_named(paths, root, former)), "Reading documents"):
        key = str(file.path)
        try:
            if skip(key, digest := digest_of(file.path)):
                continue
            kept = former[key].metadata if key in former else {}
            wanted = StoredFile(file.name, digest, kept if metadata is None else metadata)
            documents = None if known.get(key) == wanted else read_documents(file)
        except PrpmiError as error:
            if root.is_file():
                raise
            log.warning("%s It is left out.", error)
            done[key] = "unreadable"
            continue
        done[key] = "unchanged" if documents is None else "read"
        if documents is not None and not rehearse:
            batch.add(key, wanted, documents)
    batch.flush()
    present = {key for key, change in done.items() if change != "unreadable"}
    absent = {
        key for key in known.keys() - present - moved.keys() if Path(key).is_relative_to(root)
    }
    if not (present or (prune and absent)):
        raise PrpmiError(
            f"There are no documents to read in {root}. "
            + (_kept(absent) if absent else f"{_READ} A table that is being filled does not count.")
        )
    found = {digest_of(Path(key)) for key in present}
    lost = {key for key in absent if known[key].digest not in found}
    if not prune and (spared := (absent & done.keys()) | out_of_reach(lost, known, listed)):
        log.warning("Some files cannot be read, or most of their folder is gone. %s", _kept(spared))
        absent -= spared
    moved = {old: new for old, new in moved.items() if new in present}
    done |= dict.fromkeys(moved.values(), "moved")
    changes = [*done.items(), *((key, "removed") for key in sorted(absent))]
    if rehearse:
        for key, change in changes:
            rehearse(change, key)
    elif absent or moved:
        index.delete([*absent, *moved], collection=collection)
    return Changes(**Counter(change for _, change in changes))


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


def _named(
    paths: Iterable[Path], root: Path, known: Mapping[str, StoredFile]
) -> Iterator[SourceFile]:
    """Give each file a name that no other has: its old one, or the shortest that shows `root`."""
    taken = Counter(file.name for file in known.values())
    for path in paths:
        old = known[str(path)].name if str(path) in known else ""
        taken[old] -= 1
        endings = ["/".join(path.parts[-count:]) for count in range(1, len(path.parts))]
        choices = endings[len(path.parts) - len(root.parts) :]
        choices = [old, *choices] if old not in ("", str(path)) else choices
        name = next((name for name in choices if not taken[name]), str(path))
        taken[name] += 1
        yield SourceFile(path, name)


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

    def add(self, path: str, file: StoredFile, documents: list[Document]) -> None:
        record = FileRecord(path=path, ids=[one.id for one in documents], **file._asdict())
        for document in track(documents, f"Indexing {file.name}"):
            if self.chars > BATCH_CHARS or len(self.documents) >= BATCH_DOCUMENTS:
                self.flush()
            self.documents.append(document.model_copy(update={"metadata": file.metadata}))
            self.chars += len(document.id) + len(document.title) + len(document.text)
            self.chars += len(str(file.metadata))
            self.chars += sum(len(section.text) for section in document.sections)
        self.files.append(record)

    def flush(self) -> None:
        if self.documents or self.files:
            self.index.upsert(self.documents, files=self.files, collection=self.collection)
        self.documents, self.files, self.chars = [], [], 0
