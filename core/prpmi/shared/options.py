"""The base of every settings class."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from prpmi.shared.errors import PrpmiError, unknown_name


class Options(BaseModel):
    """Typed settings that cannot change and reject unknown keys.

    A docstring under a field is its help text in `prpmi-cli plugins`.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
    )


OptionsT = TypeVar("OptionsT", bound=Options)


def validated(options: type[OptionsT], values: Mapping[str, Any], prefix: str = "") -> OptionsT:
    """Build `options` from `values`, naming a wrong setting as users write it."""
    try:
        return options.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        path = [str(part) for part in fault["loc"]]
        name = ".".join(filter(None, [prefix, *path]))
        if fault["type"] == "extra_forbidden":
            raise unknown_name("setting", name, _names(options, prefix)) from None
        cause = fault["msg"].removeprefix("Value error, ")
        raise PrpmiError(f"Setting {name}: {cause}.") from None


def _names(options: type[Options], prefix: str) -> list[str]:
    names = []
    for key, field in options.model_fields.items():
        name = f"{prefix}.{key}" if prefix else key
        names += _names(type(field.default), name) if isinstance(field.default, Options) else [name]
    return names
