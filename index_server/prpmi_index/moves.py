"""Tell what has become of indexed files that are no longer at their paths."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from prpmi.shared.errors import PrpmiError
from prpmi_index.records import StoredFile


def moved_files(
    paths: Collection[Path],
    root: Path,
    known: Mapping[str, StoredFile],
    digest_of: Callable[[Path], str],
) -> dict[str, str]:
    """The new path of each file whose folder has become `root`, by its old path.

    A folder has moved if most of the files that left it are at the same places under `root`.
    """
    gone = [p for p in map(Path, known) if not (p.is_relative_to(root) or os.path.lexists(p))]
    by_digest, votes, sizes = defaultdict(list), Counter[Path](), _counts(gone)
    for old in gone:
        by_digest[known[str(old)].digest].append(old)
    for path in paths if gone else ():
        place = path.relative_to(root)
        with suppress(PrpmiError):
            folders = (
                (old, Path(*old.parts[: -len(place.parts) or None]))
                for old in by_digest[digest_of(path)]
            )
            votes.update(folder for old, folder in folders if folder / place == old)
    moved, present = dict[str, str](), set(paths)
    for folder in (folder for folder, count in votes.items() if 2 * count > sizes[folder]):
        pairs = {old: root / old.relative_to(folder) for old in gone if old.is_relative_to(folder)}
        moved |= {str(old): str(new) for old, new in pairs.items() if new in present}
        if left := [old for old, new in pairs.items() if new not in present]:
            message = "%s has moved to %s without %s of its files, such as %s. %s"
            advice = "To remove them, give the old folder to `prpmi-index delete`."
            logging.getLogger(__name__).warning(message, folder, root, len(left), left[0], advice)
    return moved


def out_of_reach(lost: Collection[str], known: Iterable[str], listed: Iterable[Path]) -> set[str]:
    """The `lost` files that are broken links, or went with most of their folder.

    A failed mount looks so, whether it leaves nothing, an empty folder or a placeholder.
    """
    missing = set(map(Path, lost)).difference(listed)
    gone, sizes = _counts(missing), _counts(map(Path, known if missing else ()))
    return {str(p) for p in missing if os.path.lexists(p) or 2 * gone[p.parent] > sizes[p.parent]}


def _counts(paths: Iterable[Path]) -> Counter[Path]:
    """How many of `paths` are at or under each path."""
    return Counter(place for path in paths for place in (path, *path.parents))
