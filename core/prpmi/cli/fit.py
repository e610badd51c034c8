"""`prpmi-cli fit`."""

from pathlib import Path
from typing import Any

import click

from prpmi.cli.options import FOLDER, table_options
from prpmi.cli.terminal import say, show_table


@click.command()
@click.option("-o", "--output", type=FOLDER, required=True, help="The model's folder.")
@table_options
@click.option("--overwrite", is_flag=True, help="Replace a model in that folder.")
def fit(output: Path, overwrite: bool, **options: Any) -> None:
    """Learn from TABLE once, for `run --model` to reuse."""
    from prpmi.cli.job import open_job
    from prpmi.cli.outputs import protected
    from prpmi.engines.partitions import open_file_or_folder
    from prpmi.pipeline.run import train
    from prpmi.pipeline.wording import describe_accuracy, describe_reliance
    from prpmi.store.folder import check_target, save_model

    check_target(output, overwrite)
    job = open_job(options)
    with (
        protected(job, [output], overwrite=True),
        open_file_or_folder(job.table, job.session.settings) as table,
    ):
        filler = train(table, job.session, every_column=True, origin=job.table)
        summary = filler.summary(table)
        save_model(filler.model, output, overwrite)
    rows = [
        (name, column.kind.value, describe_accuracy(column), describe_reliance(column))
        for name, column in summary.columns.items()
        if name in filler.model.columns
    ]
    show_table(("Column", "Kind", "On held-back cells", "Relies on"), rows)
    say(*summary.notes, *filler.model.guards.findings(job.session.settings))
    say(f"Saved {output}. It holds rows of the table: share it as you would those.")
