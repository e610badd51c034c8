"""Settings of the denoisers."""

from prpmi.shared.options import Options


class DenoiserSettings(Options):
    """How the denoisers are trained."""
