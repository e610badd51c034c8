"""The templates, scripts and styles of the report."""

from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from prpmi.pipeline.wording import describe_accuracy, describe_reliance


def render(template: str, **values: object) -> str:
    """Fill in a template. Every value is escaped, so that cell text stays text."""
    return _environment().get_template(template).render(values)


def asset(name: str) -> str:
    """The text of a script or a style sheet."""
    return files("prpmi.report").joinpath("assets", name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("prpmi.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["accuracy"] = describe_accuracy
    environment.filters["reliance"] = describe_reliance
    environment.filters["count"] = "{:,}".format
    environment.filters["percent"] = "{:.0%}".format
    return environment
