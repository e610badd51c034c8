"""Tune the backbone, prompts and heads of all columns in one run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from prpmi.methods.language.network import IMPOSSIBLE, Batch, PointerHead, Reader, pooled
from prpmi.methods.language.sequences import Tokens
from prpmi.methods.language.task import LONGEST_SPAN, Task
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
class Course:
    """One head's training cells."""

    rows: Sequence[tuple[str, ...]]
    classes: Ints
    """Each cell's class, or -1 if its value is too rare to be one."""
    answers: Sequence[str]
    known: Bools
    """(cells, columns): the other cells that the masking strategy may hide."""

    @classmethod
    def of(cls, data: TrainingData, task: Task, cells: Ints) -> "Course":
        """The course of some of a column's examples. Only columns to be filled get hidden."""
        examples = data.examples[task.column]
        samples, answers = examples.samples.take(cells), examples.answers[cells].tolist()
        labels = {value: label for label, value in enumerate(task.classes)}
        classes = np.array([labels.get(answer, -1) for answer in answers])
        known = [samples.rows.known(name) & (name in data.examples) for name in data.columns]
        return cls(task.rows(samples), classes, answers, np.column_stack(known))


class Trainer:
    """Trains a reader's network."""

    def __init__(self, reader: Reader, courses: Sequence[Course], seed: int) -> None:
        self._reader, self._courses = reader, courses
        self._network, self._settings = reader.network, reader.design.settings
        self._rng = np.random.default_rng(seed)
        self.bfloat16 = False

    def follow_paper(self) -> None:
        """Tune everything at one constant rate for a fixed number of epochs."""
        rate = self._settings.learning_rate
        optimizer = torch.optim.AdamW(self._network.parameters(), rate, fused=True)
        self._network.train()
        for _ in track(range(self._settings.epochs), "Training the language model"):
            for head, cells in self._batches(by_length=False):
                self._step(optimizer, head, cells, [()] * len(cells))

    def train(
        self, epochs: float, masking: Masking, columns: Sequence[str], score: Callable[[], float]
    ) -> None:
        """Train for `epochs`, or until the out-of-fold cells' `score` stops rising."""
        self.bfloat16 = has_fast_bfloat16(str(self._network.device))
        self._warm_start()
        self._network.encoder.get_input_embeddings().requires_grad_(False)
        per_epoch = sum(-(-len(c.rows) // self._settings.batch_size) for c in self._courses)
        steps = max(1, int(per_epoch * epochs))
        optimizer, schedule = self._optimizer(steps)
        batches = islice(self._masked_batches(masking, columns), steps)
        scores: list[float] = []
        for step, batch in zip(
            track(range(steps), "Training the language model"), batches, strict=True
        ):
            self._step(optimizer, *batch)
            schedule.step()
            if (step + 1) % per_epoch == 0 and steps - step > per_epoch and epochs > _PATIENCE + 1:
                scores.append(score())
                if len(scores) - 1 - np.argmax(scores) >= _PATIENCE:
                    break

    def _optimizer(
        self, steps: int
    ) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LambdaLR]:
        named = [(n, w) for n, w in self._network.named_parameters() if w.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [w for name, w in named if not name.startswith("heads.")]},
            {"params": list(self._network.heads.parameters()), "lr": _HEAD_RATE},
        ]
        optimizer = torch.optim.AdamW(groups, self._settings.learning_rate, fused=True)

        def share(step: int) -> float:
            return min((step + 1) / (_WARM_UP * steps + 1), 1 - step / steps)

        return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, share)

    @torch.no_grad()
    def _warm_start(self) -> None:
        """Start each class's vector from the backbone's reading of its text."""
        backbone = self._reader.backbone
        for head, task in zip(self._network.heads, self._reader.design.tasks, strict=True):
            if not isinstance(head, PointerHead):
                continue
            vectors = []
            for start in range(0, len(task.classes), _WARM_START_BATCH):
                texts = task.classes[start : start + _WARM_START_BATCH].tolist()
                tokens = backbone.tokenizer.backend_tokenizer.encode_batch(texts)
                sequences = [Tokens(one.ids[:_WARM_START_TOKENS], 0, []) for one in tokens]
                batch = Batch.of(sequences, self._network.device)
                output = backbone.encoder(input_ids=batch.ids, attention_mask=batch.present)
                vectors.append(pooled(output.last_hidden_state, batch.present))
            head.vectors.copy_(
                functional.normalize(torch.cat(vectors) - torch.cat(vectors).mean(0))
            )

    @cached_property
    def _lengths(self) -> list[Ints]:
        build = self._reader.sequencer.build
        return [
            np.array([len(build(task, row).ids) for row in course.rows])
            for task, course in zip(self._reader.design.tasks, self._courses, strict=True)
        ]

    def _batches(self, by_length: bool) -> list[tuple[int, Ints]]:
        """One epoch: every head's cells in batches, shuffled together."""
        size, batches = self._settings.batch_size, []
        for head, course in enumerate(self._courses):
            order = self._rng.permutation(len(course.rows))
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
            for course in self._courses:
                rows, masks = masking(course.known, columns, 1, self._rng)
                order = self._rng.permutation(len(rows))
                hidden.append(np.zeros_like(course.known))
                hidden[-1][rows[order]] = masks[order]
            for head, cells in self._batches(by_length=True):
                yield head, cells, [names[hidden[head][cell]].tolist() for cell in cells]

    def _step(
        self,
        optimizer: torch.optim.Optimizer,
        head: int,
        cells: Ints,
        hidden: Sequence[Sequence[str]],
    ) -> None:
        task, course = self._reader.design.tasks[head], self._courses[head]
        build = self._reader.sequencer.build
        sequences = [build(task, course.rows[c], h) for c, h in zip(cells, hidden, strict=True)]
        batch = Batch.of(sequences, self._network.device, self.bfloat16)
        logits = self._network(batch, head, self.bfloat16)
        right, barred = (
            torch.from_numpy(marks).to(logits.device)
            for marks in self._marks(head, cells, sequences, logits.shape[1])
        )
        chances = logits.masked_fill(barred, IMPOSSIBLE).log_softmax(dim=1)
        losses = -chances.masked_fill(~right, IMPOSSIBLE).logsumexp(dim=1)
        optimizer.zero_grad()
        (losses * right.any(dim=1)).mean().backward()
        optimizer.step()

    def _marks(
        self, head: int, cells: Ints, sequences: Sequence[Tokens], options: int
    ) -> tuple[Bools, Bools]:
        """Each cell's right options, and those that it may not use."""
        task, course = self._reader.design.tasks[head], self._courses[head]
        right, barred = np.zeros((2, len(cells), options), dtype=bool)
        for row, (cell, sequence) in enumerate(zip(cells, sequences, strict=True)):
            key = "".join(words(course.answers[cell]))
            for segment in sequence.segments if task.copies else ():
                for first, last in segment.spans_of(key):
                    right[row, len(task.classes) + first * LONGEST_SPAN + last - first] = True
            if (label := course.classes[cell]) >= 0:
                # A value seen once must be copied, as a value never seen will have to be.
                must_copy = task.counts[label] == 1 and right[row].any()
                (barred if must_copy else right)[row, label] = True
        return right, barred
