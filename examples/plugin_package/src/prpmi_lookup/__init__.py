"""A retriever that looks rows up in a JSON file."""

import json
from collections.abc import Iterable
from pathlib import Path

from prpmi import Field, KnownCells, Options, Plugin, PrpmiError, Request, Retriever, hookimpl
from prpmi.shared.errors import unknown_name


class LookupSettings(Options):
    """Settings of `lookup`."""

    file: Path
    """A JSON object that holds an object of facts for each key."""
    key: str
    """The column whose cells are the keys."""


class Lookup(Retriever):
    """Offers every fact about a row. The known cells teach which ones help."""

    def __init__(self, settings: LookupSettings) -> None:
        self.settings = settings
        try:
            self.facts = json.loads(settings.file.read_bytes())
        except (OSError, ValueError) as error:
            raise PrpmiError(f"Cannot read lookup.file: {error}") from error

    def fit(self, known: KnownCells) -> None:
        if self.settings.key not in known.text:
            raise unknown_name("column", self.settings.key, known.text)

    def retrieve(self, request: Request) -> Iterable[Field]:
        key = request.row.get(self.settings.key)
        for name, value in self.facts.get(key, {}).items():
            source = f"{self.settings.file.name}: {key}"
            yield Field(name, str(value), source, direct=name == request.column)


@hookimpl
def prpmi_retrievers() -> Iterable[Plugin[Retriever]]:
    yield Plugin("lookup", Lookup, LookupSettings, "Looks rows up in a JSON file.")
