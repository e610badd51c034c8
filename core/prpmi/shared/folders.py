"""List the files of a folder, and recognise those that PRPMI wrote."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

_HIDDEN = (".", "~$")
"""The second marks the lock file of an open Office document."""
CELLS_FOLDER = "_cells"
"""Where a filled folder keeps its cells files."""
MODEL_HEADER = "prpmi-model.json"
_MARKS = frozenset({"filled", "cells", "suspects", "reviewed"})


def visible_files(root: Path) -> Iterator[Path]:
    """The files under `root` in a fixed order, without hidden ones and linked folders."""
    for folder, folders, names in os.walk(root, onerror=_warn):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith(_HIDDEN))
        yield from filter(Path.is_file, paths)


def _warn(error: OSError) -> None:
    message = "Cannot list %s: %s. It is left out."
    logging.getLogger(__name__).warning(message, error.filename, error.strerror)


def sqlite_uri(path: PurePath) -> str:
    """An absolute path as a URI. SQLite refuses the host of a Windows share where a host goes."""
    return re.sub(r"^file://(?!/)", "file:////", path.as_uri())


def is_own_output(table: Path) -> bool:
    """Whether a table file is named as an output, or lies with a cells file or a saved model."""
    parts = table.name.split(".")
    # A draw is named after the filled table: out.1.csv goes with out.cells.csv.
    stems = (".".join(parts[:end]) for end in range(1, len(parts)))
    return (
        not _MARKS.isdisjoint(parts[1:-1])
        or table.name.endswith(".decisions.json")
        or (table.suffix == ".json" and table.with_name(MODEL_HEADER).exists())
        or any(table.with_name(f"{stem}.cells.csv").exists() for stem in stems)
        or any(_lists(folder, table.absolute()) for folder in table.absolute().parents)
    )


def _lists(folder: Path, table: Path) -> bool:
    """Whether `folder` is a filled one, with a cells file for `table`."""
    return (folder / CELLS_FOLDER / f"{table.relative_to(folder)}.cells.csv").exists()
