"""Attention over many sequences packed into one, which share the keys and values of their starts.

Nothing is padded or copied for a shared start, and no sequence's result depends on the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

Cache = dict[int, tuple[torch.Tensor, torch.Tensor]]
"""The keys and values of some tokens by layer, each as (heads, tokens, width)."""


@dataclass(frozen=True)
class Segment:
    """Tokens to run, and all that comes before them."""

    tokens: Sequence[int]
    position: int = 0
    shared: tuple[Cache, ...] = ()
    own: Cache = field(default_factory=dict)
    """It follows `shared`, and running the segment extends it."""

    def branch(self, tokens: Sequence[int], share: bool) -> "Segment":
        """A continuation of this segment. `share` suits a long one, which is then not copied."""
        position = self.position + len(self.tokens)
        if share:
            return Segment(tokens, position, (*self.shared, self.own))
        return Segment(tokens, position, self.shared, dict(self.own))


def packed_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    segments: Sequence[Segment],
    scaling: float,
    softcap: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """An attention function for transformers, which passes `segments` down from the model."""
    layer, sizes, outputs = module.layer_idx, [len(one.tokens) for one in segments], []
    parts = (whole[0].split(sizes, dim=1) for whole in (query * scaling, key, value))
    for segment, size, queries, *new in zip(segments, sizes, *parts, strict=True):
        before = segment.own.get(layer) or [part[:, :0] for part in new]
        keys, values = (torch.cat(pair, dim=1) for pair in zip(before, new, strict=True))
        segment.own[layer] = keys, values
        caches = [cache[layer] for cache in (*segment.shared, segment.own)]
        grouped = queries.reshape(len(keys), -1, keys.shape[2])  # heads may share their keys
        scores = torch.cat([grouped @ keys.mT for keys, _ in caches], dim=2)
        if softcap:
            scores = softcap * torch.tanh(scores / softcap)
        later = scores.new_full((size, size), -torch.inf).triu(1)
        scores.view(len(queries), size, -1)[:, :, -size:] += later
        weights = scores.softmax(dim=2).split([keys.shape[1] for keys, _ in caches], dim=2)
        mixed = [part @ values for part, (_, values) in zip(weights, caches, strict=True)]
        outputs.append(torch.stack(mixed).sum(dim=0).view(len(queries), size, -1))
    return torch.cat(outputs, dim=1).transpose(0, 1)[None], None
