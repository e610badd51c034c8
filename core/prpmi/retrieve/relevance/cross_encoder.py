"""The paper's scorer: a pretrained cross-encoder, tuned to score a passage for a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from prpmi.plugins.registry import Runtime
from prpmi.retrieve.relevance.overlap import Pair
from prpmi.settings import Settings
from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError
from prpmi.shared.models import load_pretrained, load_tokenizer, revision_of, torch_device
from prpmi.shared.progress import track

BATCH = 16
MAX_TOKENS = 192
TUNED_LAYERS = 2
LEARNING_RATE = 1e-4
MIN_STEPS = 20
"""Few labels are seen again until this many steps are done. Otherwise each is seen once."""
TEMPERATURE = 4.0
"""Ranking models give logits of ten or more, which would leave no scores between 1 and 5."""


@dataclass(frozen=True)
class CrossEncoder:
    """A model by name and revision, and the weights that tuning changed.

    One pass over the labels that changes only the top layers leaves it little chance to remember
    them, so it scores known rows and gaps alike.
    """

    name: str
    revision: str | None
    weights: dict[str, Floats]
    runtime: Runtime

    @classmethod
    def tuned(cls, pairs: Sequence[Pair], relevant: Floats, settings: Settings) -> "CrossEncoder":
        """Tune on labels between 0 and 1."""
        import torch

        name = settings.relevance.model
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)  # a model without a head gets a new one
            network = _Network(name, None, settings.device)
        tuned = network.unfreeze_top()
        steps = min(settings.relevance.steps, max(len(pairs) // BATCH, MIN_STEPS))
        order = np.resize(
            np.random.default_rng(settings.seed).permutation(len(pairs)), steps * BATCH
        )
        optimizer = torch.optim.AdamW(tuned.values(), lr=LEARNING_RATE)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
        for batch in track(np.split(order, steps), "Tuning the relevance scorer"):
            logits = network.logits([pairs[i] for i in batch])
            labels = torch.as_tensor(relevant[batch], dtype=logits.dtype, device=logits.device)
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(logits, labels).backward()
            optimizer.step()
            schedule.step()
        weights = {key: tensor.detach().cpu().numpy() for key, tensor in tuned.items()}
        return cls(name, network.revision, weights, Runtime(settings.device))

    def chances(self, pairs: Sequence[Pair]) -> Floats:
        """How relevant each passage is, from 0 to 1."""
        import torch

        order = np.argsort([len(pair.passage.text) for pair in pairs], kind="stable")
        chances = np.zeros(len(pairs))
        network = self._network
        with torch.inference_mode():
            for start in track(range(0, len(pairs), BATCH), "Scoring passages"):
                batch = order[start : start + BATCH]
                chances[batch] = network.logits([pairs[i] for i in batch]).sigmoid().cpu().numpy()
        return chances

    @cached_property
    def _network(self) -> "_Network":
        network = _Network(self.name, self.revision, self.runtime.device)
        network.restore(self.weights)
        return network


class _Network:
    """The tokenizer and the model, always without dropout."""

    def __init__(self, name: str, revision: str | None, device: str) -> None:
        import torch
        from transformers import AutoModelForSequenceClassification

        self._name = name
        self._tokenizer = load_tokenizer(name, revision)
        model = load_pretrained(
            AutoModelForSequenceClassification.from_pretrained,
            name,
            revision=revision,
            num_labels=1,
            ignore_mismatched_sizes=True,
            dtype=torch.float32,
        )
        self._model = model.to(torch_device(device)).eval().requires_grad_(False)
        self.revision = revision_of(name, revision)

    def unfreeze_top(self) -> dict[str, Any]:
        """Make the last layers and the head trainable, and return their weights by name."""
        named = list(self._model.named_parameters())
        layer = f".{max(self._model.config.num_hidden_layers - TUNED_LAYERS, 0)}."
        first = next((i for i, (name, _) in enumerate(named) if layer in name), 0)
        return {name: weight.requires_grad_() for name, weight in named[first:]}

    def restore(self, weights: dict[str, Floats]) -> None:
        """Put tuned weights in place."""
        import torch

        shapes = {name: tuple(weight.shape) for name, weight in self._model.named_parameters()}
        if any(shapes.get(name) != weight.shape for name, weight in weights.items()):
            raise PrpmiError(
                f"{self._name} is not the model that the scorer was tuned from. Fit again."
            )
        tensors = {name: torch.tensor(weight) for name, weight in weights.items()}
        self._model.load_state_dict(tensors, strict=False)

    def logits(self, pairs: Sequence[Pair]) -> Any:
        """A logit for each pair."""
        inputs = self._tokenizer(
            [f"{pair.column} of {', '.join(pair.row.values())}" for pair in pairs],
            [f"{pair.passage.title} {pair.passage.text}" for pair in pairs],
            padding=True,
            truncation=True,
            max_length=MAX_TOKENS,
            return_tensors="pt",
        )
        return self._model(**inputs.to(self._model.device)).logits[:, 0] / TEMPERATURE
