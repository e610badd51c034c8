"""List the tables of a lake, profiling only the files that changed since the last time."""

import filecmp
import hashlib
import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from prpmi import PrpmiError
from prpmi.io.databases import DATABASE_SUFFIXES, is_url
from prpmi.io.table import SUFFIXES, split_name
from prpmi.shared.cache import CACHE_ADVICE, CHECKSUM_BYTES, cache_folder, is_intact, write_checked
from prpmi.shared.folders import is_own_output, visible_files
from prpmi.shared.progress import track
from prpmi_plugins.lake.profile import Table, make_profile, read_profile

PROFILE_VERSION = 5
MAX_FILE_BYTES = 2 * 2**30

_SUFFIXES = (*SUFFIXES, *DATABASE_SUFFIXES)
_OWN_OUTPUT = "an output of PRPMI"
_OWN_LIST = {"row", "column", "value", "confidence"}
"""The columns by which our cells files and lists of suspects are known."""

log = logging.getLogger(__name__)


@dataclass
class Catalog:
    """The tables that may serve as evidence, by name, and why the other files may not."""

    tables: dict[str, Table] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)


def open_lake(source: str | Path, origin: Path | None = None) -> Catalog:
    """Profile every table under `source`, except `origin` and what PRPMI itself wrote."""
    if is_url(source):
        return _open_server(str(source), origin)
    files = _lake_files(source := Path(source).expanduser())
    cache = cache_folder(f"lake-{_digest(source.resolve())}")
    profiles = {name: cache / _profile_name(name, path) for name, path in files.items()}
    _forget_all_but(set(profiles.values()), cache)
    catalog, unsaved = Catalog(), list[str]()
    for name, path in track(list(files.items()), "Profiling the lake"):
        try:
            if reason := _exclusion(path, origin):
                catalog.excluded[name] = reason
                continue
            tables = read_profile(_profile(path, profiles[name], unsaved), name)
        except Exception as error:  # each format's library has faults of its own
            cause = str(error).strip().partition("\n")[0]
            catalog.unreadable[name] = cause or type(error).__name__
            continue
        for table in tables:
            if table.columns.keys() >= _OWN_LIST:
                catalog.excluded[name] = _OWN_OUTPUT
            elif Path(f"{path.resolve()}#{table.part}") != origin:
                catalog.tables[table.name] = table
    if unsaved:
        log.warning("%s The next run profiles the lake again. %s", unsaved[0], CACHE_ADVICE)
    return catalog


def _open_server(url: str, origin: Path | None) -> Catalog:
    """Nothing tells when a server's tables change, so they are profiled for each run."""
    from prpmi.io.sql.database import Database

    database = Database(url)
    tables = read_profile(make_profile(url), database.name)
    return Catalog({one.name: one for one in tables if database.origin(one.part) != origin})


def _lake_files(source: Path) -> dict[str, Path]:
    """The table files under `source`, by their path within it."""
    if not source.exists():
        raise PrpmiError(f"The lake {source} does not exist. Name a table file or a folder.")
    if not source.is_dir():
        return {source.name: source}
    paths = (path for path in visible_files(source) if split_name(path)[1].lower() in _SUFFIXES)
    files = {path.relative_to(source).as_posix(): path for path in paths}
    if not files:
        raise PrpmiError(f"The lake {source} has no table. Tables end in {', '.join(_SUFFIXES)}.")
    return dict(sorted(files.items()))


def _exclusion(path: Path, origin: Path | None) -> str:
    if origin and origin.is_file() and filecmp.cmp(path, origin, shallow=False):
        return "the input itself"
    return _OWN_OUTPUT if is_own_output(path) else ""


def _profile(path: Path, cached: Path, unsaved: list[str]) -> pa.Buffer:
    """A file's profile, mapped from the cache, or held in memory if it cannot be written there."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise PrpmiError(f"it is larger than {MAX_FILE_BYTES >> 30} GiB")
    if not is_intact(cached):
        profile = make_profile(path)
        try:
            write_checked(cached, memoryview(profile))
        except PrpmiError as error:
            unsaved.append(str(error))
            return profile
    with pa.memory_map(str(cached)) as mapped:
        return mapped.read_buffer(mapped.size() - CHECKSUM_BYTES)


def _profile_name(name: str, path: Path) -> str:
    """A name that changes with the file, and with a database's write-ahead log."""
    logs = [path.with_name(path.name + ending) for ending in ("-wal", ".wal")]
    states = [file.stat() for file in (path, *logs) if file.exists()]
    stamps = [(state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states]
    return f"{_digest((PROFILE_VERSION, name, stamps))}.arrow"


def _forget_all_but(current: Collection[Path], cache: Path) -> None:
    """Profiles hold the tables' cells, so none outlives its file."""
    for profile in cache.glob("[!.]*.arrow"):
        if profile not in current:
            with suppress(OSError):
                profile.unlink()


def _digest(thing: object) -> str:
    return hashlib.sha256(repr(thing).encode()).hexdigest()[:24]
