"""The options that the commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
PATH = click.Path(allow_dash=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def _many(name: str, *names: str, metavar: str, text: str) -> Callable[[F], F]:
    return click.option(name, *names, multiple=True, metavar=metavar, help=text)


def _only_one(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    if len(values) > 1:
        raise click.BadParameter("it takes one source. Put them all under one folder.")
    return values[0] if values else None


def _source(name: str, metavar: str, text: str) -> Callable[[F], F]:
    """An option that is refused when repeated, where click would keep only the last."""
    return click.option(name, multiple=True, callback=_only_one, metavar=metavar, help=text)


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

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace an output that was edited, or that is not PRPMI's."
)

_SHARED: tuple[Callable[[Any], Any], ...] = (
    click.argument("table", type=PATH, required=False),
    _many("--fill", metavar="COL", text="Fill only this column. Repeat it for more."),
    _many("--fill-down", metavar="COL", text="A gap in this column takes the value above it."),
    _many("--leave", metavar="COL", text="Read this column, but do not fill it."),
    _many("--ignore", metavar="COL", text="Neither read nor fill this column."),
    _many("--kind", "kinds", metavar="COL=KIND", text="Override a column's inferred kind."),
    _many("--missing", metavar="[COL=]TEXT", text="Treat this text as a gap."),
    _source("--lake", "DIR", "Look values up in this folder of tables."),
    _source("--docs", "PATH_OR_URL", "Look values up in these documents."),
    _many("--plugin", "plugins", metavar="NAME", text="Use this retriever, or this .py file."),
    set_option,
    click.option(
        "--preset",
        type=click.Choice(["fast", "default", "paper"]),
        help="fast needs no language model; paper is the published recipe.",
    ),
    click.option("--device", metavar="NAME", help="cpu, cuda or mps.  [default: the best present]"),
    click.option("--seed", type=int, metavar="N", help="Seed of all random choices."),
    config_option,
)


def table_options(command: F) -> F:
    """Add the table and the options that shape a fit."""
    for option in reversed(_SHARED):
        command = option(command)
    return command
