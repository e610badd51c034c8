"""The commands. Each imports the pipeline only when it runs, so that `--help` is instant."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prpmi.cli.options import (
    FILE,
    FOLDER,
    PATH,
    add_option,
    config_option,
    decisions_option,
    every_gap_option,
    json_option,
    lookup_option,
    min_confidence_option,
    overwrite_option,
    precision_option,
    set_option,
    source_options,
    table_options,
    tolerance_option,
)
from prpmi.cli.terminal import say, show_table

if TYPE_CHECKING:
    from prpmi.plugins.protocols import Plugin


@click.command(short_help="Fill the gaps of TABLE, each with a confidence and a source.")
@click.option("-o", "--output", type=PATH, help="Where to write.  [default: NAME.filled.EXT]")
@table_options
@add_option
@lookup_option
@decisions_option
@min_confidence_option
@precision_option
@tolerance_option
@every_gap_option
@click.option("--model", type=FOLDER, help="Use this saved model instead of fitting.")
@click.option(
    "--fail-under", multiple=True, metavar="[COL=]P", help="Fail if a column to fill scores less."
)
@click.option("--in-place", is_flag=True, default=None, help="Fill a database's table itself.")
@click.option("--key", multiple=True, metavar="COL", help="Carry this column into the cells file.")
@click.option("--details", is_flag=True, help="Also print held-back scores, joins and examples.")
@json_option
@click.option("--report", type=FILE, help="Also write an HTML page for reviewing the fills.")
@click.option("--draws", type=int, metavar="N", help="Also write N tables filled at random.")
@click.option("--indicators", is_flag=True, help="Append a was-missing column for each gappy one.")
@click.option("--engine", type=click.Choice(["local", "ray"]), help="ray fills on many workers.")
@overwrite_option
@click.option("--dry-run", is_flag=True, help="Show the plan. Train, send and write nothing.")
def run(
    output: Path | None,
    model: Path | None,
    report: Path | None,
    draws: int | None,
    indicators: bool,
    engine: str | None,
    details: bool,
    as_json: bool,
    dry_run: bool,
    **options: Any,
) -> None:
    """Fill the gaps of TABLE, and list each with its confidence and source in NAME.cells.csv.

    TABLE is a file, a folder of files with the same columns, or with --table a database, which
    gets the tables NAME_filled and NAME_cells.
    """
    from prpmi.cli.filling import Outputs, preview, run_job
    from prpmi.cli.job import open_job

    job = open_job(options, model=model, writes=not (output or dry_run))
    if dry_run:
        preview(job)
    else:
        outputs = Outputs(output, report, indicators, draws, as_json, details)
        run_job(job, outputs, engine == "ray")


@click.command()
@click.option("-o", "--output", type=FOLDER, required=True, help="The model's folder.")
@table_options
@add_option
@lookup_option
@decisions_option
@tolerance_option
@click.option("--overwrite", is_flag=True, help="Replace a model in that folder.")
def fit(output: Path, overwrite: bool, **options: Any) -> None:
    """Learn from TABLE once, for `run --model` to reuse."""
    from prpmi.cli.job import open_job
    from prpmi.cli.outputs import protected
    from prpmi.pipeline.run import train
    from prpmi.pipeline.summary import describe_accuracy, describe_importances
    from prpmi.store.folder import check_target, save_model

    check_target(output, overwrite)
    job = open_job(options)
    with (
        protected(job, [output], overwrite=True),
        job.read() as table,
    ):
        filler = train(table, job.session, every_column=True, origin=job.origin)
        summary = filler.summary(table)
        save_model(filler.model, output, overwrite)
    rows = [
        (name, column.kind.value, describe_accuracy(column), describe_importances(column))
        for name, column in summary.columns.items()
        if name in filler.model.columns
    ]
    show_table(("Column", "Kind", "On held-back cells", "Relies on"), rows)
    say(*summary.notes, *filler.model.guards.findings(job.session.settings))
    say(f"Saved {output}. It holds rows of the table: share it as you would those.")


@click.command()
@table_options
@lookup_option
@min_confidence_option
@precision_option
@tolerance_option
@json_option
def evaluate(as_json: bool, **options: Any) -> None:
    """Hide known cells of TABLE, fill them, and score the fills. No file is written."""
    from prpmi.cli.job import open_job
    from prpmi.tasks.evaluate import evaluate_table

    job = open_job(options)
    with job.open() as table:
        evaluation = evaluate_table(table, job.session, job.origin)
    if as_json:
        say("", end="")
        click.echo(json.dumps(evaluation.to_dict(), indent=2))
    else:
        show_table(*evaluation.table(), err=False)
        say(*evaluation.lines())


@click.command(short_help="List the known cells that look wrong.")
@click.option("-o", "--output", type=FILE, help="The list.  [default: NAME.suspects.csv]")
@table_options
@click.option(
    "--min-confidence",
    type=click.FloatRange(0.05, 1),
    metavar="P",
    help="List cells at least this likely to be wrong.  [default: 0.5]",
)
@click.option("--repair", type=FILE, help="Also write a copy with the suggestions in place.")
@overwrite_option
def check(output: Path | None, repair: Path | None, **options: Any) -> None:
    """List the known cells of TABLE that look wrong, each with a suggestion and its evidence."""
    from prpmi.cli.job import open_job
    from prpmi.cli.outputs import protected, say_written
    from prpmi.io.listing import listing
    from prpmi.io.opening import beside
    from prpmi.tasks.check.findings import FINDINGS_HEADER, Suspect, findings_lines, findings_rows
    from prpmi.tasks.check.search import check_table, for_check, repair_patches

    job = open_job(options, for_check)
    output = output or beside(job.table, "suspects", ".csv")
    with (
        job.open() as table,
        protected(job, [output, repair], job.overwrite),
    ):
        if repair:
            table.check_target(repair)
        findings = check_table(table, job.session, job.origin)
        lines = findings_lines(findings)
        with listing(output, Suspect._fields) as write_rows:
            write_rows(findings.suspects)
            if repair:
                patches = list(repair_patches(table, findings))
                table.write(repair, patches)
                lines.append(f"Repaired: {sum(len(patch.fills) for patch in patches):,}.")
    show_table(FINDINGS_HEADER, findings_rows(findings))
    say(*lines)
    say_written(output, repair)


@click.command(short_help="Write the fills that a reviewer accepted or corrected.")
@click.argument("source", metavar="TABLE", type=click.Path(dir_okay=False, allow_dash=True))
@click.argument("decisions", type=click.Path(dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=FILE, help="Where to write.  [default: NAME.reviewed.EXT]")
@set_option
@config_option
@overwrite_option
def apply(decisions: Path, output: Path | None, **options: Any) -> None:
    """Write a copy of TABLE with the fills that a reviewer accepted or corrected in a report."""
    from prpmi.cli.job import open_job
    from prpmi.cli.outputs import protected, say_written
    from prpmi.io.opening import beside
    from prpmi.pipeline.decisions import read_decisions
    from prpmi.tasks.apply import decided_patches, open_reviewed

    job = open_job(options)
    decided, target = read_decisions(decisions), output or beside(job.table, "reviewed")
    job, settings = replace(job, files=(*job.files, decisions)), job.session.settings
    with (
        open_reviewed(job.table, settings.file, decided) as table,
        protected(job, [target], job.overwrite),
    ):
        table.check_target(target)
        patches = decided_patches(table, decided, settings)
        table.write(target, patches)
        guarded = table.guard_notes(fill for patch in patches for fill in patch.fills)
    rejected = sum(one.decision == "rejected" for one in decided.decisions)
    say(f"Cells written: {len(decided.decisions) - rejected:,}. Rejected: {rejected:,}.", *guarded)
    say_written(target)


@click.command(short_help="Fill and complete records over HTTP.")
@click.argument("model", metavar="MODEL_DIR", type=FOLDER)
@click.option("--port", default=8732, show_default=True, type=click.IntRange(0, 65535))
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Any address but loopback needs a token in PRPMI_TOKEN.",
)
@source_options
@lookup_option
@decisions_option
@min_confidence_option
@precision_option
@tolerance_option
@every_gap_option
def serve(model: Path, port: int, host: str, **options: Any) -> None:
    """Serve a saved model: POST /fill, POST /complete, and a form at /."""
    from prpmi.cli.job import open_session
    from prpmi.server.app import TOKEN_VARIABLE, create_app
    from prpmi.server.service import Service
    from prpmi.shared.serving import app as serving
    from prpmi.shared.serving.access import Access
    from prpmi.store.folder import load_model

    access = Access.from_environment(TOKEN_VARIABLE)
    with serving.listen(host, port, access) as listener:
        session = open_session(options, model)
        app = create_app(Service(load_model(model, session.runtime), session), access)
        click.echo(serving.announcement(model, host, listener))
        serving.run(app, listener)


@click.command()
@click.option("--plugin", "files", multiple=True, metavar="FILE", help="Also load this .py file.")
def plugins(files: tuple[str, ...]) -> None:
    """List the installed plugins, with their settings."""
    from prpmi.plugins.registry import Registry

    registry = Registry.installed()
    for file in files:
        registry.add_file(Path(file))
    for kind, found in registry.plugins.items():
        click.secho(kind.capitalize(), bold=True)
        for plugin in found.values():
            click.echo("\n".join(_describe(plugin)))
        click.echo()
    say(*registry.problems)


def _describe(plugin: "Plugin[Any]") -> list[str]:
    lines = [f"  {plugin.name:<12} {plugin.summary}".rstrip()]
    for key, field in plugin.settings.model_fields.items():
        default = field.get_default(call_default_factory=True)
        shown = "" if field.is_required() or default in (None, (), "") else default
        text = " ".join((field.description or "").split())
        setting = f"{plugin.name}.{key}={shown}"
        lines.append(f"    {setting:<30} {text}".rstrip())
    return lines
