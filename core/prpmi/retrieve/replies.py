"""Keep an outside service's replies on disk, so that none is paid for twice."""

import inspect
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any

from prpmi.plugins.protocols import Retriever
from prpmi.plugins.records import Field, Passage, Request
from prpmi.retrieve.calls import Answer, blaming
from prpmi.settings import Settings
from prpmi.shared.cache import DiskCache
from prpmi.shared.keys import without_keys
from prpmi.shared.options import Options

FOLDER = "replies"


class Replies:
    """One retriever's cached answers."""

    def __init__(self, name: str, retriever: Retriever, settings: Settings) -> None:
        days = settings.retrieval.cache_days
        self._disk = DiskCache(FOLDER, days) if days else None
        self._query_only = retriever.query_only
        with blaming(name):
            own = retriever.cache_key()
        self._identity = [name, own or _identity(retriever, settings.plugin_settings.get(name))]

    def get(self, request: Request) -> Answer | None:
        """The stored answer, if there is a sound one."""
        stored = self._disk.get(self._key(request)) if self._disk else None
        with suppress(TypeError):
            return _answer(stored)
        return None

    def put(self, request: Request, answer: Answer) -> Answer:
        """Store an answer without any key that it echoes, and return it as stored."""
        text = json.dumps([asdict(item) for item in answer], ensure_ascii=False, default=float)
        stored = json.loads(without_keys(text.encode(errors="replace").decode()))
        if self._disk:
            self._disk.put(self._key(request), stored)
        return _answer(stored)

    def _key(self, request: Request) -> str:
        rest = None if self._query_only else [request.column, request.row]
        return json.dumps([self._identity, request.query, rest], sort_keys=True)


def _answer(stored: Any) -> Answer:
    return tuple((Passage if "text" in item else Field)(**item) for item in stored)


def _identity(retriever: Retriever, plugin_settings: object) -> str:
    """A retriever's code and configuration, leaving out counters and other working state."""
    kind = type(retriever)
    parameters = inspect.signature(kind.__init__).parameters
    configuration = {
        name: value
        for name, value in vars(retriever).items()
        if isinstance(value, str | PurePath | Options)
        or (name in parameters and isinstance(value, int | float | tuple))
    }
    code = b""
    with suppress(OSError, TypeError):  # a class that was typed into a console has no file
        code = Path(inspect.getfile(kind)).read_bytes()
    return repr((kind.__qualname__, code, retriever.address, plugin_settings, configuration))
