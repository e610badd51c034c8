"""Write outputs whole or not at all."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from prpmi.shared.errors import PrpmiError

_GROUP, _OTHERS, _READ = 0o070, 0o007, 0o444


def require_writable(path: Path) -> None:
    """Fail now, before any long work, if nothing could be written at `path`."""
    probe = _beside(path.resolve())
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise _cannot_write(path, error) from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a free path to build a file or folder at, which replaces `path` on success."""
    target = path.resolve()
    draft = _beside(target)
    try:
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode & ~unreadable_by(draft))
        for written in (*draft.rglob("*"), draft):
            _sync(written)
        if target.is_dir() and draft.is_dir():
            replaced = target.rename(_beside(target))
            draft.rename(target)
            shutil.rmtree(replaced)
        else:
            draft.replace(target)
        _sync(target.parent)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        _remove(draft)


def remove_drafts(path: Path) -> None:
    """Remove what killed processes left of `path`. Call it only while no other is writing there."""
    target = path.resolve()
    for draft in target.parent.glob(f".{'[0-9a-f]' * 8}.{glob.escape(target.name)}"):
        with suppress(OSError):
            _remove(draft)


def unreadable_by(path: Path) -> int:
    """The permission bits of the group, of others, or of both, if they cannot read `path`."""
    mode = path.stat().st_mode
    return sum(bits for bits in (_GROUP, _OTHERS) if not mode & bits & _READ)


def _sync(path: Path) -> None:
    """Wait for the disk. Windows opens no folder, and syncs only what is open for writing."""
    with suppress(PermissionError):
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            with suppress(OSError) if path.is_dir() else nullcontext():  # not all can sync folders
                os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()


def _beside(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(4)}.{path.name}")


def _cannot_write(path: Path, error: OSError) -> PrpmiError:
    return PrpmiError(f"Cannot write {path}: {error.strerror or error}.")
