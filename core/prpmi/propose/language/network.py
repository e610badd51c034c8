"""The prompt-tuned encoder, and a head for each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from prpmi.propose.language.sequences import Tokens
from prpmi.propose.language.task import LONGEST_SPAN, Task

IMPOSSIBLE = -1e4
_SHARPNESS = 16.0
_SPAN_WIDTH = 128
_BFLOAT16_STEP = 8
"""On a CPU, torch compiles and keeps code for each shape in bfloat16. Fewer shapes save a GB."""


@dataclass(frozen=True)
class Batch:
    """Padded sequences. Every tensor starts with the batch's size."""

    ids: Tensor
    present: Tensor
    masks: Tensor
    spans: Tensor
    """(batch, tokens, LONGEST_SPAN): whether a token and so many more are whole words."""

    @classmethod
    def of(
        cls, sequences: Sequence[Tokens], device: torch.device, bfloat16: bool = False
    ) -> "Batch":
        """Pad sequences to the longest."""
        longest = max(len(sequence.ids) for sequence in sequences)
        shape = (len(sequences), longest + -longest % (_BFLOAT16_STEP if bfloat16 else 1))
        ids, present = np.zeros(shape, dtype=np.int64), np.zeros(shape, dtype=bool)
        # The segment in which a token starts or ends a word. Others never compare equal.
        starts, ends = np.full(shape, -1), np.full((shape[0], shape[1] + LONGEST_SPAN - 1), -2)
        for row, sequence in enumerate(sequences):
            ids[row, : len(sequence.ids)], present[row, : len(sequence.ids)] = sequence.ids, True
            for number, segment in enumerate(sequence.segments):
                starts[row, [segment.offset + word.first for word in segment.words]] = number
                ends[row, [segment.offset + word.last for word in segment.words]] = number
        spans = starts[..., None] == np.lib.stride_tricks.sliding_window_view(ends, LONGEST_SPAN, 1)
        masks = np.array([sequence.mask for sequence in sequences])
        return cls(*(torch.from_numpy(array).to(device) for array in (ids, present, masks, spans)))


class PaperHead(nn.Module):
    """Two linear layers with ReLU, from [CLS] to the column's known values."""

    def __init__(self, width: int, task: Task) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, len(task.classes))
        )

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        """Logits (batch, classes)."""
        return self.layers(hidden[:, 0])


class PointerHead(nn.Module):
    """Scores the column's known values and the input's spans, for one softmax over both."""

    def __init__(self, width: int, task: Task) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.zeros(len(task.classes), width))
        self.biases = nn.Parameter(torch.log1p(torch.tensor(task.counts, dtype=torch.float32)) / 2)
        self.copies = task.copies
        self.edges = nn.Sequential(
            nn.Linear(width, _SPAN_WIDTH), nn.GELU(), nn.Linear(_SPAN_WIDTH, 2)
        )
        self.lengths = nn.Parameter(-torch.arange(LONGEST_SPAN) / 2)

    def forward(self, hidden: Tensor, batch: Batch) -> Tensor:
        """Logits (batch, classes + tokens * LONGEST_SPAN), or of the classes alone."""
        classes = _SHARPNESS * pooled(hidden, batch.present) @ self.vectors.T + self.biases
        if not self.copies:
            return classes
        starts, ends = self.edges(hidden).unbind(-1)
        ends = functional.pad(ends, (0, LONGEST_SPAN - 1)).unfold(1, LONGEST_SPAN, 1)
        spans = (starts[..., None] + ends + self.lengths).masked_fill(~batch.spans, IMPOSSIBLE)
        return torch.cat([classes, spans.flatten(1)], dim=1)


def pooled(hidden: Tensor, present: Tensor) -> Tensor:
    """The direction of each sequence's mean token."""
    return functional.normalize((hidden * present[..., None]).sum(dim=1), dim=-1)


class Network(nn.Module):
    """A backbone that reads trainable prompts among its tokens."""

    def __init__(
        self, encoder: Any, prompt_encoder: nn.Module, prompts: int, heads: Sequence[nn.Module]
    ) -> None:
        super().__init__()
        self.encoder, self.prompt_encoder = encoder, prompt_encoder
        self.prompts = nn.Parameter(_position_embeddings(encoder, prompts))
        self.heads = nn.ModuleList(heads)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.prompts.device

    def forward(self, batch: Batch, head: int, bfloat16: bool = False) -> Tensor:
        """One head's logits, always in single precision."""
        words = self.encoder.get_input_embeddings()(batch.ids.clamp(min=0))
        prompts = functional.embedding(
            (-1 - batch.ids).clamp(min=0), self.prompt_encoder(self.prompts)
        )
        embeddings = torch.where(batch.ids[..., None] < 0, prompts, words)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=bfloat16):
            output = self.encoder(inputs_embeds=embeddings, attention_mask=batch.present)
        return self.heads[head](output.last_hidden_state.float(), batch)


def _position_embeddings(encoder: Any, count: int) -> Tensor:
    """The backbone's first position embeddings, or noise if it has rotary ones."""
    table = getattr(getattr(encoder, "embeddings", None), "position_embeddings", None)
    if not isinstance(table, nn.Embedding):
        return 0.02 * torch.randn(count, encoder.get_input_embeddings().embedding_dim)
    return table.weight[torch.arange(1, count + 1) % len(table.weight)].detach().clone()
