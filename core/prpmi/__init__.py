"""Fill the missing cells of a table, and see why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prpmi.api.audits import Check, apply, check, evaluate
    from prpmi.api.denoising import DenoisingImputer
    from prpmi.api.imputer import Imputer
    from prpmi.api.result import Result
    from prpmi.audit.scores import Evaluation
    from prpmi.plugins.hooks import Plugin, hookimpl
    from prpmi.plugins.protocols import Backbone, KnownCells, Masking, PromptEncoder, Retriever
    from prpmi.plugins.records import Evidence, Field, Passage, Request
    from prpmi.profile.kinds import Kind
    from prpmi.shared.errors import PrpmiError
    from prpmi.shared.options import Options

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
    "api.denoising": ("DenoisingImputer",),
    "api.imputer": ("Imputer",),
    "api.result": ("Result",),
    "audit.scores": ("Evaluation",),
    "plugins.hooks": ("Plugin", "hookimpl"),
    "plugins.protocols": ("Backbone", "KnownCells", "Masking", "PromptEncoder", "Retriever"),
    "plugins.records": ("Evidence", "Field", "Passage", "Request"),
    "profile.kinds": ("Kind",),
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
