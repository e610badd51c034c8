"""Recognise the tables that PRPMI wrote. They hold its own guesses, and so are never evidence."""

from pathlib import Path

CELLS_FOLDER = "_cells"
"""Where a filled folder keeps its cells files."""
_MARKS = frozenset({"filled", "cells", "suspects", "reviewed"})


def is_own_output(table: Path) -> bool:
    """Whether a table file is named as an output, or lies with the cells file of one."""
    parts = table.name.split(".")
    # A draw is named after the filled table: out.1.csv goes with out.cells.csv.
    stems = (".".join(parts[:end]) for end in range(1, len(parts)))
    return (
        not _MARKS.isdisjoint(parts[1:-1])
        or any(table.with_name(f"{stem}.cells.csv").exists() for stem in stems)
        or any(_lists(folder, table.absolute()) for folder in table.absolute().parents)
    )


def _lists(folder: Path, table: Path) -> bool:
    """Whether `folder` is a filled one, with a cells file for `table`."""
    return (folder / CELLS_FOLDER / f"{table.relative_to(folder)}.cells.csv").exists()
