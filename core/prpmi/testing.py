"""Contract checks for plugin authors, one for each kind of plugin.

Each raises `AssertionError` naming the rule that is broken, and needs no test framework.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from prpmi.plugins.protocols import Backbone, KnownCells, Masking, PromptEncoder, Retriever
from prpmi.plugins.records import Request
from prpmi.profile.schema import infer_schema
from prpmi.propose.records import FOLDS
from prpmi.retrieve.calls import ask, blaming
from prpmi.retrieve.queries import plan_queries
from prpmi.retrieve.requests import View, is_outside
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError

if TYPE_CHECKING:
    import torch

__all__ = ["check_backbone", "check_masking", "check_prompt_encoder", "check_retriever"]

MAX_REQUESTS = 8
TOLERANCE = 1e-4


def check_retriever(
    build: Callable[[], Retriever], table: Mapping[str, Sequence[str]], column: str
) -> None:
    """Fit a retriever on `table`, and ask it about `column` in the first rows as a run would.

    `build` makes a new retriever. `table` holds each column's cells as text, and the retriever
    must find something for one of its first eight rows. A remote retriever really sends them.
    """
    retriever = build()
    _require(isinstance(retriever, Retriever), "The factory must return a prpmi.Retriever.")
    name = type(retriever).__name__
    known, requests = _lesson(retriever, table, column)
    try:
        with blaming(name):
            retriever.fit(known)
            findings, state = retriever.findings(), retriever.state()
            restored = build()
            restored.restore(json.loads(json.dumps(state)), known.device)
        answers = ask(name, retriever, requests)
        _require(any(answers), f"{name} found nothing for the first rows of the table.")
        alone = [ask(name, retriever, [request])[0] for request in reversed(requests)]
        _require(alone[::-1] == answers, "An answer must not depend on the batch or the order.")
        _require(ask(name, restored, requests) == answers, "`restore` must bring back the answers.")
        if is_outside(retriever):
            with ThreadPoolExecutor(min(retriever.concurrency, MAX_REQUESTS)) as pool:
                at_once = list(pool.map(lambda r: ask(name, retriever, [r])[0], requests))
            _require(at_once == answers, "A remote retriever must be safe to call from threads.")
    except PrpmiError as error:
        raise AssertionError(str(error)) from None
    sources = (item.source for answer in answers for item in answer)
    _require(all(sources), "All evidence must name its source.")
    lines = not isinstance(findings, str) and all(isinstance(line, str) for line in findings)
    _require(lines, "`findings` must return a list of lines.")


def check_prompt_encoder(encoder: PromptEncoder, width: int = 32) -> None:
    """Build the module for embeddings of `width`, and run it forward and backward."""
    import torch

    module = encoder(width)
    _require(isinstance(module, torch.nn.Module), "A prompt encoder must build a torch module.")
    generator = torch.Generator().manual_seed(0)
    for count in (1, 7):
        prompts = torch.randn(count, width, generator=generator, requires_grad=True)
        output = module.eval()(prompts)
        _require(output.shape == prompts.shape, "The output must have the shape (prompts, width).")
        _require_gradient(output, prompts, "prompts")
    _require(output.equal(module(prompts)), "In eval mode, equal prompts must give equal output.")
    copy = encoder(width).eval()
    copy.load_state_dict(module.state_dict())
    _require(output.equal(copy(prompts)), "The state_dict must hold all that the module learns.")


def check_backbone(backbone: Backbone) -> None:
    """Tokenize two texts, and encode them from their embeddings as prompt tuning does."""
    import torch

    _require(isinstance(backbone, Backbone), "The loader must return a prpmi.Backbone.")
    tokenizer, encoder = backbone.tokenizer, backbone.encoder.eval()
    _require(getattr(tokenizer, "is_fast", False), "The tokenizer must be a fast one.")
    _require(tokenizer.pad_token_id is not None, "The tokenizer must have a padding token.")
    texts = ["a city", "the capital of the country is a city"]
    batch = tokenizer(texts, padding=True, return_offsets_mapping=True, return_tensors="pt")
    _require(batch["offset_mapping"][1].max() == len(texts[1]), "Offsets must count characters.")
    mask = batch["attention_mask"]
    embedded = encoder.get_input_embeddings()(batch["input_ids"]).detach().requires_grad_()
    states = encoder(inputs_embeds=embedded, attention_mask=mask).last_hidden_state
    _require(states.shape[:2] == mask.shape, "`last_hidden_state` must have a vector per token.")
    _require_gradient(states, embedded, "input embeddings")
    real = mask[0].bool()
    alone = encoder(inputs_embeds=embedded[:1, real], attention_mask=mask[:1, real])
    same = torch.allclose(alone.last_hidden_state, states[:1, real], atol=TOLERANCE)
    _require(same, "Padding must not change a text's vectors.")


def check_masking(masking: Masking, columns: Sequence[str] = ("a", "b", "c", "d")) -> None:
    """Mask tables with and without gaps. Pass `columns` if the strategy names some."""
    with_gaps = np.random.default_rng(0).random((60, len(columns))) > 0.2
    with_gaps[0] = False
    for table in (with_gaps, np.ones_like(with_gaps)):
        known = table.copy()
        rows, hidden = masking(known, columns, 3, np.random.default_rng(1))
        _require(np.array_equal(known, table), "`known` must not be changed.")
        _require(rows.ndim == 1 and rows.dtype.kind in "iu", "The rows must be a list of integers.")
        _require(((rows >= 0) & (rows < len(known))).all(), "Each copy must come from a row.")
        shaped = hidden.dtype == bool and hidden.shape == (len(rows), len(columns))
        _require(shaped, "The hidden cells must be booleans of the shape (copies, columns).")
        _require(not (hidden & ~known[rows]).any(), "Only known cells may be hidden.")
        _require(hidden.any(), "Some cells must be hidden.")
        again = masking(known, columns, 3, np.random.default_rng(1))
        same = np.array_equal(again[0], rows) and np.array_equal(again[1], hidden)
        _require(same, "All chance must come from `rng`.")


def _lesson(
    retriever: Retriever, table: Mapping[str, Sequence[str]], column: str
) -> tuple[KnownCells, list[Request]]:
    settings = Settings()
    cells = {name: np.array(texts, dtype=object) for name, texts in table.items()}
    schema = infer_schema(cells, settings)
    rows, _ = schema.parse(cells)
    kinds = {name: described.kind for name, described in schema.columns.items()}
    known = KnownCells(
        rows.text, kinds, [column], np.arange(len(rows)) % FOLDS, language_models=False
    )
    view = View.of(retriever, plan_queries(rows, schema.columns, settings))
    asked = rows.hide({column: rows.known(column)}).take(np.arange(min(len(rows), MAX_REQUESTS)))
    return known, [view.request(key, column, asked) for key in view.keys(column, asked) if key]


def _require_gradient(output: torch.Tensor, source: torch.Tensor, name: str) -> None:
    import torch

    _require(output.isfinite().all(), "The output must be finite.")
    gradient = None
    if output.requires_grad:
        [gradient] = torch.autograd.grad(output[..., 0].sum(), source, allow_unused=True)
    _require(gradient is not None and gradient.any(), f"Gradients must reach the {name}.")


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)
