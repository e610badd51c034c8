"""Write outputs whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prpmi.shared.errors import PrpmiError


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
            shutil.copymode(target, draft)
        if target.is_dir() and draft.is_dir():
            replaced = target.rename(_beside(target))
            draft.rename(target)
            shutil.rmtree(replaced)
        else:
            draft.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        elif draft.exists():
            draft.unlink()


def _beside(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(4)}.{path.name}")


def _cannot_write(path: Path, error: OSError) -> PrpmiError:
    return PrpmiError(f"Cannot write {path}: {error.strerror or error}.")
