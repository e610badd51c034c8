"""Tune the backbone, prompts and heads of all columns in one run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR

from prpmi.methods.language.network import IMPOSSIBLE, PaddedBatch, PointerHead, TorchModel, pooled
from prpmi.methods.language.sequences import LONGEST_SPAN, Task, Tokens
from prpmi.plugins.protocols import Masking
from prpmi.shared.arrays import Bools, Ints
from prpmi.shared.models import has_fast_bfloat16
from prpmi.shared.progress import track
from prpmi.types import TrainingData
from prpmi.values.text import words

_HEAD_RATE = 3e-3
_WARM_UP = 0.08
_BUCKET = 16
"""Batches are cut from this many batches' rows sorted by length, to save padding."""
_PATIENCE = 1
_WARM_START_BATCH, _WARM_START_TOKENS = 256, 24


@dataclass(frozen=True)
class TaskData:
    """One head's training cells."""

    rows: Sequence[tuple[str, ...]]
    classes: Ints
    """Each cell's class, or -1 if its value is too rare to be one."""
    answers: Sequence[str]
    known: Bools
    """(cells, columns): the other cells that the masking strategy may hide."""

    @classmethod
    def of(cls, data: TrainingData, task: Task, cells: Ints) -> "TaskData":
        """From some of a column's examples. Only columns to be filled get masked."""
        examples = data.examples[task.column]
        samples, answers = examples.samples.take(cells), examples.answers[cells].tolist()
        labels = {value: label for label, value in enumerate(task.classes)}
        classes = np.array([labels.get(answer, -1) for answer in answers])
        known = [samples.rows.known(name) & (name in data.examples) for name in data.columns]
        return cls(task.rows(samples), classes, answers, np.column_stack(known))


