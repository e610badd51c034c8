"""Fill a table file or a folder, or preview that, and tell the user how it went."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from prpmi.cli.job import Job
from prpmi.cli.outputs import protected, say_written
from prpmi.cli.terminal import say, show_table
from prpmi.engines.folders import fill_partitions, output_folder
from prpmi.engines.partitions import open_file_or_folder, open_partitions
from prpmi.engines.ray import check_ray, ray_workers
from prpmi.io.opening import beside, cells_path, open_table
from prpmi.io.streams import is_stream
from prpmi.io.table import Patch, Table
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.plan import Plan, make_plan
from prpmi.pipeline.run import FillChunk, Filled, fill_file, resume, train
from prpmi.pipeline.summary import SUMMARY_HEADER, Summary, summary_lines, summary_rows
from prpmi.report.review import Review
from prpmi.shared.errors import PrpmiError
from prpmi.shared.folders import CELLS_FOLDER
from prpmi.store.folder import load_model
from prpmi.tasks.draws import check_draws, with_draws


@dataclass(frozen=True)
class Spool:
    """Keeps the drawn tables' patches on disk, in a private folder, until each is written."""

    folder: Path

    def add(self, patches: Iterable[Patch]) -> None:
        """Append the next chunk's patch of each table."""
        for number, patch in enumerate(patches):
            with (self.folder / str(number)).open("ab") as file:
                pickle.dump(patch, file)

    def patches(self, number: int) -> Iterator[Patch]:
        with (self.folder / str(number)).open("rb") as file:
            while file.peek():
                yield pickle.load(file)


def preview(job: Job) -> None:
    """Show the columns, the findings and what would be sent."""
    session = job.session
    with open_file_or_folder(job.table, session.settings) as table:
        if job.model:
            filler = resume(table, load_model(job.model, session.runtime), session)
            say(*filler.summary(table).notes, *filler.model.guards.findings(session.settings))
        else:
            plan = make_plan(table, session, every_column=False, origin=job.table)
            show_table(("Column", "Kind", "Gaps", "To fill"), _columns(plan))
            say(*table.notes, *plan.notes, *plan.guards.findings(session.settings))
            say(*plan.disclosure(table))
    say("Dry run: nothing was sent or written.")


def _columns(plan: Plan) -> list[tuple[str, ...]]:
    to_fill = {name: wanted.sum() for name, wanted in plan.data.wanted.items()}
    return [
        (name, column.kind.value, f"{plan.gaps[name].sum():,}", f"{to_fill.get(name, 0):,}")
        for name, column in plan.schema.columns.items()
    ]


@dataclass(frozen=True)
class Outputs:
    """What the user wants written."""

    table: Path | None
    report: Path | None
    indicators: bool
    draws: int | None
    overwrite: bool


def run_file(job: Job, outputs: Outputs, on_ray: bool) -> None:
    """Write the filled table and its cells file."""
    _check_engine(job, outputs, on_ray)
    target = outputs.table or beside(job.table, "filled")
    cells = None if is_stream(target) else cells_path(target)
    drawn = [] if outputs.draws is None else _draw_paths(job, target, outputs.draws)
    written = [target, cells, *drawn, outputs.report]
    with open_table(job.table, job.session.settings.file) as table, ExitStack() as stack:
        table.check_target(target)
        stack.enter_context(protected(job, written, outputs.overwrite))
        filler = _filler(table, job, bool(drawn))
        fill: FillChunk = partial(with_draws, filler, len(drawn))
        if on_ray:
            fill = stack.enter_context(ray_workers(filler)).fill_chunks(job.table)
        spool = Spool(Path(stack.enter_context(TemporaryDirectory(prefix="prpmi-"))))
        review = Review(filler.model.schema.columns) if outputs.report else None

        def observe(filled: Filled) -> None:
            spool.add(filled.draws)
            if review:
                review.add(filled.chunk.cells, filled.outcomes)

        summary = fill_file(table, filler, target, cells, outputs.indicators, fill, observe)
        summary.draws = len(drawn)
        for number, path in enumerate(drawn):
            table.write(path, spool.patches(number))
        if outputs.report and review:
            from prpmi.report.page import write_report

            write_report(outputs.report, job.table.name, summary, review)
        if cells:
            cells.touch()  # no output of a run is newer than its cells file
    _show_summary(summary)
    say_written(target, cells, outputs.report)
    if drawn:
        say(f"Drew {' to '.join(dict.fromkeys(map(str, (drawn[0], drawn[-1]))))}.")


def run_folder(job: Job, outputs: Outputs, on_ray: bool) -> None:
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
