"""Fill the missing cells of a table, and see why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from prpmi.plugins.hooks import Plugin, hookimpl
from prpmi.plugins.protocols import Backbone, KnownCells, Masking, PromptEncoder, Retriever
from prpmi.plugins.records import Evidence, Field, Passage, Request
from prpmi.profile.kinds import Kind
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import Options

if TYPE_CHECKING:
    from prpmi.api.audits import Check, apply, check, evaluate
    from prpmi.api.denoising import DenoisingImputer
    from prpmi.api.imputer import Imputer
    from prpmi.api.result import Result
    from prpmi.audit.scores import Evaluation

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

# These need pandas and scikit-learn, which `prpmi-cli --help` should not wait for.
_LAZY = {
    **dict.fromkeys(["Check", "apply", "check", "evaluate"], "prpmi.api.audits"),
    "DenoisingImputer": "prpmi.api.denoising",
    "Evaluation": "prpmi.audit.scores",
    "Imputer": "prpmi.api.imputer",
    "Result": "prpmi.api.result",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'prpmi' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
