"""The base of every settings class."""

from collections.abc import Mapping
from typing import Any, Self, TypeVar, get_origin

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

    def changed(self, **values: Any) -> Self:
        """A copy with these values."""
        return self.model_copy(update=values)


OptionsT = TypeVar("OptionsT", bound=Options)


def validated(options: type[OptionsT], values: Mapping[str, Any], prefix: str = "") -> OptionsT:
    """Build `options` from `values`, naming a wrong setting as users write it."""
    try:
        return options.model_validate(_with_lists(values, options))
    except ValidationError as error:
        place, cause = first_fault(error)
        name = ".".join(filter(None, [prefix, place]))
        if error.errors()[0]["type"] == "extra_forbidden":
            raise unknown_name("setting", name, _names(options, prefix)) from None
        raise PrpmiError(f"Setting {name}: {cause}." if name else f"{cause}.") from None


def first_fault(error: ValidationError) -> tuple[str, str]:
    """The dotted place of the first fault that pydantic found, and its cause."""
    fault = error.errors(include_input=False, include_url=False)[0]
    return ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")


def describe_fault(error: ValidationError) -> str:
    """One sentence on what is wrong with a record, and where."""
    place, cause = first_fault(error)
    return f"{place[:200] or 'body'}: {cause}."


def _with_lists(tree: Mapping[str, Any], options: type[Options]) -> dict[str, Any]:
    """Read "a,b" as a list wherever `options` expects one."""
    result = dict(tree)
    for name, field in options.model_fields.items():
        value = tree.get(name)
        if isinstance(field.default, Options) and isinstance(value, Mapping):
            result[name] = _with_lists(value, type(field.default))
        elif get_origin(field.annotation) in (tuple, list) and name in tree:
            result[name] = as_list(value)
    return result


def as_list(value: Any) -> list[Any]:
    """A setting that takes several values, as a list."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _names(options: type[Options], prefix: str) -> list[str]:
    names = []
    for key, field in options.model_fields.items():
        name = f"{prefix}.{key}" if prefix else key
        names += _names(type(field.default), name) if isinstance(field.default, Options) else [name]
    return names
