"""The options that the commands share."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
PATH = click.Path(allow_dash=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def _many(name: str, *names: str, metavar: str, text: str) -> Callable[[F], F]:
    return click.option(name, *names, multiple=True, metavar=metavar, help=text)


set_option = _many(
    "--set", "assignments", metavar="KEY=VALUE", text="Any setting, also a plugin's."
)
config_option = click.option(
    "--config", type=FILE, help="Settings to trust, in place of ./prpmi.toml."
)
min_confidence_option = click.option(
    "--min-confidence", type=float, metavar="P", help="Leave less confident gaps open."
)
tolerance_option = _many(
    "--tolerance",
    metavar="[COL=]N",
    text="Count a number or date this near as right: 2, 5% or 0.25sd.",
)
precision_option = click.option(
    "--precision", type=float, metavar="P", help="Fill only what is this reliable."
)

add_option = _many("--add", metavar="COL[=DESCRIPTION]", text="Append this column, and fill it.")

lookup_option = _many(
    "--lookup", metavar="'COL from TABLE on KEY'", text="Take a column from another table, only."
)
decisions_option = _many(
    "--decisions", metavar="FILE", text="Keep to a reviewer's decisions, and learn from them."
)
every_gap_option = click.option(
    "--every-gap", is_flag=True, default=None, help="Also fill gaps that look meant."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")

overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    default=None,
    help="Replace an output that was edited, or that is not PRPMI's.",
)

_SOURCES: tuple[Callable[[Any], Any], ...] = (
    _many("--lake", metavar="PATH_OR_URL", text="Find values in these tables or this database."),
    _many("--docs", metavar="PATH_OR_URL", text="Find values in these documents."),
    _many("--plugin", "plugins", metavar="NAME", text="Use this retriever, or this .py file."),
    set_option,
    click.option("--device", metavar="NAME", help="cpu, cuda or mps.  [default: the best present]"),
    config_option,
)
_SHARED: tuple[Callable[[Any], Any], ...] = (
    click.argument("source", metavar="[TABLE]", required=False),
    click.option(
        "--table", metavar="NAME", help="The table, where TABLE is a database or its URL."
    ),
    _many("--fill", metavar="COL", text="Fill only this column. Repeat it for more."),
    _many("--fill-down", metavar="COL", text="A gap in this column takes the value above it."),
    _many("--leave", metavar="COL", text="Read this column, but do not fill it."),
    _many("--ignore", metavar="COL", text="Neither read nor fill this column."),
    _many("--kind", "kinds", metavar="COL=KIND", text="Override a column's inferred kind."),
    _many("--missing", metavar="[COL=]TEXT", text="Treat this text as a gap."),
    *_SOURCES,
    click.option(
        "--preset",
        type=click.Choice(["fast", "default", "paper"]),
        help="fast needs no language model; paper is the published recipe.",
    ),
    click.option("--seed", type=int, metavar="N", help="Seed of all random choices."),
)


def _together(options: Sequence[Callable[[Any], Any]], command: F) -> F:
    for option in reversed(options):
        command = option(command)
    return command


table_options = partial(_together, _SHARED)
"""Adds the table and the options that shape a fit."""
source_options = partial(_together, _SOURCES)
"""Adds the options that a saved model needs again."""
