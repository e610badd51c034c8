"""`prpmi-cli apply`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from prpmi.cli.options import FILE, config_option, overwrite_option, set_option
from prpmi.cli.terminal import say


@click.command(short_help="Write the fills that a reviewer accepted or corrected.")
@click.argument("table", type=FILE)
@click.argument("decisions", type=click.Path(dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=FILE, help="Where to write.  [default: NAME.reviewed.EXT]")
@set_option
@config_option
@overwrite_option
def apply(decisions: Path, output: Path | None, overwrite: bool, **options: Any) -> None:
    """Write a copy of TABLE with the fills that a reviewer accepted or corrected in a report."""
    from prpmi.audit.corrections import decided_patches, open_reviewed
    from prpmi.cli.job import open_job
    from prpmi.cli.outputs import protected, say_written
    from prpmi.files.opening import beside
    from prpmi.report.decisions import read_decisions

    job = open_job(options)
    decided, target = read_decisions(decisions), output or beside(job.table, "reviewed")
    job, settings = replace(job, files=(*job.files, decisions)), job.session.settings
    with (
        open_reviewed(job.table, settings.file, decided) as table,
        protected(job, [target], overwrite),
    ):
        table.check_target(target)
        patches = decided_patches(table, decided, settings)
        table.write(target, patches)
    written = sum(len(patch.fills) for patch in patches)
    say(f"Cells written: {written:,}. Rejected: {len(decided.decisions) - written:,}.")
    say_written(target)
