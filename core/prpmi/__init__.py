"""Fill the missing cells of a table, and see why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prpmi.api.audits import Check, apply, check, evaluate
    from prpmi.api.base import Result
    from prpmi.api.imputers import DenoisingImputer, Imputer
    from prpmi.plugins.protocols import (
        Backbone,
        Evidence,
        Field,
        KnownCells,
        Masking,
        Method,
        Passage,
        Plugin,
        PromptEncoder,
        Request,
        Retriever,
        hookimpl,
    )
    from prpmi.shared.errors import PrpmiError
    from prpmi.shared.options import Options
    from prpmi.tasks.scores import Evaluation
    from prpmi.values.kinds import Kind

__all__ = [
    "Backbone",
    "Check",
    "DenoisingImputer",
    "Evaluation",
    "Evidence",
    "Field",
    "Imputer",
    "Kind",
    "KnownCells",
    "Masking",
    "Method",
    "Options",
    "Passage",
    "Plugin",
    "PromptEncoder",
    "PrpmiError",
    "Request",
    "Result",
    "Retriever",
    "apply",
    "check",
    "evaluate",
    "hookimpl",
]

# Each name is imported when it is first used, so that `prpmi-cli --help` waits for none.
_HOMES = {
    "api.audits": ("Check", "apply", "check", "evaluate"),
    "api.base": ("Result",),
    "api.imputers": ("DenoisingImputer", "Imputer"),
    "plugins.protocols": (
        *("Backbone", "Evidence", "Field", "KnownCells", "Masking", "Method", "Passage", "Plugin"),
        *("PromptEncoder", "Request", "Retriever", "hookimpl"),
    ),
    "tasks.scores": ("Evaluation",),
    "values.kinds": ("Kind",),
    "shared.errors": ("PrpmiError",),
    "shared.options": ("Options",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"prpmi.{module}"), name)
    raise AttributeError(f"module 'prpmi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
