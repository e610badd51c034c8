"""Turn a tree of our own dataclasses into JSON data and arrays, and back.

Anything but a JSON scalar or list is an object with one key, which names its type.
"""

from collections.abc import Mapping
from dataclasses import fields
from enum import Enum
from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy import sparse

from prpmi.plugins.registry import Runtime
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import Options
from prpmi.store.tags import CLASSES, RENAMED_FIELDS

_TAGS = {f"prpmi.{path}": tag for tag, path in CLASSES.items()}


class Encoder:
    """Collects arrays and records while it encodes. Each is stored once, however often used."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.records: list[Any] = []
        self._seen: dict[int, tuple[object, Any]] = {}

    def encode(self, value: object) -> Any:
        """`value` as JSON data that refers to `arrays` and `records`."""
        match value:
            case Enum():
                return {"enum": [_name(type(value)), value.value]}
            case np.generic():
                return self.encode(value.item())
            case float() if not np.isfinite(value):
                return {"float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.encode(item) for item in value]
            case Mapping():
                return {"dict": [[self.encode(k), self.encode(v)] for k, v in value.items()]}
            case frozenset():
                return {"set": self.encode(sorted(value))}
            case tuple() if type(value) is tuple:
                return {"tuple": self.encode(list(value))}
        if id(value) not in self._seen:
            self._seen[id(value)] = (value, self._encode_shared(value))
        return self._seen[id(value)][1]

    def _encode_shared(self, value: object) -> Any:
        match value:
            case Runtime():
                return {"runtime": None}
            case np.ndarray() if value.dtype.kind in "OU":
                return {"texts": [value.shape, value.ravel().tolist()]}
            case np.ndarray():
                key = str(len(self.arrays))
                self.arrays[key] = np.asarray(value, order="C")
                return {"array": key}
            case sparse.csr_matrix() | sparse.csr_array():
                parts = self.encode([value.data, value.indices, value.indptr])
                return {"sparse": [*parts, [int(size) for size in value.shape]]}
            case Options():
                return {"options": [_name(type(value)), value.model_dump(mode="json")]}
        name = _name(type(value))
        members = {f.name: self.encode(getattr(value, f.name)) for f in fields(value)}  # type: ignore[arg-type]
        self.records.append([name, members])
        return {"record": len(self.records) - 1}


class Decoder:
    """Rebuilds what an `Encoder` stored."""

    def __init__(self, records: list[Any], arrays: dict[str, np.ndarray], runtime: Runtime) -> None:
        self._arrays, self._runtime = arrays, runtime
        self._records: list[object] = []
        for name, members in records:  # each refers only to earlier ones
            renamed = RENAMED_FIELDS.get(name, {})
            values = {renamed.get(key, key): self.decode(data) for key, data in members.items()}
            self._records.append(_class(name)(**values))

    def decode(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self.decode(item) for item in data]
        if not isinstance(data, dict):
            return data
        [(kind, body)] = data.items()
        return _BUILDERS[kind](self, body)

    def _sparse(self, body: Any) -> sparse.csr_matrix:
        *parts, shape = self.decode(body)
        matrix = sparse.csr_matrix(tuple(parts), shape=shape)
        matrix.check_format(full_check=True)
        return matrix


_BUILDERS: dict[str, Any] = {
    "array": lambda self, key: self._arrays[key],
    "dict": lambda self, pairs: dict(self.decode(pairs)),
    "enum": lambda _, body: _class(body[0])(body[1]),
    "float": lambda _, text: float(text),
    "options": lambda _, body: _class(body[0]).model_validate(body[1]),
    "record": lambda self, number: self._records[number],
    "runtime": lambda self, _: self._runtime,
    "set": lambda self, items: frozenset(self.decode(items)),
    "sparse": Decoder._sparse,
    "texts": lambda _, body: np.array(body[1], dtype=object).reshape(body[0]),
    "tuple": lambda self, items: tuple(self.decode(items)),
}


def _name(kind: type) -> str:
    if not (tag := _TAGS.get(f"{kind.__module__}:{kind.__name__}")):
        raise PrpmiError(
            f"The model holds a {kind.__name__}, which only pickle could store, and loading a "
            "pickle runs code. Use the built-in estimators, or a Method whose state is plain data."
        )
    return tag


def _class(tag: str) -> Any:
    if tag not in CLASSES:
        raise ValueError(f"{tag} is not one of PRPMI's records")
    return resolve_name(f"prpmi.{CLASSES[tag]}")
