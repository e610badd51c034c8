"""The one tree of settings behind the command line, `prpmi.toml` and Python."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from prpmi.shared.errors import PrpmiError, match_name, name_key
from prpmi.shared.options import Options
from prpmi.values.kinds import Kind

Format = Literal["csv", "excel", "jsonl", "parquet"]


class FileSettings(Options):
    """How table files are read. Whatever is left unset is worked out from the file."""

    format: Format | None = None
    """The file's format, where neither its name nor its first bytes tell."""
    encoding: str | None = None
    """The encoding of a text file, such as cp1252."""
    separator: str | None = None
    """The character between cells, or "tab"."""
    quoted: bool | None = None
    """False where quotation marks are plain characters."""
    header: int | None = Field(default=None, ge=0)
    """The row that holds the column names, from 1; 0 if there is none."""
    asides: bool = True
    """False where no line among the rows is a heading, a note, a sum or another table."""
    sheet: str | None = None
    """The name of the workbook's sheet to fill."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding") from None
        # These would swallow the byte-order mark, which tells the encoding and has to come back.
        return None if codecs.lookup(name).name in ("utf-8-sig", "utf-16", "utf-32") else name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator in ("tab", r"\t"):
            return "\t"
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError('give one character, or "tab"')
        return separator


class ColumnSettings(Options):
    """What to assume where a table's own cells cannot tell."""

    decimal_mark: Literal[".", ","] | None = None
    """The mark before the decimals, in a column where 1.234 or 1,234 could be read both ways."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February, in a column that does not show it."""
    not_missing: tuple[str, ...] = ()
    """Texts such as NA that are real values and mark no gap, each as TEXT or COLUMN=TEXT."""


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _split(value: Any) -> Any:
    """Names as the command line gives them: "a,b", or "" for none."""
    if not isinstance(value, str):
        return value
    return [name.strip() for name in value.split(",") if name.strip()]


def _spelt(value: Any) -> Any:
    """TOML's dates and booleans as a table would hold them."""
    return value if value is None else str(value)


Text = Annotated[str, BeforeValidator(_spelt)]
OneOrMore = Annotated[tuple[Text, ...], BeforeValidator(_listed)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split)]


class GapRule(Options):
    """Gaps that the user knows to be meant."""

    columns: OneOrMore = Field(min_length=1)
    """The columns whose gaps stay open."""
    where: str | None = None
    """The column that the condition is about. Without it, every gap stays open."""
    equals: OneOrMore = ()
    """The values of `where` that meet the condition. An empty text stands for a gap."""
    below: Text | None = None
    """A number or date that `where` is less than."""
    above: Text | None = None
    """A number or date that `where` is more than."""
    reason: str = ""
    """The words to show beside each such gap."""

    @model_validator(mode="after")
    def _has_one_condition(self) -> Self:
        bounded = self.below is not None or self.above is not None
        if bounded and self.equals:
            raise ValueError("a rule takes either equals, or below and above")
        if (self.where is not None) != (bounded or bool(self.equals)):
            raise ValueError("a condition needs both where and one of equals, below or above")
        return self


class GapSettings(Options):
    """Which gaps are meant, and how rows are ordered in time."""

    rules: tuple[GapRule, ...] = ()
    """Gaps to leave open, besides those that look meant."""
    series: bool = True
    """Whether to treat rows as series in time."""
    time: Names = ()
    """The column that orders rows in time, or its parts from year to hour. Found if not set."""
    entity: Names | None = None
    """The columns that tell one series from another, or none for one series. Found if not set."""
    past_only: bool = False
    """Take neighbours in a series from earlier times only."""


class Key(NamedTuple):
    """A pair of columns that a lookup compares."""

    ours: str
    theirs: str
    fuzzy: bool


_LOOKUP = re.compile(r"(?P<column>.+?)(?:=(?P<take>.+?))? from (?P<table>.+?) on (?P<on>.+)")


