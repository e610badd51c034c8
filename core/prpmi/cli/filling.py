"""Fill a file, a folder or a database's table, or preview that, and tell the user how it went."""

import json
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

import click

from prpmi.cli.job import Job
from prpmi.cli.outputs import protected
from prpmi.cli.overview import show_summary
from prpmi.cli.terminal import say, show_table
from prpmi.engines.folders import fill_partitions, output_folder
from prpmi.engines.partitions import open_partitions
from prpmi.engines.ray import check_ray, ray_workers
from prpmi.io.opening import beside, cells_path
from prpmi.io.renamed import RenamedTable, renamed
from prpmi.io.streams import is_stream
from prpmi.io.table import Patch, Table
from prpmi.pipeline.drift import Assessment, BelowFloorError, assess
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.plan import Plan, make_plan
from prpmi.pipeline.run import FillChunk, Filled, fill_file, fill_table, resume, train
from prpmi.pipeline.summary import CELLS_HEADER, Summary
from prpmi.report.review import Review
from prpmi.shared.errors import PrpmiError
from prpmi.shared.folders import CELLS_FOLDER
from prpmi.shared.spool import Spool
from prpmi.store.folder import load_model
from prpmi.tasks.draws import check_draws, with_draws


def preview(job: Job) -> None:
    """Show the columns, the findings and what would be sent."""
    session = job.session
    with job.read() as table:
        if job.model:
            filler = resume(table, load_model(job.model, session.runtime), session)
            say(*filler.summary(table).notes, *filler.model.guards.findings(session.settings))
        else:
            plan = make_plan(table, session, every_column=False, origin=job.origin)
            show_table(("Column", "Kind", "Gaps", "To fill"), _columns(plan))
            say(*table.notes, *plan.notes, *plan.guards.findings(session.settings))
            say(*plan.disclosure(table))
    say("Dry run: nothing was sent or written.")


def _columns(plan: Plan) -> list[tuple[str, ...]]:
    to_fill = {name: wanted.sum() for name, wanted in plan.data.wanted.items()}
    to_fill |= {one.column: plan.gaps[one.column].sum() for one in plan.session.settings.lookup}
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
    as_json: bool
    details: bool


Written = tuple[Summary, list[str]]
"""How a run went, and the files or tables that it wrote."""


def run_job(job: Job, outputs: Outputs, on_ray: bool) -> None:
    """Fill the table, and print the summary, also that of a run that fails its floor."""
    if job.in_place and (outputs.table or outputs.indicators or job.session.settings.add):
        raise PrpmiError("--in-place only fills gaps. Leave out -o, --indicators and --add.")
    _check_engine(job, outputs, on_ray)
    run = _run_folder if job.is_folder else _run_file
    try:
        if job.database and not outputs.table:
            summary, written = _run_database(job, outputs)
        else:
            summary, written = run(job, outputs, on_ray)
    except BelowFloorError as error:
        say(*error.summary.notes)
        _print_json(outputs, error.summary, [], passed=False)
        raise
    show_summary(summary, outputs.details)
    if written:
        say(f"Wrote {', '.join(written)}.")
    _print_json(outputs, summary, written, passed=True)


def _run_file(job: Job, outputs: Outputs, on_ray: bool) -> Written:
    """Write the filled table and its cells file."""
    target = outputs.table or beside(job.table, "filled")
    if outputs.as_json and is_stream(target):
        raise PrpmiError("--json and the table cannot share standard output. Add -o FILE.")
    cells = None if is_stream(target) else cells_path(target)
    drawn = [] if outputs.draws is None else _draw_paths(job, target, outputs.draws)
    written = [target, cells, *drawn, outputs.report]
    with job.open() as table, ExitStack() as stack:
        table.check_target(target)
        stack.enter_context(protected(job, written, job.overwrite))
        filler, assessment = _filler(table, job, bool(drawn))
        fill: FillChunk = partial(with_draws, filler, len(drawn))
        if on_ray:
            fill = stack.enter_context(ray_workers(filler)).fill_chunks(job.table)
        spool, review = Spool[Patch](), _review(table, filler, outputs)

        def observe(filled: Filled) -> None:
            for patch in filled.draws:
                spool.append(patch)
            if review:
                review.add(filled.chunk.cells, filled.outcomes)

        summary = fill_file(table, filler, target, cells, outputs.indicators, fill, observe)
        assessment.annotate(summary).draws = len(drawn)
        for number, path in enumerate(drawn):
            table.write(path, spool.read(number, len(drawn)))
        _report(job, outputs, summary, review)
        if cells:
            cells.touch()  # no output of a run is newer than its cells file
    return summary, [str(path) for path in written if path and not is_stream(path)]


