"""Fill the missing cells of a table, and see why."""

from importlib import import_module
from typing import TYPE_CHECKING

# Each name is imported when it is first used, so that `prpmi-cli --help` waits for none.
if TYPE_CHECKING:
    from prpmi.api.audits import Check as Check
    from prpmi.api.audits import apply as apply
    from prpmi.api.audits import check as check
    from prpmi.api.audits import evaluate as evaluate
    from prpmi.api.base import Result as Result
    from prpmi.api.imputers import DenoisingImputer as DenoisingImputer
    from prpmi.api.imputers import Imputer as Imputer
    from prpmi.plugins.protocols import Backbone as Backbone
    from prpmi.plugins.protocols import Evidence as Evidence
    from prpmi.plugins.protocols import Field as Field
    from prpmi.plugins.protocols import KnownCells as KnownCells
    from prpmi.plugins.protocols import Masking as Masking
    from prpmi.plugins.protocols import Method as Method
    from prpmi.plugins.protocols import Passage as Passage
    from prpmi.plugins.protocols import Plugin as Plugin
    from prpmi.plugins.protocols import PromptEncoder as PromptEncoder
    from prpmi.plugins.protocols import Request as Request
    from prpmi.plugins.protocols import Retriever as Retriever
    from prpmi.plugins.protocols import hookimpl as hookimpl
    from prpmi.shared.errors import PrpmiError as PrpmiError
    from prpmi.shared.options import Options as Options
    from prpmi.tasks.scores import Evaluation as Evaluation
    from prpmi.values.kinds import Kind as Kind
else:
    _MODULES = {
        "api.audits": ("Check", "apply", "check", "evaluate"),
        "api.base": ("Result",),
        "api.imputers": ("DenoisingImputer", "Imputer"),
        "plugins.protocols": (
            *("Backbone", "Evidence", "Field", "KnownCells", "Masking", "Method", "Passage"),
            *("Plugin", "PromptEncoder", "Request", "Retriever", "hookimpl"),
        ),
        "shared.errors": ("PrpmiError",),
        "shared.options": ("Options",),
        "tasks.scores": ("Evaluation",),
        "values.kinds": ("Kind",),
    }
    __all__ = sorted(name for names in _MODULES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"prpmi.{module}"), name)
        raise AttributeError(f"module 'prpmi' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
