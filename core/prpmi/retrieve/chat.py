"""Ask a chat model."""

from collections.abc import Mapping

from prpmi.propose.records import Examples
from prpmi.settings import Settings


def disclose_chat(settings: Settings) -> list[str]:
    """Lines that say what the chat model will be sent."""
    return []


def useful_fields(
    examples: Mapping[str, Examples], settings: Settings
) -> dict[str, tuple[str, ...]] | None:
    """The names of the fields to keep for each column, or None if the filter is off."""
    return None
