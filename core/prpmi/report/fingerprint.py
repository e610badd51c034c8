"""Recognise a table by its cells, so that decisions reach only the table they were made for."""

import hashlib
from collections.abc import Iterable

from prpmi.profile.schema import Cells


class Fingerprint:
    """A digest of some columns' cell text, however the rows are cut into chunks."""

    def __init__(self, columns: Iterable[str]) -> None:
        self.rows = 0
        self._columns = {name: hashlib.sha256() for name in columns}

    def add(self, cells: Cells) -> None:
        """Take in the next rows."""
        for name, digest in self._columns.items():
            digest.update("\0".join([*cells[name], ""]).encode(errors="surrogatepass"))
        self.rows += len(next(iter(cells.values()), ()))

    def digest(self) -> str:
        """The digest of the rows so far."""
        return hashlib.sha256(b"".join(d.digest() for d in self._columns.values())).hexdigest()
