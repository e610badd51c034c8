"""The commands of `prpmi-index` that look after an index in a folder."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import prpmi_index
from prpmi.shared.errors import PrpmiError

if TYPE_CHECKING:
    from prpmi_index.tokens import Tokens

folder_argument = click.argument(
    "folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path)
)
device_option = click.option(
    "--device", default="auto", show_default=True, help="auto, cpu, mps, cuda or cuda:N."
)
_overwrite = click.option("--overwrite", is_flag=True, help="Replace what is there.")


@click.command()
@folder_argument
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_overwrite
def backup(folder: Path, file: Path, overwrite: bool) -> None:
    """Copy the index in DIR to FILE. A server may go on running."""
    from prpmi_index import maintenance

    if file.exists() and not overwrite:
        raise PrpmiError(f"{file} exists. Add --overwrite to replace it.")
    maintenance.backup(folder, file)
    click.echo(f"Wrote {file}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@folder_argument
@_overwrite
def restore(file: Path, folder: Path, overwrite: bool) -> None:
    """Make the backup FILE the index in DIR."""
    from prpmi_index import maintenance

    if prpmi_index.is_index(folder) and not overwrite:
        raise PrpmiError(f"{folder} holds an index. Add --overwrite to replace it.")
    maintenance.restore(file, folder)
    click.echo(f"Restored {folder}.")


@click.command()
@folder_argument
@click.option("--encoder", required=True, metavar="MODEL", help="A sentence-transformers model.")
@device_option
def reembed(folder: Path, encoder: str, device: str) -> None:
    """Embed every passage of the index in DIR again, with another encoder."""
    from prpmi_index import maintenance

    maintenance.reembed(folder, encoder, device)
    click.echo(f"{folder} now uses {encoder}.")


@click.group()
def token() -> None:
    """Give out tokens that only read, or that reach only some collections."""


@token.command("add")
@folder_argument
@click.argument("name")
@click.option("--collection", multiple=True, metavar="NAME", help="Reach only these, not all.")
@click.option("--write", is_flag=True, help="Also add and delete documents.")
def add_token(folder: Path, name: str, collection: tuple[str, ...], write: bool) -> None:
    """Print a new token. It cannot be shown again."""
    click.echo(_tokens(folder).add(name, write, collection))


@token.command("list")
@folder_argument
def list_tokens(folder: Path) -> None:
    """Show what each token allows."""
    for grant in _tokens(folder).grants() or ():
        verb = "reads and writes" if grant.write else "reads"
        click.echo(f"{grant.name} {verb} {', '.join(grant.collections) or 'every collection'}")


@token.command()
@folder_argument
@click.argument("name")
def revoke(folder: Path, name: str) -> None:
    """End a token. A running server refuses it from now on."""
    _tokens(folder).revoke(name)


def _tokens(folder: Path) -> "Tokens":
    from prpmi_index.database import require_index
    from prpmi_index.tokens import Tokens

    require_index(folder)
    return Tokens(folder)
