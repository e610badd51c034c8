"""Protect the user's files from a command's outputs."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from prpmi.cli.job import Job
from prpmi.cli.terminal import say
from prpmi.io.streams import is_stream
from prpmi.shared.atomic import remove_drafts, require_writable, unreadable_by
from prpmi.shared.cache import DiskCache, cache_folder, sha256_of
from prpmi.shared.errors import PrpmiError
from prpmi.shared.folders import is_own_output

_RECEIPT_DAYS = 3_650


@contextmanager
def protected(job: Job, outputs: Iterable[Path | None], overwrite: bool) -> Iterator[None]:
    """Check `outputs` before any work is done, and keep a receipt of what the block writes there.

    A receipt holds an output's checksums, so that the next run can tell whether it was edited.
    """
    named = [path for path in outputs if path]
    _refuse_clashes(named, job.inputs)
    paths = [path.resolve() for path in named if not is_stream(path)]
    with ExitStack() as stack:
        receipts = None
        with suppress(PrpmiError):  # without a cache folder, the files' times must do
            receipts = DiskCache("outputs", _RECEIPT_DAYS)
        if receipts and paths:
            stack.enter_context(_locked(paths[0]))
        _refuse_losses(paths, receipts, overwrite)
        for path in paths:
            remove_drafts(path)
        stack.enter_context(_as_private_as(job.table, job.model))
        before = [_inode(path) for path in paths]
        try:
            yield
        finally:
            for path, inode in zip(paths, before, strict=True):
                if receipts and _inode(path) != inode:
                    with suppress(PrpmiError, OSError):
                        receipts.put(str(path), _checksums(path))


def _refuse_clashes(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse an output that cannot be written, or that lands on an input or another output."""
    seen = set()
    for path in outputs:
        if (target := path.resolve()) in seen:
            raise PrpmiError(f"One output would replace another at {path}. Rename one of them.")
        seen.add(target)
        if is_stream(path):
            continue
        for source in inputs:
            if target.exists() and source.exists() and _is_read(target, source.resolve()):
                raise PrpmiError(
                    f"Writing {path} would replace the input {source}, or a part of it. "
                    "Choose another output name."
                )
        require_writable(path)


@contextmanager
def _as_private_as(*sources: Path | None) -> Iterator[None]:
    """Inside the block, new files are closed to whoever cannot read one of `sources`."""
    mask = usual = os.umask(0o077)
    for source in sources:
        if source and source.exists() and not is_stream(source):
            for path in {source, *_files(source)}:
                mask |= unreadable_by(path)
    os.umask(mask)
    try:
        yield
    finally:
        os.umask(usual)


def say_written(*outputs: Path | None) -> None:
    """Name the outputs that went to files."""
    if files := [str(path) for path in outputs if path and not is_stream(path)]:
        say(f"Wrote {', '.join(files)}.")


def _is_read(target: Path, source: Path) -> bool:
    """Whether replacing `target` would take something from `source`, a file or a folder."""
    if source.is_relative_to(target):
        return True
    if target.is_dir():
        inside = target.is_relative_to(source)
        return inside and not all(map(is_own_output, _files(target)))
    evidence = source.is_file() or not is_own_output(target)
    return evidence and any(map(target.samefile, _files(source)))


def _refuse_losses(paths: Sequence[Path], receipts: DiskCache | None, overwrite: bool) -> None:
    kept = {path: receipts.get(str(path)) if receipts else None for path in paths}
    files = [(path, file) for path in paths for file in _files(path)]
    # Outputs from another machine have no receipt here, but a run writes its cells file last.
    ends = [file.stat().st_mtime for _, file in files if file.name.endswith(".cells.csv")]
    finished = max(ends) if ends and not any(kept.values()) else -1
    for path, file in files:
        status = file.stat()
        if status.st_mode & stat.S_IWUSR:
            _refuse_open(file)
        if overwrite:
            continue
        receipt = (kept[path] or {}).get(str(file))
        if not status.st_mode & stat.S_IWUSR:
            fault = "is read-only"
        elif any(file.with_name(n).exists() for n in (f"~${file.name}", f".~lock.{file.name}#")):
            fault = "is open in a spreadsheet program"
        elif receipt and receipt != sha256_of(file):
            fault = "has been edited since it was written"
        elif not receipt and status.st_size and status.st_mtime > finished:
            fault = "exists, and may hold someone's work"
        else:
            continue
        raise PrpmiError(f"{file} {fault}. Name another output, or add --overwrite to replace it.")


def _refuse_open(file: Path) -> None:
    """Windows lets nobody replace a file that a program holds open."""
    try:
        file.open("r+b").close()
    except OSError as error:
        raise PrpmiError(
            f"Cannot replace {file}: {error.strerror}. If a program has it open, close it there."
        ) from error


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    name = hashlib.sha256(os.fsencode(path)).hexdigest()
    try:
        lock = FileLock(cache_folder("outputs") / f"{name}.lock").acquire(blocking=False)
    except Timeout:
        raise PrpmiError(f"Another run is writing {path}. Wait for it to end.") from None
    with lock:
        yield


def _files(path: Path) -> list[Path]:
    return [one for one in (path, *path.rglob("*")) if one.is_file()]


def _inode(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def _checksums(path: Path) -> dict[str, str]:
    return {str(file): sha256_of(file) for file in _files(path)}
