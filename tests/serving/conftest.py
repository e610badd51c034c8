import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from prpmi import Imputer

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def table():
    return pd.read_csv(EXAMPLES / "airports.csv").replace("NOK", "<b>Kroner</b>")


@pytest.fixture(scope="session")
def model(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "model"
    Imputer(preset="fast").fit(table).save(folder)
    return folder


@pytest.fixture(scope="session")
def serve(model):
    @contextmanager
    def start(*options, token=""):
        command = [sys.executable, "-c", "from prpmi.cli import main; main()", "serve", model]
        environment = os.environ | {"PRPMI_TOKEN": token}
        with subprocess.Popen(
            [*command, "--port=0", *options], stdout=subprocess.PIPE, text=True, env=environment
        ) as process:
            try:
                yield re.search(r"http://\S+", process.stdout.readline())[0] + "/"
            finally:
                process.terminate()
        assert process.returncode == 0

    return start


@pytest.fixture(scope="session")
def address(serve):
    with serve() as url:
        yield url