class LookupSettings(Options):
    """A column to take from another table. As text: COL[=TAKE] from TABLE on KEY, KEY."""

    column: str
    """The column to fill."""
    table: Any = Field(exclude=True, repr=False)
    """A file, FILE#SHEET, DATABASE#TABLE or a table in memory. A URL may hold a password."""
    on: Names = Field(min_length=1)
    """The keys, each as NAME or OURS=THEIRS, or to match fuzzily as NAME~ or OURS~THEIRS."""
    take: str | None = None
    """The column of that table, if it has another name."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if not (match := _LOOKUP.fullmatch(given.strip())):
            raise ValueError('write it as "COL from TABLE on KEY"')
        return {name: text and text.strip() for name, text in match.groupdict().items()}

    @property
    def keys(self) -> list[Key]:
        parts = (key.partition("~" if "~" in key else "=") for key in self.on)
        return [Key(a.strip(), b.strip() or a.strip(), sign == "~") for a, sign, b in parts]


class RetrievalSettings(Options):
    """What is asked of retrievers."""

    columns: tuple[str, ...] = ()
    """The columns that make up a query, personal or not. No others reach an outside service."""
    max_queries: NonNegativeInt = 2_000
    """The most queries that a run puts to each outside service, cached ones included."""
    concurrency: PositiveInt = 16
    """The most queries in flight at once, where the service allows as many."""
    cache_days: NonNegativeFloat = 30
    """How long an outside service's replies are reused. With 0, none is read or stored."""


LOWEST, HIGHEST = 1, 5
Relevance = Annotated[float, Field(ge=LOWEST, le=HIGHEST)]


def as_share(relevance: float) -> float:
    """A relevance on a scale from 0 to 1."""
    return (relevance - LOWEST) / (HIGHEST - LOWEST)


def as_relevance(share: float) -> float:
    """A share on the scale from 1 to 5."""
    return LOWEST + (HIGHEST - LOWEST) * share


class RelevanceSettings(Options):
    """How passages are scored, and which are kept."""

    scorer: Literal["cheap", "cross-encoder"] = "cheap"
    """`cheap` compares the words of row and passage; `cross-encoder` tunes a language model."""
    file: Path | None = None
    """Labels to learn from in place of the known cells, as JSON Lines."""
    keep: PositiveInt = 3
    """The most passages kept for a cell."""
    minimum: Relevance = 1.2
    """Passages that score lower are dropped."""
    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """The cross-encoder to tune, by name or folder."""
    steps: PositiveInt = 100
    """The most training steps of the cross-encoder, of 16 passages each."""


class ChatSettings(Options):
    """An OpenAI-compatible chat model. Its key, if it needs one, is in `PRPMI_CHAT_API_KEY`."""

    url: str = ""
    """The server's address, such as http://localhost:11434."""
    model: str = ""
    """The model's name on that server."""
    label_passages: bool = False
    """Whether it labels a sample of passages for the relevance scorer to learn from."""
    max_labels: PositiveInt = 200
    """The most passages that it is asked to label."""
    filter_fields: bool = False
    """Whether it chooses which joined columns to keep."""
    timeout: PositiveFloat = 120.0
    """Seconds to wait for an answer."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        used = self.label_passages or self.filter_fields
        if (used or self.url) and not (self.url.startswith(("http://", "https://")) and self.model):
            raise ValueError("give chat.url, starting with http:// or https://, and chat.model")
        return self


class ModelSettings(Options):
    """How the language model is built and trained."""

    backbone: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A Hugging Face encoder, by name or folder."""
    encoder: str = "intfloat/e5-small-v2"
    """A sentence-transformers model whose frozen embeddings help to find similar rows, or ""."""
    loader: str = "huggingface"
    """The backbone plugin that loads it."""
    prompts: bool = True
    """Whether a trainable prompt precedes each name, value and piece of evidence."""
    prompt_encoder: str = "mlp"
    """The plugin that maps prompts to embeddings."""
    masking: str = "random"
    """The plugin that hides cells in training and in `evaluate`."""
    head: Literal["pointer", "paper"] = "pointer"
    """`pointer` also copies spans; `paper` picks among the known values from [CLS]."""
    effort: PositiveFloat = 1.0
    """Multiplies the training budget that suits the hardware."""
    epochs: PositiveInt = 4
    """The most passes over the known cells."""
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 3e-4
    max_tokens: PositiveInt = 160
    """The longest input. Longer rows keep the mask and their most useful columns."""


