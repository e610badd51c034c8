"""Fill chunks or whole partitions on Ray Data, with the saved model loaded once in each worker.

Work and results travel between the processes of one job in a column of pickles. The model
travels as the files that `save_model` writes.
"""

import logging
import os
import pickle
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from prpmi.engines.partitions import Partition
from prpmi.io.added import WidenedTable
from prpmi.io.opening import open_table
from prpmi.io.renamed import RenamedTable
from prpmi.io.streams import is_stream
from prpmi.io.table import Chunk
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.lookups import Lookup
from prpmi.pipeline.model import EvidenceFilter, Model
from prpmi.pipeline.order import settle
from prpmi.pipeline.run import FillChunk
from prpmi.pipeline.session import Session
from prpmi.pipeline.summary import Summary
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError
from prpmi.store.folder import load_model, save_model

ADDRESS = "RAY_ADDRESS"
_OBJECT_STORE_BYTES = 2**29
"""Of a private cluster. Ray stops reading ahead as it fills."""
_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_BACKEND_LOG_LEVEL": "fatal",  # it prints a false alarm for every pool of Ray Data actors
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray to loopback
}
Batch = dict[str, np.ndarray]
_PICKLE = "pickle"


def check_ray(table: Path, output: Path | None, session: Session) -> None:
    """Refuse, before any training, what Ray's workers could not do."""
    if find_spec("ray") is None:
        raise PrpmiError("--engine ray needs Ray. Install it with: pip install 'prpmi[ray]'")
    if is_stream(table) or (output and is_stream(output)):
        raise PrpmiError("--engine ray neither reads nor writes a pipe. Name a file.")
    if session.outside:
        raise PrpmiError(
            f"--engine ray cannot use {session.outside[0]!r}: each worker would spend the whole "
            "query cap of that outside service. Run without --engine ray, or without that source."
        )


@contextmanager
def _connected() -> Iterator[Any]:
    """The `ray` module, connected to the cluster at RAY_ADDRESS or else to a private one."""
    address = os.environ.get(ADDRESS) or "local"
    with (
        patch.dict(os.environ, _PRIVATE if address == "local" else {}),
        redirect_stdout(sys.stderr),
    ):
        import ray  # it reads the environment as it is imported
        import ray.data

        try:
            _connect(ray, address)
            _configure(ray.data.DataContext.get_current())
            yield ray
        except ray.exceptions.RayError as error:
            raise PrpmiError(f"Ray could not finish the job: {error}") from error
        finally:
            ray.shutdown()


def _connect(ray: Any, address: str) -> None:
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address != "local":
        try:
            ray.init(address, **quiet)
        except (ConnectionError, ValueError) as error:
            raise PrpmiError(f"Cannot join the Ray cluster at {ADDRESS}: {error}") from error
        return
    # Even with the dashboard and usage reports off, Ray's API server probes the metadata
    # addresses of three clouds. No option turns that off, and nothing here needs the server.
    with patch("ray._private.node.Node.start_api_server"):
        ray.init(address, include_dashboard=False, object_store_memory=_OBJECT_STORE_BYTES, **quiet)


def _configure(context: Any) -> None:
    context.execution_options.preserve_order = True
    context.target_max_block_size = 1  # pass each result on at once
    context.enable_progress_bars = context.print_on_execution_start = False
    warnings.filterwarnings("ignore", "The minimum number of concurrent actors")  # a small file
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Workers:
    """A cluster that holds the model. Results come in the order of the work."""

    ray: Any
    model: Any
    """A reference to the saved model's files in Ray's object store."""
    outline: Model
    """The model without its methods, for the reader to settle what the order of rows decides."""
    settings: Settings

    def fill_chunks(self, path: Path) -> FillChunk:
        """Fills each chunk of a file, which one task reads for all the workers."""
        # A reader that claimed a CPU could wait for ever behind the workers that it feeds.
        chunks = self._items([path.resolve()]).map_batches(
            _read, batch_size=1, fn_args=(self.outline, self.settings), num_cpus=0
        )
        filled = self._filled(chunks, np.inf)
        return lambda _: next(filled)

    def fill_partitions(self, partitions: Sequence[Partition]) -> Iterator[Summary]:
        """Have each partition read, filled and written by one worker."""
        return self._filled(self._items(partitions), len(partitions))

    def _items(self, items: Sequence[object]) -> Any:
        rows = [{_PICKLE: pickle.dumps(item)} for item in items]
        return self.ray.data.from_items(rows, override_num_blocks=len(rows))

    def _filled(self, work: Any, most_workers: float) -> Iterator[Any]:
        resources, settings = self.ray.cluster_resources(), self.settings
        on_gpu = "GPU" in resources and settings.recipe.pretrained and settings.device != "cpu"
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
    with _connected() as ray:
        with TemporaryDirectory(prefix="prpmi-") as folder:
            save_model(filler.model, Path(folder))
            model = ray.put({path.name: path.read_bytes() for path in Path(folder).iterdir()})
        yield Workers(
            ray,
            model,
            replace(filler.model, columns={}, evidence_filter=EvidenceFilter()),
            filler.settings,
        )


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


def _read(batch: Batch, model: Model, settings: Settings) -> Iterator[Batch]:
    try:
        with open_table(_unpacked(batch), settings.file) as table:
            fitted = WidenedTable(RenamedTable(table, model.header), settings.added)
            settled = settle(fitted, model, settings, list(map(Lookup, settings.lookup)))
            yield from (_packed(one.chunk) for one in settled)
    except PrpmiError as error:
        yield _packed(error)


def _packed(item: object) -> Batch:
    return {_PICKLE: np.array([pickle.dumps(item)], dtype=object)}


def _unpacked(batch: Batch) -> Any:
    """The batch's one item. Our errors travel as items, so that Ray does not wrap them."""
    item = pickle.loads(batch[_PICKLE][0])
    if isinstance(item, PrpmiError):
        raise item
    return item
