"""`prpmi-cli plugins`."""

from typing import Any

import click

from prpmi.cli.terminal import say
from prpmi.plugins.hooks import Plugin
from prpmi.plugins.runtime import Runtime


@click.command()
@click.option("--plugin", "files", multiple=True, metavar="FILE", help="Also load this .py file.")
def plugins(files: tuple[str, ...]) -> None:
    """List the installed plugins, with their settings."""
    registry = Runtime(plugins=files).registry
    for kind, found in registry.plugins.items():
        click.secho(kind.capitalize(), bold=True)
        for plugin in found.values():
            click.echo("\n".join(_describe(plugin)))
        click.echo()
    say(*registry.problems)


def _describe(plugin: Plugin[Any]) -> list[str]:
    lines = [f"  {plugin.name:<12} {plugin.summary}".rstrip()]
    for key, field in plugin.settings.model_fields.items():
        default = field.get_default(call_default_factory=True)
        shown = "" if field.is_required() or default in (None, (), "") else default
        text = " ".join((field.description or "").split())
        lines.append(f"    {f'{plugin.name}.{key}={shown}':<28} {text}".rstrip())
    return lines
