"""List the files of a folder tree."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

_HIDDEN = (".", "~$")
"""The second marks the lock file of an open Office document."""


def visible_files(root: Path) -> Iterator[Path]:
    """The files under `root` in a fixed order, without hidden ones and linked folders."""
    for folder, folders, names in os.walk(root, onerror=_warn):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith(_HIDDEN))
        yield from filter(Path.is_file, paths)


def _warn(error: OSError) -> None:
    message = "Cannot list %s: %s. It is left out."
    logging.getLogger(__name__).warning(message, error.filename, error.strerror)
