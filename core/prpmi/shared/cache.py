"""Where cached data lives."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """A private folder for one kind of cached data, under `PRPMI_CACHE` or the user's cache."""
    folder = Path(os.environ.get("PRPMI_CACHE") or user_cache_path("prpmi")) / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
