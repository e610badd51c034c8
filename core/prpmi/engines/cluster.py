"""Join the user's Ray cluster, or start a private one that talks to nothing outside."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

from prpmi.files.streams import is_stream
from prpmi.pipeline.session import Session
from prpmi.retrieve.requests import is_outside
from prpmi.shared.errors import PrpmiError

ADDRESS = "RAY_ADDRESS"
_OBJECT_STORE_BYTES = 2**29
"""Of a private cluster. Ray stops reading ahead as it fills."""
_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_BACKEND_LOG_LEVEL": "fatal",  # it prints a false alarm for every pool of Ray Data actors
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray to loopback
}


def check_ray(table: Path, output: Path | None, session: Session) -> None:
    """Refuse, before any training, what Ray's workers could not do."""
    if find_spec("ray") is None:
        raise PrpmiError("--engine ray needs Ray. Install it with: pip install 'prpmi[ray]'")
    if is_stream(table) or (output and is_stream(output)):
        raise PrpmiError("--engine ray neither reads nor writes a pipe. Name a file.")
    for name, retriever in session.retrievers.items():
        if is_outside(retriever):
            raise PrpmiError(
                f"--engine ray cannot use {name!r}: each worker would spend the whole query cap "
                "of that outside service. Run without --engine ray, or without that source."
            )


@contextmanager
def connected() -> Iterator[Any]:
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
