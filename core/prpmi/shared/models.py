"""Load pretrained models quietly, from the local cache where possible."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from prpmi.shared.errors import PrpmiError

T = TypeVar("T")


def load_pretrained(load: Callable[..., T], name: str, **options: Any) -> T:
    """Call a Hugging Face loader, going online only if the model is not on this machine.

    Code that comes with a model is never run: a saved model or a settings file may name any.
    """
    from transformers.utils import logging

    options["trust_remote_code"] = False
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
            "Name a local folder that holds it instead (for the language model: "
            "--set model.backbone=FOLDER), or use --preset fast, which needs no model."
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

    found = (
        None
        if Path(name).is_dir()
        else try_to_load_from_cache(name, "config.json", revision=revision)
    )
    return Path(found).parent.name if isinstance(found, str) else None
