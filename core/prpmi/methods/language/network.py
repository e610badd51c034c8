"""The prompt-tuned network in torch, and the candidates that it predicts.

Filling uses single precision, since in bfloat16 or int8 a confidence would vary with the batch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from prpmi.methods.language.sequences import (
    LONGEST_SPAN,
    Architecture,
    SequenceBuilder,
    Task,
    Tokens,
    cite_span,
)
from prpmi.plugins.protocols import Backbone
from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError
from prpmi.shared.models import torch_device
from prpmi.shared.progress import track
from prpmi.types import Candidates, Citation, Samples

IMPOSSIBLE = -1e4
_LOGIT_SCALE = 16.0
_SPAN_WIDTH = 128
_BFLOAT16_STEP = 8
"""On a CPU, torch compiles and keeps code for each shape in bfloat16. Fewer shapes save a GB."""
_BATCH_ON_CPU, _BATCH_ON_GPU = 24, 256
_OPTIONS = 12
_MIN_PROBABILITY = 1e-4
Option = tuple[int, float]
"""A position among a head's logits, and its probability."""
Span = tuple[int, int]


@dataclass(frozen=True)
class PaddedBatch:
    """Padded sequences. Every tensor starts with the batch's size."""

    ids: Tensor
    present: Tensor
    spans: Tensor
    """(batch, tokens, LONGEST_SPAN): whether a token and so many more are whole words."""

    @classmethod
    def of(
        cls, sequences: Sequence[Tokens], device: torch.device, bfloat16: bool = False
    ) -> "PaddedBatch":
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
        return cls(*(torch.from_numpy(array).to(device) for array in (ids, present, spans)))


class PaperHead(nn.Module):
    """Two linear layers with ReLU, from [CLS] to the column's known values."""

    def __init__(self, width: int, task: Task) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, len(task.classes))
        )

    def forward(self, hidden: Tensor, batch: PaddedBatch) -> Tensor:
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

    def forward(self, hidden: Tensor, batch: PaddedBatch) -> Tensor:
        """Logits (batch, classes + tokens * LONGEST_SPAN), or of the classes alone."""
        classes = _LOGIT_SCALE * pooled(hidden, batch.present) @ self.vectors.T + self.biases
        if not self.copies:
            return classes
        starts, ends = self.edges(hidden).unbind(-1)
        ends = functional.pad(ends, (0, LONGEST_SPAN - 1)).unfold(1, LONGEST_SPAN, 1)
        spans = (starts[..., None] + ends + self.lengths).masked_fill(~batch.spans, IMPOSSIBLE)
        return torch.cat([classes, spans.flatten(1)], dim=1)


def pooled(hidden: Tensor, present: Tensor) -> Tensor:
    """Each sequence's mean token, at unit length."""
    return functional.normalize((hidden * present[..., None]).sum(dim=1), dim=-1)


class PromptedEncoder(nn.Module):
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
        return self.prompts.device

    def forward(self, batch: PaddedBatch, head: int, bfloat16: bool = False) -> Tensor:
        """One head's logits, always in single precision."""
        words = self.encoder.get_input_embeddings()(batch.ids.clamp(min=0))
        table = self.prompt_encoder(self.prompts)
        prompts = functional.embedding((-1 - batch.ids).clamp(min=0), table)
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


