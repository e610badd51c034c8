"""Settings of the denoisers."""

from pydantic import PositiveFloat, PositiveInt

from prpmi.shared.options import Options


class DenoiserSettings(Options):
    """How the denoisers are trained."""

    copies: PositiveInt | None = None
    """Masked copies of each row. By default the number suits the model and the table's size."""
    effort: PositiveFloat = 1.0
    """Scales how long the network and the trees train: more is slower, and often more accurate."""
