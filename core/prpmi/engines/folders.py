"""Fill a folder of partitions into a folder of outputs, whole or not at all."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from prpmi.engines.partitions import Partition, Partitions, overlap
from prpmi.engines.ray import ray_workers
from prpmi.io.streams import is_stream
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.summary import Summary
from prpmi.shared.atomic import atomic_path
from prpmi.shared.errors import PrpmiError
from prpmi.shared.progress import track

_MOST_FILE_NOTES = 10


def output_folder(table: Partitions, named: Path | None) -> Path:
    """The folder to write, by default NAME.filled. It may hold only what this run replaces."""
    folder = table.folder
    own = folder if folder.name.strip(".") else folder.resolve()
    output = named or own.with_name(f"{own.name}.filled")
    if is_stream(output) or output.resolve().is_file():
        raise PrpmiError(f"A folder of tables is written to a folder, and {output} is none.")
    if overlap(folder, output):
        raise PrpmiError(f"The output {output} overlaps the input {folder}. Name another folder.")
    earlier = [Partition.at(path, folder, output.resolve(), False) for path in table.paths]
    if foreign := _other_files(output.resolve(), [one for one in earlier if one.cells.exists()]):
        raise PrpmiError(
            f"Writing {output} would remove {min(foreign)}, which is no earlier output for this "
            "table. Name a new folder."
        )
    return output


def fill_partitions(
    table: Partitions, output: Path, filler: Filler, indicators: bool, on_ray: bool
) -> Summary:
    """Write each filled file under its own path in `output`, and sum up what was done."""
    filler = replace(filler, model=replace(filler.model, fills_others=True))
    summary, folder, notes = filler.summary(table), table.folder.resolve(), []
    with atomic_path(output) as draft:
        draft.mkdir()
        work = [Partition.at(path, folder, draft, indicators) for path in table.paths]
        with ExitStack() as stack:
            if on_ray:
                parts = stack.enter_context(ray_workers(filler)).fill_partitions(work)
            else:
                parts = (partition.fill(filler) for partition in work)
            for _, part in zip(track(work, "Filling files"), parts, strict=True):
                summary.add(part)
                notes += part.notes
        for path in _other_files(draft, work):
            path.unlink()  # half written by a worker that died
    summary.notes += notes[:_MOST_FILE_NOTES]
    if len(notes) > _MOST_FILE_NOTES:
        summary.notes.append(f"{len(notes) - _MOST_FILE_NOTES:,} more notes on files are left out.")
    return summary


def _other_files(folder: Path, partitions: Sequence[Partition]) -> set[Path]:
    """The files under `folder` that are no output of these partitions."""
    outputs = {path for one in partitions for path in (one.target, one.cells)}
    return {path for path in folder.rglob("*") if not path.is_dir()} - outputs
