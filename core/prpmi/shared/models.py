"""Load pretrained models, choose their device, and embed sentences."""

import copy
import re
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from prpmi.shared.arrays import Floats, Ints
from prpmi.shared.errors import PrpmiError
from prpmi.shared.progress import track

T = TypeVar("T")
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
REVISIONS = {
    DEFAULT_ENCODER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
}
"""The commits of the default encoders, for every use that has not recorded one of its own."""
THREAD_TOKENS = 768
"""The tokens of a batch for each CPU thread. More of them would not fit the processor's cache."""
GPU_TOKENS = 32_768
COUNTED_AT_ONCE = 256


def torch_device(name: str = "auto") -> str:
    """Check a device name, turning "auto" into CUDA or MPS where present, else the CPU."""
    import torch

    cuda, mps = torch.cuda.is_available(), torch.backends.mps.is_available()
    present = {"cuda": cuda, "mps": mps, "cpu": True}
    if name == "auto":
        return next(kind for kind, there in present.items() if there)
    kind, _, number = name.partition(":")
    numbers = ["", *map(str, range(torch.cuda.device_count() if kind == "cuda" else 1))]
    if not present.get(kind) or number not in numbers:
        choices = ", ".join(kind for kind, there in present.items() if there)
        raise PrpmiError(f"The device {name!r} is not available here. Choose auto or {choices}.")
    return name


