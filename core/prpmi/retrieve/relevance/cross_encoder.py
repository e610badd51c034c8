"""The paper's scorer: a pretrained cross-encoder, tuned to score a passage for a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from prpmi.plugins.registry import Runtime
from prpmi.retrieve.relevance.passages import Pair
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

    One epoch on the top layers alone can hardly overfit, so it scores known rows and gaps alike.
    """

    name: str
    revision: str | None
    weights: dict[str, Floats]
    runtime: Runtime

    @classmethod
    def tuned(cls, pairs: Sequence[Pair], relevant: Floats, settings: Settings) -> "CrossEncoder":
        """Tune the last layers and the head on labels between 0 and 1."""
        import torch

        name, rng = settings.relevance.model, np.random.default_rng(settings.seed)
        base = cls(name, None, {}, Runtime(settings.device))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)  # a model without a head gets a new one
            _, model = base._loaded
        named = list(model.named_parameters())
        layer = f".{max(model.config.num_hidden_layers - TUNED_LAYERS, 0)}."
        first = next((i for i, (key, _) in enumerate(named) if layer in key), 0)
        tuned = {key: weight.requires_grad_() for key, weight in named[first:]}
        steps = min(settings.relevance.steps, max(len(pairs) // BATCH, MIN_STEPS))
        order = np.resize(rng.permutation(len(pairs)), steps * BATCH)
        optimizer = torch.optim.AdamW(tuned.values(), lr=LEARNING_RATE)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
        for batch in track(np.split(order, steps), "Tuning the relevance scorer"):
            logits = base._logits([pairs[i] for i in batch])
            labels = torch.as_tensor(relevant[batch], dtype=logits.dtype, device=logits.device)
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(logits, labels).backward()
            optimizer.step()
            schedule.step()
        weights = {key: tensor.detach().cpu().numpy() for key, tensor in tuned.items()}
        return cls(name, revision_of(name), weights, base.runtime)

    def predict_proba(self, pairs: Sequence[Pair]) -> Floats:
        """How relevant each passage is, from 0 to 1."""
        order = np.argsort([len(pair.passage.text) for pair in pairs], kind="stable")
        probs = np.zeros(len(pairs))
        for start in track(range(0, len(pairs), BATCH), "Scoring passages"):
            batch = order[start : start + BATCH]
            probs[batch] = self._logits([pairs[i] for i in batch]).sigmoid().cpu().numpy()
        return probs

    def _logits(self, pairs: Sequence[Pair]) -> Any:
        tokenizer, model = self._loaded
        inputs = tokenizer(
            [f"{pair.column} of {', '.join(pair.row.values())}" for pair in pairs],
            [f"{pair.passage.title} {pair.passage.text}" for pair in pairs],
            padding=True,
            truncation=True,
            max_length=MAX_TOKENS,
            return_tensors="pt",
        )
        return model(**inputs.to(model.device)).logits[:, 0] / TEMPERATURE

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """The tokenizer, and the model with its tuned weights: frozen, and without dropout."""
        import torch
        from transformers import AutoModelForSequenceClassification

        tokenizer = load_tokenizer(self.name, self.revision)
        model = load_pretrained(
            AutoModelForSequenceClassification.from_pretrained,
            self.name,
            revision=self.revision,
            num_labels=1,
            ignore_mismatched_sizes=True,
            dtype=torch.float32,
        )
        shapes = {name: tuple(weight.shape) for name, weight in model.named_parameters()}
        if any(shapes.get(name) != weight.shape for name, weight in self.weights.items()):
            raise PrpmiError(f"{self.name} is not the model that was tuned. Fit again.")
        tensors = {name: torch.tensor(weight) for name, weight in self.weights.items()}
        model.load_state_dict(tensors, strict=False)
        return tokenizer, model.to(torch_device(self.runtime.device)).eval().requires_grad_(False)
