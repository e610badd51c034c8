"""`prpmi-cli`. Commands import the pipeline only when they run, so that `--help` is instant."""

import click

from prpmi.cli.commands import apply, check, evaluate, fit, plugins, run, serve
from prpmi.cli.terminal import FriendlyGroup
from prpmi.io.streams import print_utf8
from prpmi.shared.garbage import seldom_collected


@click.group(cls=FriendlyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="prpmi")
def main() -> None:
    """Fill the missing cells of a table, and see why."""
    print_utf8()
    click.get_current_context().with_resource(seldom_collected())


for _command in (run, fit, evaluate, check, apply, serve, plugins):
    main.add_command(_command)
