"""Tokens that allow less than the server's own: reading only, or only some collections."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from prpmi.shared.atomic import atomic_path, require_writable
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi_index.database import StorageError
from prpmi_index.records import Record, check_collection_name

TOKENS = "prpmi-index.tokens"


class Grant(Record):
    """What one token allows. The token itself is not kept."""

    name: str
    digest: str
    write: bool
    collections: tuple[str, ...]
    """With none, it reaches them all."""

    def reaches(self, collection: str) -> bool:
        return not self.collections or collection in self.collections


_GRANTS = TypeAdapter(tuple[Grant, ...])
_parsed = lru_cache(maxsize=1)(_GRANTS.validate_json)


@dataclass(frozen=True)
class Tokens:
    """The tokens of an index. They are read for every request, so a change counts at once."""

    folder: Path

    def grants(self) -> tuple[Grant, ...] | None:
        """None if no token was ever made."""
        try:
            return _parsed((self.folder / TOKENS).read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError):
            raise StorageError(f"The index's file {TOKENS} is unreadable or damaged.") from None

    def add(self, name: str, write: bool, collections: tuple[str, ...]) -> str:
        """Make a token, and return it."""
        for collection in collections:
            check_collection_name(collection)
        token = secrets.token_hex(32)
        with self._editing() as grants:
            if name in grants:
                raise PrpmiError(f"There is a token named {name!r}. Revoke it first.")
            digest = token_digest(token.encode())
            grants[name] = Grant(name=name, digest=digest, write=write, collections=collections)
        return token

    def revoke(self, name: str) -> None:
        with self._editing() as grants:
            if not grants.pop(name, None):
                raise unknown_name("token", name, grants)

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Grant]]:
        require_writable(self.folder / TOKENS)
        with FileLock(self.folder / f"{TOKENS}.lock"), atomic_path(self.folder / TOKENS) as draft:
            yield (grants := {grant.name: grant for grant in self.grants() or ()})
            draft.write_bytes(_GRANTS.dump_json(tuple(grants.values()), indent=2))


def token_digest(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()
