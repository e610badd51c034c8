"""What table files of every format share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path

from prpmi.files.records import Chunk, Fill, Patch
from prpmi.files.settings import Format
from prpmi.files.streams import is_stream, require_output
from prpmi.profile.kinds import Kind
from prpmi.shared.errors import PrpmiError

SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}
UNSUPPORTED_SUFFIXES = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".feather", ".arrow", ".sav", ".dta", ".sas7bdat"),
    *(".zip", ".bz2", ".xz", ".zst", ".7z"),
}


def split_name(path: Path) -> tuple[str, str, str]:
    """A file name's stem, its format's suffix and any ".gz"."""
    packing = path.suffix if path.suffix.lower() == ".gz" else ""
    unpacked = Path(path.name.removesuffix(packing))
    return unpacked.stem, unpacked.suffix, packing


class TableFile(ABC):
    """A table that can be written again with only some cells changed."""

    format: Format
    name: str
    """What messages call the file."""
    columns: list[str]
    hints: dict[str, Kind]
    notes: list[str]

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """Read the rows from the start, in at least one chunk of bounded size."""

    @abstractmethod
    def accepts(self, fill: Fill) -> bool:
        """Whether the column's type and the file's encoding can hold the fill."""

    @abstractmethod
    def write(self, target: Path, patches: Iterable[Patch]) -> None:
        """Write the file with one patch for each chunk, whole or not at all."""

    def check_target(self, target: Path) -> None:
        """Refuse an output that cannot be written, or whose name promises another format."""
        require_output(target)
        _, suffix, packing = (part.lower() for part in split_name(target))
        _, own_suffix, _ = split_name(Path(self.name.lower()))
        if is_stream(target) or (suffix == own_suffix and not packing):
            return
        misnamed = suffix in UNSUPPORTED_SUFFIXES or (suffix in SUFFIXES and not self.suits(suffix))
        if misnamed or (packing and self.format in ("excel", "parquet")):
            fitting = next(suffix for suffix in SUFFIXES if self.suits(suffix))
            raise PrpmiError(
                f"Cannot write {target}: a table comes back in its own format, with only the gaps "
                f"changed. Give the output a name that ends in {fitting}."
            )

    def suits(self, suffix: str) -> bool:
        """Whether one of `SUFFIXES` describes this file."""
        return SUFFIXES[suffix] == self.format
