import io
import os
import resource
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from prpmi.io.listing import listing, read_listing
from prpmi.io.opening import beside, cells_path
from prpmi.io.table import Fill, Patch
from prpmi.shared.errors import PrpmiError

WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
}
CELLS = {"name": [f"pet {n * 7919}" for n in range(60)], "city": ["Oslo", "", "Rome"] * 20}


@pytest.fixture(params=WRITERS)
def source(request, tmp_path):
    path = tmp_path / request.param
    WRITERS[request.param](pd.DataFrame(CELLS), path)
    return path


@contextmanager
def disk_with_room_for(size):
    """Make this process's writes fail past `size` bytes of a file."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def folder_of(path):
    return {file.name: file.read_bytes() for file in path.parent.iterdir()}


def interrupted():
    yield Patch()
    yield Patch()
    raise KeyboardInterrupt


@pytest.mark.usefixtures("small_chunks")
def test_ctrl_c_leaves_the_earlier_output(files, source, capfdbinary):
    target = files.save("earlier", beside(source, "filled").name)
    before = folder_of(source)
    with files.open(source) as table:
        for path in (target, Path("-")):
            with pytest.raises(KeyboardInterrupt):
                table.write(path, interrupted())
    assert folder_of(source) == before
    assert capfdbinary.readouterr().out == b""


def test_a_full_disk_leaves_nothing(files, source):
    before = folder_of(source)
    with (
        files.open(source) as table,
        pytest.raises(PrpmiError, match="Cannot write"),
        disk_with_room_for(100),
    ):
        table.write(beside(source, "filled"), [Patch()])
    assert folder_of(source) == before


def test_standard_streams_carry_every_format(files, source, monkeypatch, capfdbinary):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(source.read_bytes())))
    assert files.fill(Path("-"), Fill(1, "city", "Bern")) == Path("-")
    piped = files.save(capfdbinary.readouterr().out, "piped")
    assert files.read(piped) == CELLS | {"city": ["Oslo", "Bern", *CELLS["city"][2:]]}


def test_named_pipes(files, tmp_path):
    source, target, received = tmp_path / "in", tmp_path / "out", []
    os.mkfifo(source)
    os.mkfifo(target)

    def other_end():
        source.write_text("a,b\n1,\n")
        received.append(target.read_text())

    thread = threading.Thread(target=other_end, daemon=True)
    thread.start()
    files.fill(source, Fill(0, "b", "2"), target=target)
    thread.join(10)
    assert received == ["a,b\n1,2\n"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.xlsx", "ends in .csv"),
        ("out.tsv", "ends in .csv"),
        ("out.jsonl.gz", "ends in .csv"),
        ("out.zip", "ends in .csv"),
        ("nowhere/out.csv", "No such file"),
        (".", "is a folder"),
    ],
)
def test_unsuitable_targets_are_refused_at_once(files, tmp_path, name, message):
    with files.open(files.save("a,b\n1,2\n")) as table, pytest.raises(PrpmiError, match=message):
        table.check_target(tmp_path / name)


def test_a_missing_input_is_named(files, tmp_path):
    with pytest.raises(PrpmiError, match=r"Cannot read .*pets\.csv: No such file"):
        files.read(tmp_path / "pets.csv")


@pytest.mark.parametrize(
    ("name", "output", "cells"),
    [
        ("a/b.csv", "a/b.filled.csv", "a/b.filled.cells.csv"),
        ("v1.2.CSV.GZ", "v1.2.filled.CSV.GZ", "v1.2.filled.cells.csv"),
        ("pets", "pets.filled", "pets.cells.csv"),
    ],
)
def test_output_names(name, output, cells):
    assert beside(Path(name), "filled") == Path(output)
    assert cells_path(Path(output)) == Path(cells)


def test_listings_hold_no_formula_and_read_back_exactly(tmp_path):
    values = [
        "=1+1",
        "'=1",
        "+a",
        "@b",
        "\t=c",
        "-5",
        "a;=1",
        "a;'=1",
        "-",
        "'",
        ' x\r\n"y"',
        "Łódź",
        "",
    ]
    with listing(path := tmp_path / "cells.csv", ["row", "value"]) as write_rows:
        write_rows(enumerate(values))
        write_rows([(0.5, None)])
        assert not path.exists()
    assert path.read_bytes().startswith(b"\xef\xbb\xbfrow,value\r\n")
    written = pd.read_csv(path, keep_default_na=False)["value"].tolist()
    assert written[:7] == ["'=1+1", "''=1", "'+a", "'@b", "'\t=c", "-5", "a;'=1"]
    assert [row["value"] for row in read_listing(path)] == [*values, ""]
