"""The `prpmi-index` command."""

from __future__ import annotations

import json
import logging
import os
import textwrap
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import prpmi_index
from prpmi.shared.errors import PrpmiError

if TYPE_CHECKING:
    from prpmi_index.records import Mode

DEFAULT_PORT = 8731
_MODES = click.Choice(["hybrid", "keyword", "vector"])

_location = click.argument("location", metavar="DIR_OR_URL")
_collection = click.option("--collection", default="default", show_default=True, metavar="NAME")
_device = click.option(
    "--device", default="auto", show_default=True, help="auto, cpu, mps, cuda or cuda:N."
)
_encoder = click.option(
    "--encoder", metavar="MODEL", help="The sentence-transformers model of a new index."
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        logging.basicConfig(format="%(message)s")
        try:
            return super().invoke(ctx)
        except PrpmiError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="prpmi")
def main() -> None:
    """Index documents, search them, and share the index over HTTP."""


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--port", default=DEFAULT_PORT, show_default=True, type=click.IntRange(0, 65535))
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Any address but loopback needs a token in PRPMI_INDEX_TOKEN.",
)
@_device
@_encoder
def serve(folder: Path, port: int, host: str, device: str, encoder: str | None) -> None:
    """Serve the index in DIR, creating it if need be."""
    from prpmi.shared.serving.access import Access
    from prpmi.shared.serving.app import announcement, listen, run
    from prpmi_index.messages import TOKEN_VARIABLE
    from prpmi_index.server.app import create_app

    access = Access.from_environment(TOKEN_VARIABLE)
    with (
        listen(host, port, access) as listener,
        prpmi_index.Index(folder, encoder=encoder, device=device) as index,
    ):
        for summary in index.collections():
            index.load(summary.name)
        app = create_app(index, access)
        click.echo(announcement(folder, host, listener))
        run(app, listener)


@main.command()
@_location
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True))
@click.option(
    "--prune", is_flag=True, help="Also remove files that are unreadable or whose folder is empty."
)
@_collection
@_device
@_encoder
def add(
    location: str, paths: list[str], prune: bool, collection: str, device: str, encoder: str | None
) -> None:
    """Add files or folders. Run it again to take in what has changed in them."""
    with _open(location, encoder=encoder, device=device) as index:
        for path in paths:
            changes = prpmi_index.add_files(index, path, collection=collection, prune=prune)
            counts = [f"{count:,} {what}" for what, count in asdict(changes).items() if count]
            click.echo(f"Files of {path}: {', '.join(counts)}.")
        if isinstance(index, prpmi_index.Index):
            index.load(collection)
        size = next(summary for summary in index.collections() if summary.name == collection)
    click.echo(
        f"Collection {collection}: {size.documents:,} documents, {size.passages:,} passages."
    )


@main.command()
@_location
@click.argument("query")
@click.option("-k", default=5, show_default=True, help="How many passages to show.")
@click.option("--mode", default="hybrid", show_default=True, type=_MODES)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@_collection
@_device
def search(
    location: str, query: str, k: int, mode: Mode, as_json: bool, collection: str, device: str
) -> None:
    """Show the passages that best match QUERY."""
    from prpmi_index.records import hits_as_json

    with _open(location, read_only=True, keywords_only=mode == "keyword", device=device) as index:
        [hits] = index.search([query], k=k, mode=mode, collection=collection)
    if as_json:
        click.echo(json.dumps(hits_as_json(hits), indent=2))
        return
    for hit in hits:
        click.secho(_plain(f"{hit.score:.3f} {hit.title} [{hit.source}]"), bold=True)
        click.echo(
            textwrap.fill(_plain(hit.text), 100, initial_indent="  ", subsequent_indent="  ")
        )
    if not hits:
        click.echo("Nothing matches.")


@main.command()
@_location
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@_collection
def delete(location: str, ids: list[str], collection: str) -> None:
    """Delete documents or whole files.

    An ID is a document's id, a file's name or path, or a record as "FILE, id ID".
    """
    if not (prpmi_index.is_url(location) or prpmi_index.is_index(Path(location))):
        raise PrpmiError(f"There is no index in {location}.")
    with _open(location) as index:
        names = index.file_names(collection)
        deleted = index.delete([_meant(given, names) for given in ids], collection=collection)
    if not deleted:
        raise PrpmiError("No document or file has such an id. `search --json` shows ids.")
    click.echo(f"Documents deleted: {deleted:,}.")


def _meant(given: str, names: dict[str, str]) -> str:
    """The full path of an indexed file at `given`, or else `given`. A link is its own file."""
    folder, file = os.path.split(given)
    paths = (str(Path(os.path.realpath(folder), file)), os.path.realpath(given))
    path = next((path for path in paths if path in names), None)
    if path and (others := [p for p, name in names.items() if name == given and p != path]):
        raise PrpmiError(f"{given!r} may be {path} or {others[0]}. Give the full path.")
    return path or given


def _open(location: str, **options: Any) -> AbstractContextManager[prpmi_index.DocumentIndex]:
    if not prpmi_index.is_url(location):
        return prpmi_index.Index(location, **options)
    if options.get("encoder") or options.get("device", "auto") != "auto":
        raise PrpmiError("A server has its own --encoder and --device. Give them to `serve`.")
    return nullcontext(prpmi_index.Client(location))


def _plain(text: str) -> str:
    """One line that cannot control the terminal."""
    return "".join(filter(str.isprintable, " ".join(text.split())))
