"""`prpmi-cli run`."""

from pathlib import Path
from typing import Any

import click

from prpmi.cli.options import (
    FILE,
    FOLDER,
    PATH,
    min_confidence_option,
    overwrite_option,
    precision_option,
    table_options,
)


@click.command(short_help="Fill the gaps of TABLE, each with a confidence and a source.")
@click.option("-o", "--output", type=PATH, help="Where to write.  [default: NAME.filled.EXT]")
@table_options
@min_confidence_option
@precision_option
@click.option("--every-gap", is_flag=True, default=None, help="Also fill gaps that look meant.")
@click.option("--model", type=FOLDER, help="Use this saved model instead of fitting.")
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
    overwrite: bool,
    dry_run: bool,
    **options: Any,
) -> None:
    """Fill the gaps of TABLE, and list each with its confidence and source in NAME.cells.csv.

    TABLE is a file, or a folder of files with the same columns.
    """
    from prpmi.cli.filling import Outputs, fill_file, fill_folder
    from prpmi.cli.job import open_job
    from prpmi.cli.preview import preview

    job = open_job(options, model=model)
    if dry_run:
        preview(job)
    else:
        fill = fill_folder if job.table.is_dir() else fill_file
        fill(job, Outputs(output, report, indicators, draws, overwrite), engine == "ray")
