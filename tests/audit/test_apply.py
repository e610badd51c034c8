import json
from pathlib import Path

import pandas as pd
import pytest

import prpmi
from prpmi.io import table as records
from prpmi.io.opening import open_table
from prpmi.pipeline.decisions import FORMAT, Decision, Fingerprint
from prpmi.settings import FileSettings

TABLE = 'pet;kg\r\n"cat";4\r\n;30\r\ndog;\r\n;5\r\n'


def decide(name, *decisions):
    """Write d.json as a report of the table would."""
    with open_table(Path(name), FileSettings()) as table:
        fingerprint = Fingerprint(table.columns)
        for chunk in table.chunks():
            fingerprint.add(chunk.cells)
    reviewed = {"name": name, "columns": table.columns, "digest": fingerprint.digest()}
    listed = [dict(zip(Decision.model_fields, one, strict=False)) for one in decisions]
    content = {"format": FORMAT, "version": 1, "table": reviewed, "decisions": listed}
    Path("d.json").write_text(json.dumps(content))


def test_writes_what_was_accepted_or_corrected_and_nothing_else(cli, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_ROWS", 2)
    Path("t.csv").write_bytes(TABLE.encode())
    decide(
        "t.csv", (3, "kg", "corrected", "28"), (2, "pet", "accepted", "dog"), (4, "pet", "rejected")
    )
    assert "Cells written: 2. Rejected: 1." in cli("apply t.csv d.json").stderr
    assert Path("t.reviewed.csv").read_bytes() == b'pet;kg\r\n"cat";4\r\ndog;30\r\ndog;28\r\n;5\r\n'
    assert Path("t.csv").read_bytes() == TABLE.encode()


@pytest.mark.parametrize("output", ["t.csv", "d.json"])
def test_never_overwrites_an_input(cli, output):
    Path("t.csv").write_text(TABLE)
    decide("t.csv", (2, "pet", "accepted", "dog"))
    before = Path(output).read_bytes()
    assert cli(f"apply t.csv d.json -o {output}").exit_code == 1
    assert Path(output).read_bytes() == before


def test_refuses_another_table(cli):
    Path("t.csv").write_text(TABLE)
    decide("t.csv", (2, "pet", "accepted", "dog"))
    Path("t.csv").write_text(TABLE.replace("30", "31"))
    assert "another table" in cli("apply t.csv d.json").stderr
    assert not Path("t.reviewed.csv").exists()


def test_a_typed_column_takes_only_what_it_can_hold(cli):
    frame = pd.DataFrame({"pet": ["cat", "dog"], "kg": [4.5, None]})
    frame.to_parquet("t.parquet")
    decide("t.parquet", (2, "kg", "corrected", "heavy"))
    assert "Row 2 of 'kg' cannot hold 'heavy'" in cli("apply t.parquet d.json").stderr
    assert not Path("t.reviewed.parquet").exists()
    decide("t.parquet", (2, "kg", "corrected", "31.25"))
    assert prpmi.apply(frame, "d.json")["kg"].tolist() == [4.5, 31.25]