def _run_folder(job: Job, outputs: Outputs, on_ray: bool) -> Written:
    """Write a folder of the filled files, with their cells files."""
    if outputs.report or outputs.draws is not None:
        raise PrpmiError("--report and --draws take one file, not a folder. Name a file in it.")
    table = open_partitions(job.table, job.session.settings)
    target = output_folder(table, outputs.table)
    with protected(job, [target], job.overwrite):
        filler, assessment = _filler(table, job)
        summary = fill_partitions(table, target, filler, outputs.indicators, on_ray)
    return assessment.annotate(summary), [str(target), str(target / CELLS_FOLDER)]


def _run_database(job: Job, outputs: Outputs) -> Written:
    """Fill the whole table first, so that the transaction that writes it is a short one."""
    from prpmi.io.sql.table import DatabaseTable
    from prpmi.io.sql.writing import EDITED, DatabaseOutput, Lines

    if outputs.draws is not None:
        raise PrpmiError("--draws writes several files, so it needs an output name. Add -o FILE.")
    with job.open() as table, protected(job, [outputs.report], job.overwrite):
        keys = job.session.settings.key
        output = DatabaseOutput(cast(DatabaseTable, table), keys, job.in_place, job.overwrite)
        filler, assessment = _filler(table, job)
        summary, spool = assessment.annotate(filler.summary(table)), Spool[tuple[Patch, Lines]]()
        review = _review(table, filler, outputs)
        for filled in fill_table(table, filler, summary, outputs.indicators):
            spool.append((filled.patch, list(filled.lines())))
            if review:
                review.add(filled.chunk.cells, filled.outcomes)
        for name, count in output.write(CELLS_HEADER, spool.read()).items():
            summary.columns[name].filled -= count
            summary.columns[name].left_open[EDITED] += count
        _report(job, outputs, summary, review)
    return summary, [*output.names, *([str(outputs.report)] if outputs.report else ())]


def _review(table: Table, filler: Filler, outputs: Outputs) -> Review | None:
    if not outputs.report:
        return None
    own = RenamedTable(table, filler.model.header).own
    clues = {
        n: replace(c, column=own.get(c.column, c.column)) for n, c in filler.model.clues.items()
    }
    return Review(filler.summary(table).columns, renamed(clues, own))


def _report(job: Job, outputs: Outputs, summary: Summary, review: Review | None) -> None:
    if outputs.report and review:
        from prpmi.report.page import write_report

        write_report(outputs.report, job.table_name or job.table.name, summary, review)


def _check_engine(job: Job, outputs: Outputs, on_ray: bool) -> None:
    if on_ray:
        if job.database:
            raise PrpmiError("--engine ray reads files, not a database. Leave it out.")
        check_ray(job.table, outputs.table, job.session)
        if outputs.draws is not None:
            raise PrpmiError("--draws does not run on Ray. Leave out --engine ray.")


def _draw_paths(job: Job, target: Path, count: int) -> list[Path]:
    check_draws(count, job.session.settings)
    if is_stream(target):
        raise PrpmiError("--draws writes several files, so it needs an output name. Add -o FILE.")
    return [beside(target, str(number)) for number in range(1, count + 1)]


def _filler(table: Table, job: Job, draws: bool = False) -> tuple[Filler, Assessment]:
    if job.model:
        filler = resume(table, load_model(job.model, job.session.runtime), job.session)
    else:
        filler = train(table, job.session, every_column=False, origin=job.origin, draws=draws)
    return filler, assess(table, filler, is_new=bool(job.model))


def _print_json(outputs: Outputs, summary: Summary, written: list[str], passed: bool) -> None:
    if outputs.as_json:
        told = {"passed": passed, "outputs": written, **summary.to_dict()}
        click.echo(json.dumps(told, indent=2))
