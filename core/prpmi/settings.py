"""The one tree of settings behind the command line, `prpmi.toml` and Python."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from prpmi.files.settings import FileSettings
from prpmi.gaps.settings import GapSettings
from prpmi.profile.kinds import Kind
from prpmi.profile.settings import ColumnSettings
from prpmi.propose.denoiser.settings import DenoiserSettings
from prpmi.propose.language.settings import ModelSettings
from prpmi.retrieve.relevance.settings import ChatSettings, RelevanceSettings
from prpmi.retrieve.settings import RetrievalSettings
from prpmi.shared.errors import PrpmiError, match_name
from prpmi.shared.options import Options

Probability = Annotated[float, Field(ge=0, le=1)]
Preset = Literal["fast", "default", "paper"]


class Settings(Options):
    """Everything that shapes a fit or a fill."""

    fill: tuple[str, ...] = ()
    """Fill only these columns. Empty means all."""
    leave: tuple[str, ...] = ()
    """Read these columns, but do not fill them."""
    ignore: tuple[str, ...] = ()
    """Neither read nor fill these columns."""
    kinds: dict[str, Kind] = Field(default_factory=dict)
    """Kinds that override the inferred ones, by column."""
    missing: tuple[str, ...] = ()
    """Texts that mark a gap, each as TEXT or COLUMN=TEXT."""
    every_gap: bool = False
    """Fill the gaps that look meant, and those where any value is a long shot."""
    min_confidence: Probability = 0.0
    """Leave a gap open below this confidence."""
    precision: Probability | None = None
    """Fill only what held-back cells show can be filled this reliably."""
    preset: Preset = "default"
    device: str = "auto"
    seed: NonNegativeInt = 0
    max_training_rows: PositiveInt = 50_000
    """Larger tables are sampled for fitting. Every row is still filled."""
    plugins: tuple[str, ...] = ()
    """The retrievers to use, by name or as the path of a Python file."""
    plugin_settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each plugin's own settings. Users write them as NAME.KEY."""
    file: FileSettings = FileSettings()
    columns: ColumnSettings = ColumnSettings()
    gaps: GapSettings = GapSettings()
    retrieval: RetrievalSettings = RetrievalSettings()
    relevance: RelevanceSettings = RelevanceSettings()
    chat: ChatSettings = ChatSettings()
    model: ModelSettings = ModelSettings()
    denoiser: DenoiserSettings = DenoiserSettings()


def storable(settings: Settings) -> Settings:
    """The settings that a model keeps: none that turns a source on, or that may hold a key."""
    own = (settings.model.masking, settings.model.prompt_encoder, settings.model.loader)
    kept = {name: values for name, values in settings.plugin_settings.items() if name in own}
    local: dict[str, Any] = {
        name: Settings.model_fields[name].default
        for name in ("plugins", "device", "file", "chat", "retrieval")
    }
    relevance = settings.relevance.model_copy(update={"file": None})
    return settings.model_copy(update={**local, "plugin_settings": kept, "relevance": relevance})


def with_names(settings: Settings, columns: Sequence[str]) -> Settings:
    """`settings` with each column's name as the table spells it. An unknown one is refused."""

    def named(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(match_name(name, columns) for name in names)

    lists = {key: named(getattr(settings, key)) for key in ("fill", "leave", "ignore")}
    if both := set(lists["fill"]) & {*lists["leave"], *lists["ignore"]}:
        raise PrpmiError(f"The column {min(both)!r} cannot be both filled and left or ignored.")
    gaps, retrieval = settings.gaps, settings.retrieval
    rules = tuple(
        rule.changed(columns=named(rule.columns), where=rule.where and named([rule.where])[0])
        for rule in gaps.rules
    )
    entity = gaps.entity and named(gaps.entity)
    return settings.changed(
        **lists,
        kinds=dict(zip(named(settings.kinds), settings.kinds.values(), strict=True)),
        gaps=gaps.changed(rules=rules, time=named(gaps.time), entity=entity),
        retrieval=retrieval.changed(columns=named(retrieval.columns)),
    )
