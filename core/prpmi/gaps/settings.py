"""Which gaps are meant, and how rows are ordered in time."""

from prpmi.shared.options import Options


class GapSettings(Options):
    """Which gaps are meant, and how rows are ordered in time."""
