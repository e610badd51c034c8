"""`prpmi-cli check`."""

from pathlib import Path
from typing import Any

import click

from prpmi.cli.options import FILE, open_job, table_options
from prpmi.cli.terminal import say, show_table
from prpmi.shared.errors import PrpmiError


@click.command()
@click.option("-o", "--output", type=FILE, help="The list.  [default: NAME.suspects.csv]")
@table_options
@click.option(
    "--min-confidence",
    type=click.FloatRange(0.05, 1),
    metavar="P",
    help="List cells at least this likely to be wrong.  [default: 0.5]",
)
@click.option("--repair", type=FILE, help="Also write a copy with the suggestions in place.")
def check(output: Path | None, repair: Path | None, **options: Any) -> None:
    """List the known cells of TABLE that look wrong, each with a suggestion and its evidence."""
    from prpmi.audit.suspects.records import Suspect
    from prpmi.audit.suspects.search import check_table, repair_patches
    from prpmi.audit.suspects.wording import FINDINGS_HEADER, findings_lines, findings_rows
    from prpmi.cli.filling import check_output
    from prpmi.files.listing import listing
    from prpmi.files.opening import open_table
    from prpmi.files.streams import is_stream

    job = open_job(options)
    output = output or _suspects_name(job.table)
    if repair and repair.resolve() == output.resolve():
        raise PrpmiError(f"The list and the repaired copy cannot both be {repair}. Rename one.")
    with open_table(job.table, job.session.settings.file) as table:
        for path in (output, repair):
            check_output(path, job.table)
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
    if rows := findings_rows(findings):
        show_table(FINDINGS_HEADER, rows)
    say(*lines)
    if written := [str(path) for path in (output, repair) if path and not is_stream(path)]:
        say(f"Wrote {', '.join(written)}.")


def _suspects_name(table: Path) -> Path:
    from prpmi.files.streams import STANDARD, is_stream
    from prpmi.files.table_file import split_name

    return STANDARD if is_stream(table) else table.with_name(f"{split_name(table)[0]}.suspects.csv")
