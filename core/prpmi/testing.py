"""Contract checks for plugin authors, one for each kind of plugin.

Each raises `AssertionError` naming the rule that is broken, and needs no test framework.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from prpmi.io.frames import FrameTable, open_frame
from prpmi.io.table import joined
from prpmi.methods.adapters import fit_plugin
from prpmi.pipeline.plan import make_plan
from prpmi.pipeline.session import Session
from prpmi.plugins.protocols import (
    Backbone,
    KnownCells,
    Masking,
    Method,
    Plugin,
    PromptEncoder,
    Request,
    Retriever,
)
from prpmi.plugins.registry import Runtime
from prpmi.profile.schema import infer_schema
from prpmi.retrieve.calls import ask, blaming
from prpmi.retrieve.queries import plan_queries
from prpmi.retrieve.requests import RequestBuilder, is_outside
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError, match_name
from prpmi.store.codec import Decoder, Encoder
from prpmi.types import N_FOLDS, Estimates, Predictor, Samples, batches

if TYPE_CHECKING:
    import torch


MAX_REQUESTS = 8
TOLERANCE = 1e-4


@contextmanager
def _errors_as_failures() -> Iterator[None]:
    try:
        yield
    except PrpmiError as error:
        raise AssertionError(str(error)) from None


@_errors_as_failures()
def check_retriever(build: Callable[[], Retriever], table: Any, column: str) -> None:
    """Fit a retriever on `table`, and ask it about `column` in the first rows as a run would.

    `build` makes a new retriever. `table` is a DataFrame or a dict of columns, and the retriever
    must find something for one of its first eight rows. A remote retriever really sends them.
    """
    retriever = build()
    _require(isinstance(retriever, Retriever), "The factory must return a prpmi.Retriever.")
    name = type(retriever).__name__
    known, requests = _requests(retriever, table, column)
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
    sources = (item.source for answer in answers for item in answer)
    _require(all(sources), "All evidence must name its source.")
    lines = not isinstance(findings, str) and all(isinstance(line, str) for line in findings)
    _require(lines, "`findings` must return a list of lines.")


@_errors_as_failures()
def check_method(build: Callable[[], Method], table: Any, column: str) -> None:
    """Cross-fit a method to `column` of `table`, a DataFrame or a dict of columns.

    `build` makes a new method. A remote one really sends the rows.
    """
    _require(isinstance(build(), Method), "The factory must return a prpmi.Method.")
    runtime, name = Runtime(), type(build()).__name__
    runtime.registry.plugins["method"][name] = Plugin(name, lambda _: build())
    session = replace(Session.open(Settings(fill=(column,))), runtime=runtime)
    data = make_plan(_opened(table), session, every_column=True).data
    examples = data.examples[column]
    samples = examples.samples.take(np.arange(min(len(examples), MAX_REQUESTS)))
    results = list(fit_plugin(name, data))
    _require(results, f"{name} does not serve {column!r}.")
    predictor, encoder = results[0].predictor, Encoder()
    together = _by_cell(predictor, samples)
    _require(any(together), f"{name} predicted nothing for the first rows of the table.")
    alone = [_by_cell(predictor, samples.take(cell))[0] for cell in batches(len(samples), 1)]
    _require(_alike(alone, together), "A prediction must not depend on the batch.")
    root = encoder.encode(predictor)
    decoder = Decoder(json.loads(json.dumps(encoder.records)), encoder.arrays, runtime)
    same = _alike(_by_cell(decoder.decode(root), samples), together)
    _require(same, "`restore`, or else a second `fit`, must bring back the predictions. Seed it.")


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
        _require(same, "All randomness must come from `rng`.")


def _opened(table: Any) -> FrameTable:
    return open_frame(pd.DataFrame(table) if isinstance(table, Mapping) else table)


def _requests(retriever: Retriever, table: Any, column: str) -> tuple[KnownCells, list[Request]]:
    settings = Settings()
    opened = _opened(table)
    cells, column = joined(opened.chunks()), match_name(column, opened.columns)
    schema = infer_schema(cells, settings, opened.hints)
    rows, _ = schema.parse(cells)
    kinds = {name: described.kind for name, described in schema.columns.items()}
    folds = np.arange(len(rows)) % N_FOLDS
    known = KnownCells(rows.text, kinds, [column], folds, language_models=False)
    builder = RequestBuilder.of(retriever, plan_queries(rows, schema.columns, settings))
    asked = rows.hide({column: rows.known(column)}).take(np.arange(min(len(rows), MAX_REQUESTS)))
    keys = filter(None, builder.keys(column, asked))
    return known, [builder.request(key, column, asked) for key in keys]


def _by_cell(predictor: Predictor, samples: Samples) -> list[dict[str, float]]:
    prediction = predictor.predict(samples)
    if isinstance(prediction, Estimates):
        return [{} if np.isnan(mean) else {"": mean} for mean in prediction.means]
    entries = list(zip(prediction.cells, prediction.values, prediction.probabilities, strict=True))
    return [{value: p for at, value, p in entries if at == cell} for cell in range(len(samples))]


def _alike(ours: list[dict[str, float]], theirs: list[dict[str, float]]) -> bool:
    return all(
        np.isclose(a.get(key, 0), b.get(key, 0), atol=TOLERANCE)
        for a, b in zip(ours, theirs, strict=True)
        for key in a | b
    )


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
