"""Save the search indexes, so that opening a collection need not rebuild them.

FAISS reads a damaged file without complaint, and a crafted one can run code. So a snapshot is used
only if its checksum matches, and the checksum is keyed with a secret of this user's: an index from
someone else is rebuilt from its database.
"""

import hmac
import logging
import secrets
from dataclasses import dataclass
from pathlib import Path

from prpmi.shared.atomic import atomic_path
from prpmi.shared.cache import cache_folder
from prpmi.shared.errors import PrpmiError
from prpmi_index.store import Store

SECRET_BYTES = 32

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshots:
    """One collection's snapshots: a file for each kind of search index."""

    folder: Path
    store: Store

    def load(self, kind: str) -> bytes | None:
        """The last snapshot, or None if there is none to trust."""
        expected = self.store.checksum(kind)
        if expected is None:
            return None
        try:
            data = self._path(kind).read_bytes()
        except OSError:
            data = b""
        if _checksum(data) == expected:
            return data
        log.warning(
            "%s is missing, damaged or another user's, so it is rebuilt from the database.",
            self._path(kind),
        )
        return None

    def save(self, kind: str, data: bytes) -> None:
        """Replace a snapshot. A failure, or a crash between the two steps, only costs a rebuild."""
        try:
            with atomic_path(self._path(kind)) as draft:
                draft.write_bytes(data)
            self.store.set_checksum(kind, _checksum(data))
        except PrpmiError as error:
            log.warning("%s Nothing is lost, but the next start is slower.", error)

    def remove(self, kind: str) -> None:
        self._path(kind).unlink(missing_ok=True)

    def _path(self, kind: str) -> Path:
        return self.folder / f"{self.store.name}.{kind}"


def _checksum(data: bytes) -> str:
    secret = cache_folder("index") / "snapshot-key"
    if not secret.exists() or secret.stat().st_size != SECRET_BYTES:
        with atomic_path(secret) as draft:
            draft.write_bytes(secrets.token_bytes(SECRET_BYTES))
    return hmac.digest(secret.read_bytes(), data, "sha256").hex()
