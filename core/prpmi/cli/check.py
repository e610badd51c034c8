"""`prpmi-cli check`."""

from pathlib import Path
from typing import Any

import click

from prpmi.cli.options import FILE, overwrite_option, table_options
from prpmi.cli.terminal import say, show_table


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
def check(output: Path | None, repair: Path | None, overwrite: bool, **options: Any) -> None:
    """List the known cells of TABLE that look wrong, each with a suggestion and its evidence."""
    from prpmi.audit.suspects.records import Suspect
    from prpmi.audit.suspects.search import UNREAD, check_table, repair_patches
    from prpmi.audit.suspects.wording import FINDINGS_HEADER, findings_lines, findings_rows
    from prpmi.cli.job import open_job
    from prpmi.cli.outputs import protected, say_written
    from prpmi.files.listing import listing
    from prpmi.files.opening import beside, open_table

    job = open_job(options, UNREAD)
    output = output or beside(job.table, "suspects", ".csv")
    with (
        open_table(job.table, job.session.settings.file) as table,
        protected(job, [output, repair], overwrite),
    ):
        if repair:
            table.check_target(repair)
        findings = check_table(table, job.session, job.table)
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
