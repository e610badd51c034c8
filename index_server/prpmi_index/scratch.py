"""Temporary folders that the next process clears away if this one is killed."""

import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import BaseFileLock, FileLock

PREFIX = "prpmi-scratch-"
_LOCK, _WORK = "lock", "work"


def scratch_folder() -> TemporaryDirectory[str]:
    if not Path(_own_folder()[0].name, _LOCK).exists():  # temporary files have been cleaned up
        _own_folder.cache_clear()
    work = Path(_own_folder()[0].name, _WORK)
    work.mkdir(exist_ok=True)
    return TemporaryDirectory(dir=work, ignore_cleanup_errors=True)


@cache
def _own_folder() -> tuple[TemporaryDirectory[str], BaseFileLock]:
    """This process's folder, and the lock that the system holds on it while the process lives."""
    folder = TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True)
    lock = FileLock(Path(folder.name, _LOCK), thread_local=False)
    lock.acquire()
    _clear_abandoned(Path(folder.name))
    return folder, lock


def _clear_abandoned(own: Path) -> None:
    for folder in own.parent.glob(f"{PREFIX}*"):
        with suppress(OSError):  # such as the Timeout of a lock that is held
            # A folder with no work in it yet may be about to take its lock.
            if folder.lstat().st_uid == own.stat().st_uid and (folder / _WORK).is_dir():
                with FileLock(folder / _LOCK, timeout=0):
                    shutil.rmtree(folder / _WORK)
                shutil.rmtree(folder)
