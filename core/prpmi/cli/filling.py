"""Fill a table file, and tell the user how it went."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from prpmi.cli.job import Job
from prpmi.cli.outputs import protected, say_written
from prpmi.cli.spool import spooling
from prpmi.cli.terminal import say, show_table
from prpmi.engines.cluster import check_ray
from prpmi.engines.folders import fill_partitions, output_folder
from prpmi.engines.partitions import open_partitions
from prpmi.engines.workers import ray_workers
from prpmi.files.listing import listing
from prpmi.files.opening import beside, cells_path, open_table
from prpmi.files.records import Patch, Table
from prpmi.files.streams import is_stream
from prpmi.pipeline.draws import check_draws
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.records import CellOutcome, Summary
from prpmi.pipeline.run import fill_table, resume, train
from prpmi.pipeline.wording import SUMMARY_HEADER, summary_lines, summary_rows
from prpmi.report.review import Review
from prpmi.shared.errors import PrpmiError
from prpmi.shared.outputs import CELLS_FOLDER
from prpmi.store.folder import load_model


@dataclass(frozen=True)
class Outputs:
    """What the user wants written."""

    table: Path | None
    report: Path | None
    indicators: bool
    draws: int | None
    overwrite: bool


def fill_file(job: Job, outputs: Outputs, on_ray: bool) -> None:
    """Write the filled table and its cells file."""
    _check_engine(job, outputs, on_ray)
    target = outputs.table or beside(job.table, "filled")
    cells = None if is_stream(target) else cells_path(target)
    drawn = [] if outputs.draws is None else _draw_paths(job, target, outputs.draws)
    with open_table(job.table, job.session.settings.file) as table, ExitStack() as stack:
        table.check_target(target)
        stack.enter_context(
            protected(job, [target, cells, *drawn, outputs.report], outputs.overwrite)
        )
        filler = _filler(table, job, bool(drawn))
        remote = stack.enter_context(ray_workers(filler)).fill_chunks(job.table) if on_ray else None
        summary = filler.summary(table)
        write_cells = stack.enter_context(listing(cells, CellOutcome._fields)) if cells else None
        spool = stack.enter_context(spooling())
        review = Review(summary.columns) if outputs.report else None

        def patches() -> Iterator[Patch]:
            filled = fill_table(table, filler, summary, outputs.indicators, len(drawn), remote)
            for chunk, outcomes, patch, draws in filled:
                spool.add(draws)
                if write_cells:
                    write_cells(map(CellOutcome.flat, outcomes))
                if review:
                    review.add(chunk.cells, outcomes)
                yield patch

        table.write(target, patches())
        for number, path in enumerate(drawn):
            table.write(path, spool.patches(number))
        if outputs.report and review:
            from prpmi.report.page import write_report

            write_report(outputs.report, job.table.name, summary, review)
    _show_summary(summary)
    say_written(target, cells, outputs.report)
    if drawn:
        say(f"Drew {' to '.join(dict.fromkeys(map(str, (drawn[0], drawn[-1]))))}.")


def fill_folder(job: Job, outputs: Outputs, on_ray: bool) -> None:
    """Write a folder of the filled files, with their cells files."""
    if outputs.report or outputs.draws is not None:
        raise PrpmiError("--report and --draws take one file, not a folder. Name a file in it.")
    _check_engine(job, outputs, on_ray)
    table = open_partitions(job.table, job.session.settings)
    target = output_folder(table, outputs.table)
    with protected(job, [target], outputs.overwrite):
        filler = _filler(table, job, draws=False)
        summary = fill_partitions(table, target, filler, outputs.indicators, on_ray)
    _show_summary(summary)
    say(f"Wrote {target}, with the cells files in {target / CELLS_FOLDER}.")


def _check_engine(job: Job, outputs: Outputs, on_ray: bool) -> None:
    if on_ray:
        check_ray(job.table, outputs.table, job.session)
        if outputs.draws is not None:
            raise PrpmiError("--draws does not run on Ray. Leave out --engine ray.")


def _draw_paths(job: Job, target: Path, count: int) -> list[Path]:
    check_draws(count, job.session.settings)
    if is_stream(target):
        raise PrpmiError("--draws writes several files, so it needs an output name. Add -o FILE.")
    return [beside(target, str(number)) for number in range(1, count + 1)]


def _filler(table: Table, job: Job, draws: bool) -> Filler:
    if job.model:
        return resume(table, load_model(job.model, job.session.runtime), job.session)
    return train(table, job.session, every_column=False, origin=job.table, draws=draws)


def _show_summary(summary: Summary) -> None:
    show_table(SUMMARY_HEADER, summary_rows(summary))
    say(*summary_lines(summary))
