"""Find the likely ends of many lines with a Hugging Face model, and the probability of each."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch
from transformers import AttentionInterface, AutoModelForCausalLM

from prpmi.methods.llm.attention import Segment, packed_attention
from prpmi.methods.llm.int8 import Int8Linear, quantisable
from prpmi.shared.errors import PrpmiError
from prpmi.shared.models import has_fast_bfloat16, load_pretrained, load_tokenizer, torch_device

LIKELY_BRANCH = 0.12
LIKELY_CANDIDATE = 0.004
LIKELY_GREEDY = 0.004
"""The least probability at which the start of any value, of a candidate, or of the greedy choice
is worth a further token."""
STEP_TOKENS = 192
CACHED_TOKENS = 1_500
"""These bound the memory of one pass, and that of the lines at work."""
_ATTENTION = "prpmi_packed"
_PARTS = 4
_LOCK = threading.Lock()  # fast tokenizers are not thread-safe


class _Branch(NamedTuple):
    """A line, and the start of a value for it."""

    line: int
    segment: Segment
    tokens: tuple[int, ...] = ()
    chance: float = 1.0
    greedy: bool = True


class Decoder:
    """A causal language model that ends lines, all of which follow the same text."""

    def __init__(self, name: str, device: str) -> None:
        self._tokenizer, self._device = load_tokenizer(name), torch_device(device)
        self._model = _load(name, self._device)
        self._prefix = Segment(())

    def complete(
        self, prefix: str, lines: Sequence[str], candidates: Sequence[Sequence[str]], longest: int
    ) -> Iterator[tuple[int, dict[str, float]]]:
        """As each line is done: its place, and its likely ends of up to `longest` characters.

        A line's `candidates` are followed further than other ends. Lines join the batch as others
        leave it, so that few passes run half empty.
        """
        with _LOCK:
            encode = self._encode
            if (
                tokens := self._tokenizer(prefix, split_special_tokens=True).input_ids
            ) != self._prefix.tokens:
                self._prefix = self._run_prefix(tokens)
            start = self._prefix
            waiting = deque(_Branch(i, start.branch(encode(t), True)) for i, t in enumerate(lines))
            paths = [[tuple(encode(f" {value}")) for value in values] for values in candidates]
        sizes, live = [len(one.segment.tokens) for one in waiting], list[_Branch]()
        ends = [defaultdict[str, float](float) for _ in lines]
        while waiting or live:
            while waiting and _has_room(live, sizes):
                live.append(waiting.popleft())
            at_work = {one.line for one in live}
            with _LOCK:
                chances = self._next_tokens([one.segment for one in live])
                live = [
                    child
                    for one, after in zip(live, chances, strict=True)
                    for child in self._grow(one, after, paths[one.line], ends[one.line], longest)
                ]
            yield from ((line, ends[line]) for line in at_work - {one.line for one in live})

    def _grow(
        self,
        branch: _Branch,
        chances: torch.Tensor,
        paths: Sequence[tuple[int, ...]],
        ends: dict[str, float],
        longest: int,
    ) -> Iterator[_Branch]:
        """The branches that are worth a further token. Those that end the line go into `ends`."""
        depth, likeliest = len(branch.tokens), chances.topk(8).indices.tolist()
        wanted = {p[depth] for p in paths if len(p) > depth and p[:depth] == branch.tokens}
        for token in sorted(wanted.union(likeliest)):
            tokens, chance = (*branch.tokens, token), branch.chance * chances[token].item()
            text, newline, _ = self._tokenizer.decode(tokens, skip_special_tokens=True).partition(
                "\n"
            )
            greedy = branch.greedy and token == likeliest[0]
            least = LIKELY_CANDIDATE if token in wanted or greedy else LIKELY_BRANCH
            if newline or token == self._tokenizer.eos_token_id:
                ends[text.strip()] += chance
            elif chance >= least and max(len(text), depth) <= longest:
                segment = branch.segment.branch([token], share=not depth)
                yield _Branch(branch.line, segment, tokens, chance, greedy)

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids

    def _run_prefix(self, tokens: list[int]) -> Segment:
        whole = Segment(tokens)
        for start in range(0, len(tokens), STEP_TOKENS):
            self._next_tokens([Segment(tokens[start : start + STEP_TOKENS], start, (), whole.own)])
        return whole

    @torch.inference_mode()
    def _next_tokens(self, segments: Sequence[Segment]) -> torch.Tensor:
        """The probabilities of the token after each segment."""
        tokens = [token for one in segments for token in one.tokens]
        places = [one.position + step for one in segments for step in range(len(one.tokens))]
        lasts = torch.tensor([len(one.tokens) for one in segments]).cumsum(0) - 1
        output = self._model(
            torch.tensor([tokens], device=self._device),
            position_ids=torch.tensor([places], device=self._device),
            logits_to_keep=lasts.to(self._device),
            use_cache=False,
            segments=segments,
        )
        return output.logits[0].float().softmax(dim=1).cpu()


def _has_room(live: Sequence[_Branch], sizes: Sequence[int]) -> bool:
    cached = sum(sizes[line] for line in {one.line for one in live})
    cached += sum(len(one.tokens) for one in live)
    return cached < CACHED_TOKENS and sum(len(one.segment.tokens) for one in live) < STEP_TOKENS


@lru_cache(maxsize=1)
def decoder(name: str, device: str) -> Decoder:
    """The model, loaded once for the process."""
    return Decoder(name, device)


def _load(name: str, device: str) -> Any:
    AttentionInterface.register(_ATTENTION, packed_attention)
    load = partial(load_pretrained, AutoModelForCausalLM.from_pretrained, name)
    model = load(attn_implementation=_ATTENTION)
    layers = set(getattr(model.config, "layer_types", None) or ())
    if not model.is_backend_compatible() or layers - {"full_attention", "sliding_attention"}:
        raise PrpmiError(
            f"The model {name!r} is no plain transformer. Choose another llm.model, or serve it "
            "and set chat.url."
        )
    if device != "cpu":
        return model.to(device, torch.bfloat16 if has_fast_bfloat16(device) else torch.float16)
    if torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        # The weights are mapped from their file, and each part's pages go with its mapping.
        for part in range(_PARTS):
            for path, layer in quantisable(load())[part::_PARTS]:
                model.set_submodule(path, Int8Linear(layer))
    return model.float()
