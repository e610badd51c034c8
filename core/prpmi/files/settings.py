"""How table files are read."""

from prpmi.shared.options import Options


class FileSettings(Options):
    """How table files are read."""
