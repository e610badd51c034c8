"""A folder of table files with the same columns, read as one table and filled file by file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from prpmi.config import sources_of
from prpmi.io.databases import is_url
from prpmi.io.opening import open_table
from prpmi.io.table import SUFFIXES, UNSUPPORTED_SUFFIXES, Chunk, Fill, split_name
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.run import fill_file
from prpmi.pipeline.summary import Summary
from prpmi.settings import FileSettings, Settings
from prpmi.shared.errors import PrpmiError
from prpmi.shared.folders import CELLS_FOLDER

_SKIPPED_PREFIXES = (".", "_", "~$")


class Partitions:
    """The table files under a folder, in the order of their paths. One is open at a time."""

    def __init__(self, folder: Path, settings: FileSettings) -> None:
        self.folder, self._settings = folder, settings
        self.paths = _table_files(folder, settings)
        """Within the folder."""
        self.notes = [f"Read {len(self.paths):,} files as one table."]
        with open_table(folder / self.paths[0], settings) as first:
            self.columns, self.hints = first.columns, first.hints
        for path in self.paths[1:]:
            with open_table(folder / path, settings) as table:
                if differing := set(table.columns) ^ set(self.columns):
                    raise PrpmiError(
                        f"The files in {folder} must have the same columns, but only one of "
                        f"{self.paths[0]} and {path} has {min(differing)!r}."
                    )

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        for path in self.paths:
            with open_table(self.folder / path, self._settings) as table:
                for chunk in table.chunks():
                    yield replace(chunk, start=start)
                    start += len(chunk)

    def accepts(self, fill: Fill) -> bool:
        """Each file decides for itself when it is filled."""
        return True


@dataclass(frozen=True)
class Partition:
    """One file to fill. Filling it a second time writes the same again."""

    source: Path
    target: Path
    cells: Path
    indicators: bool

    @classmethod
    def at(cls, path: Path, folder: Path, output: Path, indicators: bool) -> "Partition":
        """The file at `path` within `folder`, which goes to the same path within `output`."""
        cells = output / CELLS_FOLDER / f"{path}.cells.csv"
        return cls(folder / path, output / path, cells, indicators)

    def fill(self, filler: Filler) -> Summary:
        """Write the filled file and its cells file."""
        for path in (self.target, self.cells):
            path.parent.mkdir(parents=True, exist_ok=True)
        with open_table(self.source, filler.settings.file) as table:
            summary = fill_file(table, filler, self.target, self.cells, self.indicators)
        return replace(summary, notes=[f"{self.source.name}: {note}" for note in table.notes])


def open_partitions(folder: Path, settings: Settings) -> Partitions:
    """The folder as a table, unless a retriever would find its known cells as evidence."""
    own = folder.resolve()
    named = (
        (n, one) for n, values in settings.plugin_settings.items() for one in sources_of(values)
    )
    for name, source in named:
        if isinstance(source, str | Path) and not is_url(source) and overlap(own, Path(source)):
            raise PrpmiError(
                f"The {name} source {source} overlaps the table {folder}, which would be its own "
                "evidence. Keep the two in separate folders."
            )
    return Partitions(folder, settings.file)


def overlap(one: Path, other: Path) -> bool:
    """Whether either path lies within the other."""
    one, other = one.resolve(), other.resolve()
    return one.is_relative_to(other) or other.is_relative_to(one)


def _table_files(folder: Path, settings: FileSettings) -> list[Path]:
    """Formats that we cannot read are listed too, to be refused rather than lost."""
    paths = sorted(
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith(_SKIPPED_PREFIXES) for part in path.relative_to(folder).parts)
        and (settings.format or split_name(path)[1].lower() in {*SUFFIXES, *UNSUPPORTED_SUFFIXES})
    )
    if not paths:
        raise PrpmiError(
            f"{folder} holds no table file. Their names end in {', '.join(SUFFIXES)}; "
            "for others, use --set file.format=FORMAT."
        )
    return paths
