import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_a_wheel_built_from_the_sdist_holds_every_source_file(tmp_path):
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    sources = {
        path.relative_to(ROOT / top).as_posix()
        for top in ("core", "plugins", "index_server")
        for path in (ROOT / top).rglob("*.*")
        if "__pycache__" not in path.parts
    }
    assert "prpmi/py.typed" in sources
    assert sources <= set(zipfile.ZipFile(wheel).namelist())
