"""Vet the files that a command writes before any work is done, and name them after it."""

from pathlib import Path

from prpmi.cli.terminal import say
from prpmi.files.streams import is_stream
from prpmi.shared.atomic import require_writable
from prpmi.shared.errors import PrpmiError


def check_outputs(outputs: list[Path | None], *inputs: Path) -> None:
    """Refuse a path that cannot be written, or that would replace an input or another output."""
    seen = set()
    for path in filter(None, outputs):
        if path.resolve() in seen:
            raise PrpmiError(f"One output would replace another at {path}. Rename one of them.")
        seen.add(path.resolve())
        if is_stream(path):
            continue
        if path.exists() and any(one.exists() and path.samefile(one) for one in inputs):
            raise PrpmiError(f"Writing {path} would replace the input. Choose another output name.")
        require_writable(path)


def say_written(*outputs: Path | None) -> None:
    """Name the outputs that went to files."""
    if files := [str(path) for path in outputs if path and not is_stream(path)]:
        say(f"Wrote {', '.join(files)}.")
