"""`prpmi-cli plugins`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prpmi.cli.terminal import say

if TYPE_CHECKING:
    from prpmi.plugins.hooks import Plugin


@click.command()
@click.option("--plugin", "files", multiple=True, metavar="FILE", help="Also load this .py file.")
def plugins(files: tuple[str, ...]) -> None:
    """List the installed plugins, with their settings."""
    from prpmi.plugins.registry import Registry

    registry = Registry.installed()
    for file in files:
        registry.add_file(Path(file))
    for kind, found in registry.plugins.items():
        click.secho(kind.capitalize(), bold=True)
        for plugin in found.values():
            click.echo("\n".join(_describe(plugin)))
        click.echo()
    say(*registry.problems)


def _describe(plugin: "Plugin[Any]") -> list[str]:
    lines = [f"  {plugin.name:<12} {plugin.summary}".rstrip()]
    for key, field in plugin.settings.model_fields.items():
        default = field.get_default(call_default_factory=True)
        shown = "" if field.is_required() or default in (None, (), "") else default
        text = " ".join((field.description or "").split())
        setting = f"{plugin.name}.{key}={shown}"
        lines.append(f"    {setting:<30} {text}".rstrip())
    return lines
