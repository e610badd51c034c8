"""`prpmi-cli apply`."""

from pathlib import Path
from typing import Any

import click

from prpmi.cli.options import FILE, config_option, set_option
from prpmi.cli.terminal import say


@click.command(short_help="Write the fills that a reviewer accepted or corrected.")
@click.argument("table", type=FILE)
@click.argument("decisions", type=click.Path(dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=FILE, help="Where to write.  [default: NAME.reviewed.EXT]")
@set_option
@config_option
def apply(decisions: Path, output: Path | None, **options: Any) -> None:
    """Write a copy of TABLE with the fills that a reviewer accepted or corrected in a report."""
    from prpmi.audit.corrections import decided_patches
    from prpmi.cli.job import open_job
    from prpmi.cli.outputs import check_outputs, say_written
    from prpmi.files.opening import beside, open_table
    from prpmi.report.decisions import read_decisions

    job = open_job(options)
    decided, target = read_decisions(decisions), output or beside(job.table, "reviewed")
    with open_table(job.table, job.session.settings.file) as table:
        table.check_target(target)
        check_outputs([target], job.table, decisions)
        patches = decided_patches(table, decided, job.session.settings)
        table.write(target, patches)
    written = sum(len(patch.fills) for patch in patches)
    say(f"Cells written: {written:,}. Rejected: {len(decided.decisions) - written:,}.")
    say_written(target)
