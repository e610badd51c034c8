"""Read and write files, pipes and standard streams, in any encoding, gzipped or not."""

import gzip
import io
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, cast

from prpmi.shared.atomic import atomic_path, require_writable
from prpmi.shared.errors import PrpmiError

STANDARD = Path("-")
GZIP_LEVEL = 6


def print_utf8() -> None:
    """Have a command write UTF-8. Redirected, Windows would use a code page that lacks letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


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


MAX_LINE_CHARACTERS = 16_000_000
MAX_EXPANSION = 500
"""How many times its size an archive may unpack to, once past `FREE_EXPANSION` bytes."""
FREE_EXPANSION = 64 << 20
BLOCK_BYTES = 1 << 18
BOM = "\ufeff"
UNLIKELY_ENCODINGS = [
    *("maclatin2", "maciceland", "macturkish", "macgreek", "hp-roman8"),
    *("cp1006", "cp1125", "koi8-t", "kz1048", "ptcp154"),
    *(f"cp{page}" for page in (720, 737, 775, 855, 856, 857, *range(860, 866), 869)),
]
"""A guess among these mostly comes from signs such as € or ° in Windows' Western code page."""


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def most_unpacked(packed: int) -> int:
    """How many bytes an archive of this size may unpack to."""
    return max(FREE_EXPANSION, MAX_EXPANSION * packed)


def check_expansion(unpacked: int, packed: int, name: str) -> None:
    """Refuse an archive that unpacks to far more than any real table does."""
    if unpacked > most_unpacked(packed):
        raise PrpmiError(
            f"{name} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, save it as a plain CSV file first."
        )


@dataclass(frozen=True)
class TextFile:
    """A text file and its encoding. `name` is what messages call it."""

    path: Path
    name: str
    encoding: str
    guessed: bool = False

    @classmethod
    def open(cls, path: Path, name: str, encoding: str | None = None) -> "TextFile":
        sample = _telling_bytes(path, name)
        if encoding or not sample:
            return cls(path, name, encoding or "utf-8")
        from bs4.dammit import UnicodeDammit

        found = UnicodeDammit(
            sample, user_encodings=["utf-8"], exclude_encodings=UNLIKELY_ENCODINGS
        )
        return cls(path, name, found.original_encoding or "utf-8", guessed=True)

    @property
    def notes(self) -> list[str]:
        """A word on the encoding, where the bytes leave room for doubt."""
        if not self.guessed or self.encoding.lower().startswith("utf"):
            return []
        words = (word for line in self.lines() for word in re.split(r"[ \t\r\n,;|]", line))
        example = next((word for word in words if not word.isascii()), "")
        return [
            f"The text was read as {self.encoding}, as in {example[:30]!r}. "
            "If that looks wrong, use --set file.encoding=NAME."
        ]

    def lines(self) -> Iterator[str]:
        """Every line with its own line end, and the first with any byte-order mark."""
        with _unpacked(self.path, self.name) as stream:
            text = io.TextIOWrapper(stream, self.encoding, newline="")
            try:
                for line in iter(partial(text.readline, MAX_LINE_CHARACTERS), ""):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise PrpmiError(
                            f"{self.name} has a line of {MAX_LINE_CHARACTERS:,} characters or "
                            "more, which is the limit. Is it a table?"
                        )
                    yield line
            except UnicodeError:
                raise PrpmiError(
                    f"{self.name} is not {self.encoding} text throughout. Name its encoding, "
                    "as in --set file.encoding=cp1252."
                ) from None

    def can_spell(self, text: str) -> bool:
        try:
            text.encode(self.encoding)
        except UnicodeEncodeError:
            return False
        return True


@contextmanager
def _unpacked(path: Path, name: str) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if _is_gzip(path) else path.open("rb") as stream:
            yield cast(IO[bytes], stream)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise PrpmiError(f"Cannot read {name}: {cause}.") from error


def _telling_bytes(path: Path, name: str) -> bytes:
    """The file's first block that is not plain ASCII. Checks the expansion on the way."""
    telling = b""
    with _unpacked(path, name) as stream:
        size = path.stat().st_size
        while block := stream.read(BLOCK_BYTES):
            check_expansion(stream.tell(), size, name)
            if not (telling or block.isascii()):
                wide = block.count(0) > len(block) // 8  # UTF-16 may not be cut at a line end
                telling = block if wide else block + stream.readline(MAX_LINE_CHARACTERS)
    return telling