class DenoiserSettings(Options):
    """How the denoisers are trained."""

    copies: PositiveInt | None = None
    """Masked copies of each row. By default the number suits the model and the table's size."""
    effort: PositiveFloat = 1.0
    """Scales how long the network and the trees train: more is slower, and often more accurate."""


Probability = Annotated[float, Field(ge=0, le=1)]


class Preset(NamedTuple):
    """A list of methods, and the settings that suit them."""

    methods: tuple[str, ...]
    settings: Mapping[str, Any]
    stacked: bool = True
    """Whether a stacker calibrates the methods' predictions, and exact rules apply."""
    pretrained: bool = True
    """Whether the run may import torch and download models."""


_TEXT = ("groups", "fields", "tagger", "spans", "programs", "kernel")
_STRUCTURED = ("trees", "linear", "series")
_RECIPE = {"head": "paper", "epochs": 50, "batch_size": 8, "learning_rate": 5e-5, "max_tokens": 512}
PRESETS = {
    "fast": Preset(
        (*_TEXT, *_STRUCTURED, "embeddings"), {"model": {"encoder": ""}}, pretrained=False
    ),
    "default": Preset((*_TEXT, "network", *_STRUCTURED, "reader", "embeddings", "bert"), {}),
    "paper": Preset(
        ("paper",),
        {
            "model": {"backbone": "google-bert/bert-base-uncased", **_RECIPE},
            "relevance": {"scorer": "cross-encoder", "keep": 1, "minimum": 2},
        },
        stacked=False,
    ),
}


class Settings(Options):
    """Everything that shapes a fit or a fill."""

    fill: tuple[str, ...] = ()
    """Fill only these columns. Empty means all."""
    add: tuple[str, ...] = ()
    """Columns to append and fill, each as NAME or NAME=DESCRIPTION."""
    leave: tuple[str, ...] = ()
    """Read these columns, but do not fill them."""
    ignore: tuple[str, ...] = ()
    """Neither read nor fill these columns."""
    fill_down: tuple[str, ...] = ()
    """In these columns, a gap takes the value above it."""
    lookup: tuple[LookupSettings, ...] = ()
    """Columns to take from other tables. A gap whose key is not found there stays open."""
    decisions: tuple[Path, ...] = ()
    """A reviewer's decisions files, the latest last. They settle gaps and teach a fit."""
    key: tuple[str, ...] = ()
    """Columns to carry into the cells file, to join back on."""
    fail_under: tuple[str, ...] = ()
    """The least score, from 0 to 1, of a column to fill, each as SCORE or COLUMN=SCORE."""
    kinds: dict[str, Kind] = Field(default_factory=dict)
    """Kinds that override the inferred ones, by column."""
    missing: tuple[str, ...] = ()
    """Texts that mark a gap, each as TEXT or COLUMN=TEXT."""
    every_gap: bool = False
    """Fill the gaps that look meant, and those where any value is a long shot."""
    min_confidence: Probability = 0.0
    """Leave a gap open below this confidence. Unset, a label needs 0.5."""
    tolerance: tuple[str, ...] = ()
    """How near a number or date counts as right, each as AMOUNT or COLUMN=AMOUNT."""
    precision: Probability | None = None
    """Fill only what held-back cells show can be filled this reliably."""
    preset: Literal["fast", "default", "paper"] = "default"
    methods: tuple[str, ...] = ()
    """The methods to fit, in place of the preset's. Each may build on those before it."""
    device: str = "auto"
    seed: NonNegativeInt = 0
    max_training_rows: PositiveInt = 50_000
    """Larger tables are sampled for fitting. Every row is still filled."""
    plugins: tuple[str, ...] = ()
    """The retrievers and further methods to use, by name or as the path of a Python file."""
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

    @field_validator("fail_under")
    @classmethod
    def _are_shares(cls, floors: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"(.+=)?(0?\.\d+|0|1(\.0*)?)", floor) for floor in floors):
            raise ValueError("give a score from 0 to 1, as 0.8 or COL=0.8")
        return floors

    @model_validator(mode="after")
    def _chat_has_a_job(self) -> Self:
        chat = self.chat
        if chat.url and not (chat.label_passages or chat.filter_fields or "llm" in self.plugins):
            raise ValueError(
                "chat.url needs a job: --plugin llm, chat.label_passages or chat.filter_fields"
            )
        return self

    @property
    def recipe(self) -> Preset:
        """What the preset's name stands for."""
        return PRESETS[self.preset]

    @property
    def added(self) -> dict[str, str]:
        """The description of each column to `add`, or ""."""
        parts = (text.partition("=") for text in self.add)
        return {name.strip(): description.strip() for name, _, description in parts}

    def overruled(self) -> Iterator[tuple[str, str]]:
        """The settings that others make pointless, each with the reason."""
        if not self.model.prompts:
            for key in ("model.prompt_encoder", self.model.prompt_encoder):
                yield key, "model.prompts is off"
        if self.relevance.scorer != "cross-encoder":
            for key in ("relevance.model", "relevance.steps"):
                yield key, "relevance.scorer is not cross-encoder"
        if self.relevance.file:
            yield "chat.label_passages", "the labels come from relevance.file"
        if self.relevance.file or not self.chat.label_passages:
            yield "chat.max_labels", "no passage is labelled (chat.label_passages)"


