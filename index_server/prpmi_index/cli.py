"""The `prpmi-index` command."""

from __future__ import annotations

import json
import logging
import os
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

import prpmi_index
from prpmi.io.streams import print_utf8
from prpmi.shared.errors import PrpmiError
from prpmi_index.cli_upkeep import backup, device_option, folder_argument, reembed, restore, token

if TYPE_CHECKING:
    from prpmi_index.records import Metadata, Mode, Passage

DEFAULT_PORT = 8731
_MODES = click.Choice(["hybrid", "keyword", "vector"])

_location = click.argument("location", metavar="DIR_OR_URL")
_collection = click.option("--collection", default="default", show_default=True, metavar="NAME")
_json = click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)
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
    print_utf8()


for _command in (token, backup, restore, reembed):
    main.add_command(_command)


@main.command()
@folder_argument
@click.option("--port", default=DEFAULT_PORT, show_default=True, type=click.IntRange(0, 65535))
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Any address but loopback needs a token in PRPMI_INDEX_TOKEN.",
)
@click.option("--access-log", metavar="FILE", help="Add a line for each request; - is stderr.")
@device_option
@_encoder
def serve(
    folder: Path, port: int, host: str, access_log: str | None, device: str, encoder: str | None
) -> None:
    """Serve the index in DIR, creating it if need be."""
    from prpmi.shared.serving.access import Access
    from prpmi.shared.serving.app import announcement, listen, log_requests, run
    from prpmi_index.messages import TOKEN_VARIABLE
    from prpmi_index.server.app import create_app

    access = Access.from_environment(TOKEN_VARIABLE)
    if access_log:
        log_requests(access_log)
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
@click.option("--meta", multiple=True, metavar="KEY=VALUE", help="Metadata for every document.")
@click.option("--prune", is_flag=True, help="Also remove files that may only be out of reach.")
@click.option("--dry-run", is_flag=True, help="List what would change, and change nothing.")
@_collection
@device_option
@_encoder
def add(
    location: str,
    paths: list[str],
    meta: list[str],
    prune: bool,
    dry_run: bool,
    collection: str,
    **options: Any,
) -> None:
    """Add files or folders. Run it again to take in what has changed in them."""
    metadata, rehearse = _metadata(meta) or None, _show_change if dry_run else None
    with ExitStack() as stack:
        if dry_run and not (prpmi_index.is_url(location) or prpmi_index.is_index(Path(location))):
            location = stack.enter_context(TemporaryDirectory())
        elif dry_run:
            options["read_only"] = True
        index = stack.enter_context(_open(location, keywords_only=dry_run, **options))
        for path in paths:
            changes = prpmi_index.add_files(
                index,
                path,
                collection=collection,
                prune=prune,
                metadata=metadata,
                rehearse=rehearse,
            )
            counts = [f"{count:,} {what}" for what, count in asdict(changes).items() if count]
            click.echo(f"Files of {path}: {', '.join(counts)}.")
        if dry_run:
            click.echo("Dry run: nothing was written.")
            return
        if isinstance(index, prpmi_index.Index):
            index.load(collection)
        size = next(summary for summary in index.collections() if summary.name == collection)
    click.echo(
        f"Collection {collection}: {size.documents:,} documents, {size.passages:,} passages."
    )


def _metadata(pairs: list[str]) -> Metadata:
    from pydantic import TypeAdapter

    from prpmi_index.records import Metadata

    try:
        return TypeAdapter(Metadata).validate_python(dict(pair.split("=", 1) for pair in pairs))
    except ValueError:
        raise PrpmiError("--meta takes KEY=VALUE, with a key of letters and digits.") from None


def _show_change(change: str, path: str) -> None:
    if change != "unchanged":
        click.echo(_plain(f"{change}: {path}"))


@main.command()
@_location
@click.argument("query")
@click.option("-k", default=5, show_default=True, help="How many passages to show.")
@click.option("--mode", default="hybrid", show_default=True, type=_MODES)
@click.option("--where", multiple=True, metavar="CONDITION", help="As team=sales or 'year>=2020'.")
@_json
@_collection
@device_option
def search(
    location: str, query: str, mode: Mode, as_json: bool, device: str, **options: Any
) -> None:
    """Show the passages that best match QUERY."""
    with _open(location, read_only=True, keywords_only=mode == "keyword", device=device) as index:
        [hits] = index.search([query], mode=mode, **options)
    _show(hits, as_json)


@main.command()
@_location
@_ids
@_json
@_collection
def get(location: str, ids: list[str], as_json: bool, collection: str) -> None:
    """Show the passages of documents or whole files, named as for `delete`."""
    with _open(location, read_only=True, keywords_only=True) as index:
        passages = index.get(_meant(ids, index, collection), collection=collection)
    _show([(passage, None) for passage in passages], as_json)


def _show(found: Sequence[tuple[Passage, float | None]], as_json: bool) -> None:
    from prpmi_index import records

    if as_json:
        click.echo(json.dumps([records.as_json(*one) for one in found], indent=2))
        return
    for passage, score in found:
        lead = "" if score is None else f"{score:.3f}"
        click.secho(_plain(f"{lead} {passage.title} [{passage.source}]"), bold=True)
        click.echo(textwrap.indent(textwrap.fill(_plain(passage.text), 98), "  "))
    if not found:
        click.echo("Nothing matches.")


@main.command()
@_location
@_ids
@_collection
def delete(location: str, ids: list[str], collection: str) -> None:
    """Delete documents or whole files.

    An ID is a document's id, a file's name or path, a folder's full path, or a record as
    "FILE, id ID".
    """
    if not (prpmi_index.is_url(location) or prpmi_index.is_index(Path(location))):
        raise PrpmiError(f"There is no index in {location}.")
    with _open(location) as index:
        deleted = index.delete(_meant(ids, index, collection), collection=collection)
    if not deleted:
        raise PrpmiError("No document or file has such an id. `search --json` shows ids.")
    click.echo(f"Documents deleted: {deleted:,}.")


def _meant(ids: list[str], index: prpmi_index.DocumentIndex, collection: str) -> list[str]:
    """`ids` with the full paths of the indexed files among them. A link is its own file."""
    files, meant = index.stored_files(collection), []
    for given in ids:
        folder, file = os.path.split(given)
        paths = (str(Path(os.path.realpath(folder), file)), os.path.realpath(given))
        path = next((path for path in paths if path in files), None)
        if path and (others := [p for p, f in files.items() if f.name == given and p != path]):
            raise PrpmiError(f"{given!r} may be {path} or {others[0]}. Give the full path.")
        is_folder = Path(given).is_absolute() and Path(given).name
        inside = [p for p in files if Path(p).is_relative_to(given)] if is_folder else []
        meant += inside or [path or given]
    return meant


def _open(location: str, **options: Any) -> AbstractContextManager[prpmi_index.DocumentIndex]:
    if not prpmi_index.is_url(location):
        return prpmi_index.Index(location, **options)
    if options.get("encoder") or options.get("device", "auto") != "auto":
        raise PrpmiError("A server has its own --encoder and --device. Give them to `serve`.")
    return nullcontext(prpmi_index.Client(location))


def _plain(text: str) -> str:
    """One line that cannot control the terminal."""
    return "".join(filter(str.isprintable, " ".join(text.split())))
