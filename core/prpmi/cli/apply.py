"""`prpmi-cli apply`."""

from pathlib import Path
from typing import Any

import click

from prpmi.cli.options import FILE, open_job
from prpmi.cli.terminal import say


@click.command()
@click.argument("table", type=FILE)
@click.argument("decisions", type=click.Path(dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=FILE, help="Where to write.  [default: NAME.reviewed.EXT]")
@click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting, as in the run."
)
@click.option("--config", type=FILE, help="Settings to trust, in place of ./prpmi.toml.")
def apply(decisions: Path, output: Path | None, **options: Any) -> None:
    """Write a copy of TABLE with the fills that a reviewer accepted or corrected in a report."""
    from prpmi.audit.corrections import decided_patches
    from prpmi.cli.filling import check_output
    from prpmi.files.opening import open_table
    from prpmi.files.streams import is_stream
    from prpmi.report.decisions import read_decisions

    job = open_job(options)
    decided, target = read_decisions(decisions), output or _reviewed_name(job.table)
    with open_table(job.table, job.session.settings.file) as table:
        table.check_target(target)
        for kept in (job.table, decisions):
            check_output(target, kept)
        patches = decided_patches(table, decided, job.session.settings)
        table.write(target, patches)
    written = sum(len(patch.fills) for patch in patches)
    say(f"Cells written: {written:,}. Rejected: {len(decided.decisions) - written:,}.")
    if not is_stream(target):
        say(f"Wrote {target}.")


def _reviewed_name(table: Path) -> Path:
    from prpmi.files.streams import STANDARD, is_stream
    from prpmi.files.table_file import split_name

    stem, suffix, packing = split_name(table)
    return STANDARD if is_stream(table) else table.with_name(f"{stem}.reviewed{suffix}{packing}")