def has_fast_bfloat16(device: str) -> bool:
    """Whether the hardware has bfloat16. Emulated, it is a hundred times slower than float32."""
    import torch

    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if not hasattr(torch.cpu, "get_capabilities"):  # older releases have no public way to ask
        return device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def load_pretrained(load: Callable[..., T], name: str, **options: Any) -> T:
    """Call a Hugging Face loader, going online only if the model is not on this machine.

    Code that comes with a model is never run: a saved model or a settings file may name any.
    """
    from transformers.utils import logging

    options["trust_remote_code"] = False
    options["revision"] = options.get("revision") or REVISIONS.get(name)
    logging.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it would list the checkpoint's unused heads
    try:
        try:
            return load(name, local_files_only=True, **options)
        except (OSError, ValueError):
            return load(name, **options)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise PrpmiError(
            f"The model {name!r} could not be loaded or downloaded: {cause}\n"
            "Name a local folder that holds it instead (--set model.backbone=FOLDER, or "
            "llm.model=FOLDER), or use --preset fast, which needs no model."
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def load_tokenizer(name: str, revision: str | None = None) -> Any:
    """A model's tokenizer. Lacking the vocabulary, transformers builds one that knows no word."""
    from transformers import AutoTokenizer

    def load(name: str, **options: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        if tokenizer.vocab_size <= len(tokenizer.all_special_tokens):
            raise OSError("its tokenizer's files are missing.")
        return tokenizer

    return load_pretrained(load, name, revision=revision)


def revision_of(name: str, revision: str | None = None) -> str | None:
    """The commit of a model that has been loaded by name. A local folder has none."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return None
    found = try_to_load_from_cache(name, "config.json", revision=revision or REVISIONS.get(name))
    return Path(found).parent.name if isinstance(found, str) else None


def encoder_revision(name: str) -> str | None:
    """The commit of a sentence encoder to record with its vectors. It may have to be downloaded."""
    if not (name in REVISIONS or Path(name).is_dir()):
        load_pretrained(_load, name, device="cpu")
    return REVISIONS.get(name) or revision_of(name)


def encoder_prefixes(name: str) -> tuple[str, str]:
    """What an encoder was trained to find before a query, and before a passage."""
    is_e5 = re.search(r"(?i)\be5-(small|base|large)\b(?!-instruct)", name)
    return ("query: ", "passage: ") if is_e5 else ("", "")


class SentenceEncoder:
    """A sentence encoder that loads on first use. Threads may share one."""

    def __init__(
        self, name: str = DEFAULT_ENCODER, device: str = "auto", revision: str | None = None
    ) -> None:
        self.name = name
        self.revision = revision
        self.device = device
        self._lock = threading.Lock()  # tokenizers are not thread-safe, and a pass takes all cores

    def encode(self, texts: Sequence[str], *, quick: bool = False) -> Floats:
        """Return one float32 unit vector for each text, as (texts, width).

        `quick` suits bulk work: it uses bfloat16 where the hardware has it, so a vector may vary
        with its batch in the third decimal place.
        """
        distinct = sorted(set(texts))
        with self._lock:
            model = self._quick_model if quick else self._model
        vectors = np.empty((len(distinct), model.get_embedding_dimension()), np.float32)
        for batch in track(self._batches(model, distinct), "Embedding"):
            features = self._features(model, [distinct[at] for at in batch])
            vectors[batch] = self._forward(model, features)[:, : vectors.shape[1]]
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        position = {text: number for number, text in enumerate(distinct)}
        return vectors[[position[text] for text in texts]]

    def encode_words(self, texts: Sequence[str], offsets: Sequence[Ints]) -> list[Floats]:
        """For each text, the states of four layers for each word, which `offsets` delimit."""
        import torch

        with self._lock:
            model, found = self._model, {}
        cut = [text[: words.max()] for text, words in zip(texts, offsets, strict=True)]
        options = {"padding": True, "truncation": True, "return_offsets_mapping": True}
        for batch in track(self._batches(model, cut), "Embedding"):
            with self._lock, torch.inference_mode():
                inputs = model.tokenizer([cut[at] for at in batch], return_tensors="pt", **options)
                pieces = inputs.pop("offset_mapping").numpy()
                output = model[0].auto_model(**inputs.to(model.device), output_hidden_states=True)
            layers = output.hidden_states
            states = torch.cat([layers[(len(layers) - 1) * n // 4] for n in (1, 2, 3, 4)], dim=2)
            for at, ends, vectors in zip(batch, pieces, states.cpu().numpy(), strict=True):
                within = (ends[:, 0] < offsets[at][:, 1:]) & (ends[:, 1] > offsets[at][:, :1])
                found[at] = within @ vectors / within.sum(1, np.float32, keepdims=True).clip(1)
        return [found[at] for at in range(len(texts))]

    def _batches(self, model: Any, texts: list[str]) -> list[Ints]:
        """Like lengths save padding, and with the longest first each batch reuses freed memory."""
        import torch

        lengths = np.ones(len(texts), int)
        for start in range(0, len(texts), COUNTED_AT_ONCE) if len(texts) > 1 else ():
            part = slice(start, start + COUNTED_AT_ONCE)
            if (mask := self._features(model, texts[part]).get("attention_mask")) is not None:
                lengths[part] = mask.sum(1).clamp(min=1).numpy()
        is_cpu = model.device.type == "cpu"
        tokens = THREAD_TOKENS * torch.get_num_threads() if is_cpu else GPU_TOKENS
        batches, rest = list[Ints](), np.argsort(-lengths, kind="stable")
        while len(rest):
            batch, rest = np.split(rest, [max(1, tokens // lengths[rest[0]])])
            batches.append(batch)
        return batches

    def _features(self, model: Any, texts: list[str]) -> Any:
        with self._lock:
            return model.preprocess(texts, prompt=model.prompts.get(model.default_prompt_name))

    def _forward(self, model: Any, features: Any) -> Floats:
        """The model's own `encode` walks over all its layers first, which a short query feels."""
        import torch
        from sentence_transformers.util import batch_to_device

        with self._lock, torch.inference_mode():
            output = model(batch_to_device(features, model.device))
        return output["sentence_embedding"].float().cpu().numpy()

    @cached_property
    def _model(self) -> Any:
        import torch

        device = torch_device(self.device)
        model = load_pretrained(_load, self.name, device=device, revision=self.revision).float()
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):  # BLAS reads this order quicker for few tokens
                layer.weight.data = layer.weight.data.T.contiguous().T
        return model.eval()

    @cached_property
    def _quick_model(self) -> Any:
        if has_fast_bfloat16(str(self._model.device)):
            return copy.deepcopy(self._model).bfloat16()
        return self._model


def _load(name: str, local_files_only: bool = False, **options: Any) -> Any:
    """A model that was cached as a plain encoder lacks its pooling, which would be guessed."""
    from huggingface_hub import try_to_load_from_cache
    from sentence_transformers import SentenceTransformer

    by_name = local_files_only and not Path(name).is_dir()
    if (
        by_name
        and try_to_load_from_cache(name, "modules.json", revision=options["revision"]) is None
    ):
        raise OSError("its modules are not cached.")
    return SentenceTransformer(name, local_files_only=local_files_only, **options)
