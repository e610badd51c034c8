"""What is asked of retrievers."""

from prpmi.shared.options import Options


class RetrievalSettings(Options):
    """What is asked of retrievers."""
