"""Build the network, and read rows with it."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from prpmi.plugins.protocols import Backbone
from prpmi.propose.language.model import Design
from prpmi.propose.language.network import Batch, Network, PaperHead, PointerHead
from prpmi.propose.language.sequences import Sequencer, Tokens, cite_span
from prpmi.propose.language.task import LONGEST_SPAN, Task
from prpmi.propose.records import Candidates, Citation, Questions
from prpmi.shared.arrays import Floats
from prpmi.shared.devices import torch_device
from prpmi.shared.errors import PrpmiError
from prpmi.shared.progress import track

_BATCH_ON_CPU, _BATCH_ON_GPU = 24, 256
_OPTIONS = 12
_LEAST_CHANCE = 1e-4

Option = tuple[int, float]
"""A position among a head's logits, and its probability."""
Span = tuple[int, int]


class Reader:
    """A design's network with its tokenizer, on the device at hand."""

    def __init__(self, design: Design, revision: str | None = None) -> None:
        settings, registry = design.settings, design.runtime.registry
        load = registry.build("backbone", settings.loader, design.plugin_settings)
        encode = registry.build("prompt encoder", settings.prompt_encoder, design.plugin_settings)
        self.design = design
        self.backbone: Backbone = load(settings.backbone, revision)
        tokenizer, encoder = self.backbone.tokenizer, self.backbone.encoder
        tokenizer.backend_tokenizer.no_padding()
        tokenizer.backend_tokenizer.no_truncation()
        room = getattr(encoder.config, "max_position_embeddings", settings.max_tokens + 2) - 2
        self.sequencer = Sequencer(
            tokenizer, design.slots, settings.prompts, min(settings.max_tokens, room)
        )
        head = PaperHead if settings.head == "paper" else PointerHead
        heads = [head(encoder.config.hidden_size, task) for task in design.tasks]
        prompt_encoder = encode(encoder.get_input_embeddings().embedding_dim)
        self.network = Network(encoder, prompt_encoder, 2 * len(design.slots), heads)
        self.network.to(torch_device(design.runtime.device)).eval()

    def changed_weights(self) -> dict[str, Floats]:
        """Copies of the tensors that a backbone of the same revision could not supply."""
        frozen = {name for name, one in self.network.named_parameters() if not one.requires_grad}
        return {
            name: tensor.cpu().numpy().copy()
            for name, tensor in self.network.state_dict().items()
            if name not in frozen or self.backbone.revision is None
        }

    def load(self, weights: Mapping[str, Floats]) -> None:
        """Take on trained weights."""
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        try:
            self.network.load_state_dict(tensors, strict=False)
        except RuntimeError as error:
            name = self.design.settings.backbone
            raise PrpmiError(f"The backbone {name!r} has changed since the fit.") from error

    def propose(self, head: int, questions: Questions, bfloat16: bool = False) -> Candidates:
        """The likeliest classes and spans for each question, summed by value."""
        task = self.design.tasks[head]
        rows = task.rows(questions)
        sequences = {row: self.sequencer.build(task, row) for row in dict.fromkeys(rows)}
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
            return cite_span(*sequences[rows[cell]].locate(*span), questions.evidence[cell])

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
            batch = Batch.of([sequences[i] for i in chosen], network.device, bfloat16)
            logits = network(batch, head, bfloat16)
            chances, places = logits.softmax(dim=1).topk(min(_OPTIONS, logits.shape[1]))
            for index, *best in zip(chosen, places.tolist(), chances.tolist(), strict=True):
                options[index] = [
                    pair for pair in zip(*best, strict=True) if pair[1] > _LEAST_CHANCE
                ]
        return options


def _values(
    task: Task, sequence: Tokens, options: Sequence[Option]
) -> list[tuple[str, float, Span | None]]:
    """Each value among `options`, with its total chance and its likeliest span."""
    chances: dict[str, float] = {}
    spans: dict[str, Span] = {}
    for place, chance in options:
        if place < len(task.classes):
            value = task.classes[place]
        else:
            first, more = divmod(place - len(task.classes), LONGEST_SPAN)
            segment, start, end = sequence.locate(first, first + more)
            if not (value := task.vocabulary.spell(segment.text[start:end])):
                continue
            spans.setdefault(value, (first, first + more))
        chances[value] = chances.get(value, 0.0) + chance
    return [(value, chance, spans.get(value)) for value, chance in chances.items()]
