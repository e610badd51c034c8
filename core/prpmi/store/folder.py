"""The folder of a saved model."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from prpmi.pipeline.model import Model
from prpmi.plugins.registry import Runtime
from prpmi.settings import Settings
from prpmi.shared.atomic import atomic_path, require_writable
from prpmi.shared.cache import sha256_of
from prpmi.shared.errors import PrpmiError
from prpmi.shared.folders import MODEL_HEADER
from prpmi.store.codec import Decoder, Encoder

FORMAT_VERSION = 2
_HEADER, _RECORDS, _ARRAYS = MODEL_HEADER, "records.json", "arrays.safetensors"


def check_target(folder: Path, overwrite: bool) -> None:
    """Refuse to replace anything but a saved model, and that only on request."""
    if (target := folder.resolve()).exists():
        found = {path.name for path in target.iterdir()} if target.is_dir() else {target.name}
        if found - {_HEADER, _RECORDS, _ARRAYS} or not target.is_dir():
            raise PrpmiError(f"{folder} holds something other than a model. Name a new folder.")
        if found and not overwrite:
            raise PrpmiError(f"{folder} holds a model already. Ask to overwrite it (--overwrite).")
    require_writable(folder)


def save_model(model: Model, folder: Path, overwrite: bool = False) -> None:
    """Write the model whole or not at all."""
    check_target(folder, overwrite)
    encoder = Encoder()
    root = encoder.encode(model)
    with atomic_path(folder) as draft:
        draft.mkdir()
        (draft / _RECORDS).write_text(json.dumps({"root": root, "records": encoder.records}))
        (draft / _ARRAYS).write_bytes(save(encoder.arrays))
        header = {
            "format_version": FORMAT_VERSION,
            "retrievers": list(model.retrievers),
            "settings": model.settings.model_dump(mode="json"),
            "sha256": _checksums(draft),
        }
        (draft / _HEADER).write_text(json.dumps(header, indent=2) + "\n")


def saved_settings(folder: Path) -> Settings:
    """The settings that the model in `folder` was fitted with."""
    with _reading(folder):
        return Settings.model_validate(_header(folder)["settings"])


def load_model(folder: Path, runtime: Runtime) -> Model:
    with _reading(folder):
        if _header(folder)["sha256"] != _checksums(folder):
            raise ValueError("its files do not match their checksums")
        stored = json.loads((folder / _RECORDS).read_bytes())
        decoder = Decoder(stored["records"], load_file(folder / _ARRAYS), runtime)
        if not isinstance(model := decoder.decode(stored["root"]), Model):
            raise TypeError("it holds no model")
        return model


def _header(folder: Path) -> dict[str, Any]:
    if not (folder / _HEADER).is_file():
        raise PrpmiError(f"{folder} is not a saved model: it has no {_HEADER}.")
    header = json.loads((folder / _HEADER).read_bytes())
    if header["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise PrpmiError(
            f"{folder} has format version {header['format_version']}, and this release reads "
            f"versions up to {FORMAT_VERSION}. Upgrade PRPMI."
        )
    return header


def _checksums(folder: Path) -> dict[str, str]:
    return {name: sha256_of(folder / name) for name in (_RECORDS, _ARRAYS)}


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except PrpmiError:
        raise
    except (OSError, ValueError, LookupError, TypeError, ImportError, SafetensorError) as error:
        raise PrpmiError(f"The model in {folder} is damaged: {error}. Fit it again.") from error
