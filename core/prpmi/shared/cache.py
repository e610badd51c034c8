"""Where cached data lives, files that show their own damage, and a cache of JSON data by key."""

import hashlib
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from platformdirs import user_cache_path

from prpmi.shared.atomic import atomic_path, require_writable
from prpmi.shared.errors import PrpmiError

SECONDS_A_DAY = 86_400
CACHE_ADVICE = "Set PRPMI_CACHE to a folder with room that you can write to."
CHECKSUM_BYTES = 4
_CRC_RESIDUE = 0x2144DF1C
"""The CRC-32 of any data that is followed by its own."""


def cache_folder(name: str) -> Path:
    """A private folder for one kind of cached data, under `PRPMI_CACHE` or the user's cache."""
    folder = Path(os.environ.get("PRPMI_CACHE") or user_cache_path("prpmi")) / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise PrpmiError(
            f"Cannot make the cache folder {folder}: {error.strerror}. {CACHE_ADVICE}"
        ) from error
    return folder


def write_checked(path: Path, data: memoryview) -> None:
    """Write `data`, and after it a checksum of `CHECKSUM_BYTES`."""
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.writelines([data, zlib.crc32(data).to_bytes(CHECKSUM_BYTES, "little")])


def is_intact(path: Path) -> bool:
    """Whether `path` is there, and as `write_checked` left it."""
    checksum = 0
    with suppress(OSError), path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return checksum == _CRC_RESIDUE and file.tell() > CHECKSUM_BYTES
    return False


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class DiskCache:
    """JSON data by key, a file to an entry, so that threads and processes can share it.

    Only a key's digest is stored. An entry that is damaged or older than `days` is a miss.
    Opening the cache deletes the entries that are too old for all its recent users.
    """

    def __init__(self, name: str, days: float) -> None:
        self._folder = cache_folder(name)
        self._oldest = time.time() - days * SECONDS_A_DAY
        require_writable(self._path(""))
        (self._folder / f"{float(days)}.days").touch()
        self._delete_expired()

    def get(self, key: str) -> Any:
        """The data stored under `key`, or None."""
        path = self._path(key)
        try:
            return orjson.loads(path.read_bytes()) if path.stat().st_mtime > self._oldest else None
        except (OSError, orjson.JSONDecodeError):
            return None

    def put(self, key: str, data: Any) -> None:
        with atomic_path(self._path(key)) as draft:
            draft.write_bytes(orjson.dumps(data))

    def _delete_expired(self) -> None:
        """Each user leaves a note of its `days`, and the longest recent one decides."""
        wanted = [0.0]
        for note in self._folder.glob("*.days"):
            with suppress(OSError, ValueError):
                if _age(note) < float(note.stem):
                    wanted.append(float(note.stem))
        for entry in self._folder.glob("*.json"):
            with suppress(OSError):  # another process may be deleting it too
                if _age(entry) > max(wanted):
                    entry.unlink()

    def _path(self, key: str) -> Path:
        digest = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
        return self._folder / f"{digest}.json"


def _age(path: Path) -> float:
    """The days since a file was written."""
    return (time.time() - path.stat().st_mtime) / SECONDS_A_DAY
