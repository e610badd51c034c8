"""Files, pipes and standard streams behind one way to read and one way to write."""

import gzip
import io
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from prpmi.shared.atomic import atomic_path, require_writable
from prpmi.shared.errors import PrpmiError

STANDARD = Path("-")
GZIP_LEVEL = 6


def is_stream(path: Path) -> bool:
    """Whether `path` is a standard stream, a pipe or a device, which can be passed only once."""
    return path == STANDARD or path.is_fifo() or path.is_char_device()


def name_of(path: Path) -> str:
    return "Standard input" if path == STANDARD else str(path)


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """Yield `path`, or a private copy of what comes down a pipe."""
    if not is_stream(path):
        yield path
        return
    with TemporaryDirectory(prefix="prpmi-") as folder:
        copy = Path(folder, "table")
        try:
            with copy.open("wb") as sink, _stream(path, "rb") as source:
                shutil.copyfileobj(source, sink)
        except OSError as error:
            raise PrpmiError(f"Cannot keep a copy of {name_of(path)}: {error.strerror}.") from error
        yield copy


def require_output(path: Path) -> None:
    """Fail now if nothing could be written at `path`."""
    if path.is_dir():
        raise PrpmiError(f"Cannot write {path}: it is a folder. Name a file.")
    if not is_stream(path):
        require_writable(path)


@contextmanager
def output(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file whose content reaches `path`, even if that is a pipe, only once it is whole."""
    if not is_stream(path):
        with atomic_path(path) as draft, draft.open("w+b") as sink:
            yield sink
        return
    try:
        with TemporaryFile() as whole:
            yield whole
            whole.seek(0)
            with _stream(path, "wb") as pipe:
                shutil.copyfileobj(whole, pipe)
                pipe.flush()
    except BrokenPipeError:
        raise  # the reader has seen enough, as `head` does
    except OSError as error:
        raise PrpmiError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def text_output(path: Path, encoding: str) -> Iterator[IO[str]]:
    """`output` for text, gzipped if the name ends in .gz. Line ends pass as they are."""
    with output(path) as sink:
        packed = path.suffix.lower() == ".gz"
        stream = gzip.GzipFile("", "wb", GZIP_LEVEL, sink, mtime=0) if packed else sink
        text = io.TextIOWrapper(stream, encoding, newline="")
        try:
            yield text
        finally:
            text.detach()
            if packed:
                stream.close()


@contextmanager
def _stream(path: Path, mode: str) -> Iterator[IO[bytes]]:
    if path == STANDARD:
        yield (sys.stdin if mode == "rb" else sys.stdout).buffer
    else:
        with path.open(mode) as stream:
            yield stream
