"""Read and write the values in cells. These names are for plugins too (docs/plugins.md)."""

from prpmi.values.dates import read_date, shown_order
from prpmi.values.markers import gap_markers
from prpmi.values.numbers import read_number
from prpmi.values.text import match_key

__all__ = ["gap_markers", "match_key", "read_date", "read_number", "shown_order"]
