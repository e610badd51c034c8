"""Fill chunks or whole partitions on Ray Data, with the saved model loaded once in each worker.

Work and results travel between the processes of one job in a column of pickles. The model
travels as the files that `save_model` writes.
"""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from prpmi.engines.cluster import connected
from prpmi.engines.partitions import Partition
from prpmi.files.opening import open_table
from prpmi.files.records import Chunk
from prpmi.files.settings import FileSettings
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.records import CellOutcome, Summary
from prpmi.pipeline.session import Session
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError
from prpmi.store.folder import load_model, save_model

Batch = dict[str, np.ndarray]
_PARCEL = "parcel"


@dataclass(frozen=True)
class Workers:
    """A cluster with a model at hand. Results come in the order of the work."""

    ray: Any
    model: Any
    """A reference to the saved model's files in Ray's object store."""
    settings: Settings

    def fill_chunks(self, path: Path) -> Iterator[list[CellOutcome]]:
        """The outcomes of each chunk of a file, which one task reads for all the workers."""
        # A reader that claimed a CPU could wait for ever behind the workers that it feeds.
        chunks = self._items([path.resolve()]).map_batches(
            _read, batch_size=1, fn_args=(self.settings.file,), num_cpus=0
        )
        return self._filled(chunks, np.inf)

    def fill_partitions(self, partitions: Sequence[Partition]) -> Iterator[Summary]:
        """Have each partition read, filled and written by one worker."""
        return self._filled(self._items(partitions), len(partitions))

    def _items(self, items: Sequence[object]) -> Any:
        rows = [{_PARCEL: pickle.dumps(item)} for item in items]
        return self.ray.data.from_items(rows, override_num_blocks=len(rows))

    def _filled(self, work: Any, most_workers: float) -> Iterator[Any]:
        resources, settings = self.ray.cluster_resources(), self.settings
        on_gpu = "GPU" in resources and settings.preset != "fast" and settings.device != "cpu"
        size = int(min(most_workers, resources.get("GPU" if on_gpu else "CPU", 1)))
        results = work.map_batches(
            _Worker,
            batch_size=1,
            fn_constructor_args=(self.model, settings),
            compute=self.ray.data.ActorPoolStrategy(size=size, max_tasks_in_flight_per_actor=1),
            num_cpus=1,
            num_gpus=int(on_gpu),
        )
        for batch in results.iter_batches(batch_size=1, prefetch_batches=0):
            yield _unpacked(batch)


@contextmanager
def ray_workers(filler: Filler) -> Iterator[Workers]:
    """Connect to Ray, and hand it the model."""
    with connected() as ray:
        yield Workers(ray, ray.put(_saved_files(filler)), filler.settings)


def _saved_files(filler: Filler) -> dict[str, bytes]:
    with TemporaryDirectory(prefix="prpmi-") as folder:
        save_model(filler.model, Path(folder))
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


class _Worker:
    """Ray starts another if this one dies, and gives it the lost work."""

    def __init__(self, model: Any, settings: Settings) -> None:
        self._model, self._settings = model, settings

    def __call__(self, batch: Batch) -> Batch:
        try:
            work: Chunk | Partition = _unpacked(batch)
            if isinstance(work, Chunk):
                return _packed(self._filler.fill(work))
            return _packed(work.fill(self._filler))
        except PrpmiError as error:
            return _packed(error)

    @cached_property
    def _filler(self) -> Filler:
        import ray

        session = Session.open(self._settings)
        with TemporaryDirectory(prefix="prpmi-") as folder:
            for name, content in ray.get(self._model).items():
                Path(folder, name).write_bytes(content)
            return Filler.resume(load_model(Path(folder), session.runtime), session)


def _read(batch: Batch, settings: FileSettings) -> Iterator[Batch]:
    try:
        with open_table(_unpacked(batch), settings) as table:
            yield from map(_packed, table.chunks())
    except PrpmiError as error:
        yield _packed(error)


def _packed(item: object) -> Batch:
    return {_PARCEL: np.array([pickle.dumps(item)], dtype=object)}


def _unpacked(batch: Batch) -> Any:
    """The batch's one item. Our errors travel as items, so that they arrive in their own words."""
    item = pickle.loads(batch[_PARCEL][0])
    if isinstance(item, PrpmiError):
        raise item
    return item