def storable(settings: Settings) -> Settings:
    """The settings that a model keeps: none that turns a source on, or that may hold a key."""
    own = (settings.model.masking, settings.model.prompt_encoder, settings.model.loader)
    kept = {name: values for name, values in settings.plugin_settings.items() if name in own}
    local: dict[str, Any] = {
        name: Settings.model_fields[name].default
        for name in (
            "plugins",
            "device",
            "file",
            "chat",
            "retrieval",
            "lookup",
            "decisions",
            "key",
            "fail_under",
        )
    }
    relevance = settings.relevance.model_copy(update={"file": None})
    return settings.model_copy(update={**local, "plugin_settings": kept, "relevance": relevance})


def with_names(settings: Settings, columns: Sequence[str]) -> Settings:
    """`settings` with each column's name as the table spells it. An unknown one is refused."""

    def named(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(match_name(name, columns) for name in names)

    if "" in settings.added:
        raise PrpmiError("A column to add needs a name: --add COL or --add COL=DESCRIPTION.")
    for name in settings.added:
        columns = columns if name_key(name) in map(name_key, columns) else [*columns, name]
    added = dict(zip(named(settings.added), settings.added.values(), strict=True))
    lists = {key: named(getattr(settings, key)) for key in ("fill", "fill_down", "leave", "ignore")}
    lists["fill"] = lists["fill"] and tuple(dict.fromkeys([*lists["fill"], *added]))
    lists["add"] = tuple(f"{name}={told}".removesuffix("=") for name, told in added.items())
    lookups = tuple(one.changed(column=named([one.column])[0]) for one in settings.lookup)
    named([*settings.key, *(key.ours for one in lookups for key in one.keys)])
    filled = {*lists["fill"], *lists["fill_down"], *added, *(one.column for one in lookups)}
    if both := filled & {*lists["leave"], *lists["ignore"]}:
        raise PrpmiError(f"The column {min(both)!r} cannot be both filled and left or ignored.")
    gaps, retrieval = settings.gaps, settings.retrieval
    rules = tuple(
        rule.changed(columns=named(rule.columns), where=rule.where and named([rule.where])[0])
        for rule in gaps.rules
    )
    entity = gaps.entity and named(gaps.entity)
    return settings.changed(
        **lists,
        lookup=lookups,
        kinds=dict(zip(named(settings.kinds), settings.kinds.values(), strict=True)),
        gaps=gaps.changed(rules=rules, time=named(gaps.time), entity=entity),
        retrieval=retrieval.changed(columns=named(retrieval.columns)),
    )
