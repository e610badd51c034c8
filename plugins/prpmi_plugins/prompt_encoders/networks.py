"""Networks from (prompts, width) to (prompts, width)."""

from torch import Tensor, nn


def mlp(width: int, hidden: int | None = None) -> nn.Module:
    """Three linear layers with ReLU between them."""
    hidden = hidden or width
    return nn.Sequential(
        nn.Linear(width, hidden),
        nn.ReLU(),
        nn.Linear(hidden, hidden),
        nn.ReLU(),
        nn.Linear(hidden, width),
    )


class Lstm(nn.Module):
    """A bidirectional LSTM over the prompts in order, then a projection."""

    def __init__(self, width: int, hidden: int | None = None) -> None:
        super().__init__()
        half = max((hidden or width) // 2, 1)
        self.lstm = nn.LSTM(width, half, bidirectional=True)
        self.project = nn.Sequential(nn.ReLU(), nn.Linear(2 * half, width))

    def forward(self, prompts: Tensor) -> Tensor:
        return self.project(self.lstm(prompts)[0])
