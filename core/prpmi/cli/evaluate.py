"""`prpmi-cli evaluate`."""

import json
from typing import Any

import click

from prpmi.cli.options import min_confidence_option, precision_option, table_options
from prpmi.cli.terminal import say, show_table


@click.command()
@table_options
@min_confidence_option
@precision_option
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def evaluate(as_json: bool, **options: Any) -> None:
    """Hide known cells of TABLE, fill them, and score the fills. No file is written."""
    from prpmi.audit.evaluation import evaluate_table
    from prpmi.cli.job import open_job
    from prpmi.files.opening import open_table

    job = open_job(options)
    with open_table(job.table, job.session.settings.file) as table:
        evaluation = evaluate_table(table, job.session, job.table)
    if as_json:
        say("", end="")
        click.echo(json.dumps(evaluation.to_dict(), indent=2))
    else:
        show_table(*evaluation.table(), err=False)
        say(*evaluation.lines())