class FineTuner:
    """Fine-tunes a network on one dataset for each head."""

    def __init__(self, model: TorchModel, datasets: Sequence[TaskData], seed: int) -> None:
        self._tasks = model.architecture.tasks
        self._model, self._datasets = model, datasets
        self._network, self._settings = model.network, model.architecture.settings
        self._rng = np.random.default_rng(seed)
        self.bfloat16 = False

    def follow_paper(self) -> None:
        """Tune everything at one constant rate for a fixed number of epochs."""
        rate = self._settings.learning_rate
        optimizer = AdamW(self._network.parameters(), rate, fused=True)
        self._network.train()
        for _ in track(range(self._settings.epochs), "Training the language model"):
            for head, cells in self._batches(by_length=False):
                self._step(optimizer, head, cells, [()] * len(cells))

    def train(
        self, epochs: float, masking: Masking, columns: Sequence[str], score: Callable[[], float]
    ) -> None:
        """Train for `epochs`, or until the validation `score` stops rising.

        Word embeddings stay frozen, so a saved model need not hold them.
        """
        self.bfloat16 = has_fast_bfloat16(str(self._network.device))
        self._warm_start()
        self._network.encoder.get_input_embeddings().requires_grad_(False)
        per_epoch = sum(-(-len(c.rows) // self._settings.batch_size) for c in self._datasets)
        steps = max(1, int(per_epoch * epochs))
        optimizer, schedule = self._optimizer(steps)
        batches = self._masked_batches(masking, columns)
        scores: list[float] = []
        for step in track(range(steps), "Training the language model"):
            self._step(optimizer, *next(batches))
            schedule.step()
            if (step + 1) % per_epoch == 0 and steps - step > per_epoch and epochs > _PATIENCE + 1:
                scores.append(score())
                if len(scores) - 1 - np.argmax(scores) >= _PATIENCE:
                    break

    def _optimizer(self, steps: int) -> tuple[Optimizer, LambdaLR]:
        named = [(n, w) for n, w in self._network.named_parameters() if w.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [w for name, w in named if not name.startswith("heads.")]},
            {"params": list(self._network.heads.parameters()), "lr": _HEAD_RATE},
        ]
        optimizer = AdamW(groups, self._settings.learning_rate, fused=True)

        def rate_factor(step: int) -> float:
            return min((step + 1) / (_WARM_UP * steps + 1), 1 - step / steps)

        return optimizer, LambdaLR(optimizer, rate_factor)

    @torch.no_grad()
    def _warm_start(self) -> None:
        """Start each class's vector from the backbone's embedding of its text."""
        backbone = self._model.backbone
        for head, task in zip(self._network.heads, self._tasks, strict=True):
            if not isinstance(head, PointerHead):
                continue
            vectors = []
            for start in range(0, len(task.classes), _WARM_START_BATCH):
                texts = task.classes[start : start + _WARM_START_BATCH].tolist()
                tokens = backbone.tokenizer.backend_tokenizer.encode_batch(texts)
                sequences = [Tokens(one.ids[:_WARM_START_TOKENS], []) for one in tokens]
                batch = PaddedBatch.of(sequences, self._network.device)
                output = backbone.encoder(input_ids=batch.ids, attention_mask=batch.present)
                vectors.append(pooled(output.last_hidden_state, batch.present))
            joined = torch.cat(vectors)
            head.vectors.copy_(functional.normalize(joined - joined.mean(0)))

    @cached_property
    def _lengths(self) -> list[Ints]:
        build = self._model.builder.build
        return [
            np.array([len(build(task, row).ids) for row in dataset.rows])
            for task, dataset in zip(self._tasks, self._datasets, strict=True)
        ]

    def _batches(self, by_length: bool) -> list[tuple[int, Ints]]:
        """One epoch: every head's cells in batches, shuffled together."""
        size, batches = self._settings.batch_size, []
        for head, dataset in enumerate(self._datasets):
            order = self._rng.permutation(len(dataset.rows))
            if by_length:
                buckets = np.arange(len(order)) // (size * _BUCKET)
                order = order[np.lexsort((self._lengths[head][order], buckets))]
            batches += [(head, order[start : start + size]) for start in range(0, len(order), size)]
        return [batches[index] for index in self._rng.permutation(len(batches))]

    def _masked_batches(
        self, masking: Masking, columns: Sequence[str]
    ) -> Iterator[tuple[int, Ints, list[list[str]]]]:
        """Batches without end, each cell with the other columns that are hidden this time."""
        names = np.array(columns, dtype=object)
        while True:
            hidden = []
            for dataset in self._datasets:
                rows, masks = masking(dataset.known, columns, 1, self._rng)
                order = self._rng.permutation(len(rows))
                hidden.append(np.zeros_like(dataset.known))
                hidden[-1][rows[order]] = masks[order]
            for head, cells in self._batches(by_length=True):
                yield head, cells, [names[hidden[head][cell]].tolist() for cell in cells]

    def _step(
        self, optimizer: Optimizer, head: int, cells: Ints, hidden: Sequence[Sequence[str]]
    ) -> None:
        task, dataset = self._tasks[head], self._datasets[head]
        build = self._model.builder.build
        sequences = [build(task, dataset.rows[c], h) for c, h in zip(cells, hidden, strict=True)]
        batch = PaddedBatch.of(sequences, self._network.device, self.bfloat16)
        logits = self._network(batch, head, self.bfloat16)
        right, forbidden = (
            torch.from_numpy(marks).to(logits.device)
            for marks in self._targets(head, cells, sequences, logits.shape[1])
        )
        probs = logits.masked_fill(forbidden, IMPOSSIBLE).log_softmax(dim=1)
        losses = -probs.masked_fill(~right, IMPOSSIBLE).logsumexp(dim=1)
        optimizer.zero_grad()
        (losses * right.any(dim=1)).mean().backward()
        optimizer.step()

    def _targets(
        self, head: int, cells: Ints, sequences: Sequence[Tokens], options: int
    ) -> tuple[Bools, Bools]:
        """Each cell's right options, and those that it may not use."""
        task, dataset = self._tasks[head], self._datasets[head]
        right, forbidden = np.zeros((2, len(cells), options), dtype=bool)
        for row, (cell, sequence) in enumerate(zip(cells, sequences, strict=True)):
            key = "".join(words(dataset.answers[cell]))
            for segment in sequence.segments if task.copies else ():
                for first, last in segment.spans_of(key):
                    right[row, len(task.classes) + first * LONGEST_SPAN + last - first] = True
            if (label := dataset.classes[cell]) >= 0:
                # A value seen once must be copied, as a value never seen will have to be.
                must_copy = task.counts[label] == 1 and right[row].any()
                (forbidden if must_copy else right)[row, label] = True
        return right, forbidden