class TorchModel:
    """An architecture's network with its tokenizer, on the chosen device."""

    def __init__(self, architecture: Architecture, revision: str | None = None) -> None:
        settings, options = architecture.settings, architecture.plugin_settings
        registry = architecture.runtime.registry
        load = registry.build("backbone", settings.loader, options)
        encode = registry.build("prompt encoder", settings.prompt_encoder, options)
        self.architecture = architecture
        self.backbone: Backbone = load(settings.backbone, revision)
        tokenizer, encoder = self.backbone.tokenizer, self.backbone.encoder
        tokenizer.backend_tokenizer.no_padding()
        tokenizer.backend_tokenizer.no_truncation()
        room = getattr(encoder.config, "max_position_embeddings", settings.max_tokens + 2) - 2
        limit = min(settings.max_tokens, room)
        self.builder = SequenceBuilder(tokenizer, architecture.slots, settings.prompts, limit)
        head = PaperHead if settings.head == "paper" else PointerHead
        heads = [head(encoder.config.hidden_size, task) for task in architecture.tasks]
        prompt_encoder = encode(encoder.get_input_embeddings().embedding_dim)
        self.network = PromptedEncoder(encoder, prompt_encoder, 2 * len(architecture.slots), heads)
        self.network.to(torch_device(architecture.runtime.device)).eval()

    def changed_weights(self) -> dict[str, Floats]:
        """Copies of the tensors that a backbone of the same revision could not supply."""
        frozen = {name for name, one in self.network.named_parameters() if not one.requires_grad}
        return {
            name: tensor.cpu().numpy().copy()
            for name, tensor in self.network.state_dict().items()
            if name not in frozen or self.backbone.revision is None
        }

    def load_weights(self, weights: Mapping[str, Floats]) -> None:
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        try:
            self.network.load_state_dict(tensors, strict=False)
        except RuntimeError as error:
            name = self.architecture.settings.backbone
            raise PrpmiError(f"The backbone {name!r} has changed since the fit.") from error

    def predict(self, head: int, samples: Samples, bfloat16: bool = False) -> Candidates:
        """The likeliest classes and spans for each sample, summed by value."""
        task = self.architecture.tasks[head]
        rows = task.rows(samples)
        sequences = {row: self.builder.build(task, row) for row in dict.fromkeys(rows)}
        options = self._best_options(head, list(sequences.values()), bfloat16)
        found = {
            row: _values(task, sequence, best)
            for (row, sequence), best in zip(sequences.items(), options, strict=True)
        }
        entries = [(cell, *item) for cell, row in enumerate(rows) for item in found[row]]

        def cite(entry: int) -> Citation:
            cell, _, _, span = entries[entry]
            if span is None:
                return Citation()
            return cite_span(*sequences[rows[cell]].locate(*span), samples.evidence[cell])

        return Candidates(
            np.array([entry[0] for entry in entries], dtype=int),
            np.array([entry[1] for entry in entries], dtype=object),
            np.array([entry[2] for entry in entries]),
            cite,
        )

    @torch.inference_mode()
    def _best_options(
        self, head: int, sequences: Sequence[Tokens], bfloat16: bool
    ) -> list[list[Option]]:
        network = self.network.eval()
        size = _BATCH_ON_CPU if network.device.type == "cpu" else _BATCH_ON_GPU
        order = np.argsort([-len(sequence.ids) for sequence in sequences])
        options: list[list[Option]] = [[] for _ in sequences]
        for start in track(range(0, len(order), size), "Reading rows"):
            chosen = order[start : start + size]
            batch = PaddedBatch.of([sequences[i] for i in chosen], network.device, bfloat16)
            logits = network(batch, head, bfloat16)
            probs, places = logits.softmax(dim=1).topk(min(_OPTIONS, logits.shape[1]))
            for index, *best in zip(chosen, places.tolist(), probs.tolist(), strict=True):
                options[index] = [o for o in zip(*best, strict=True) if o[1] > _MIN_PROBABILITY]
        return options


def _values(
    task: Task, sequence: Tokens, options: Sequence[Option]
) -> list[tuple[str, float, Span | None]]:
    """Each value among `options`, with its total probability and its likeliest span."""
    probs: dict[str, float] = {}
    spans: dict[str, Span] = {}
    for place, prob in options:
        if place < len(task.classes):
            value = task.classes[place]
        else:
            first, more = divmod(place - len(task.classes), LONGEST_SPAN)
            segment, start, end = sequence.locate(first, first + more)
            if not (value := task.vocabulary.spell(segment.text[start:end])):
                continue
            spans.setdefault(value, (first, first + more))
        probs[value] = probs.get(value, 0.0) + prob
    return [(value, prob, spans.get(value)) for value, prob in probs.items()]
