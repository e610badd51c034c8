import os
import subprocess
import sys
from pathlib import Path

SCRIPT = """
from prpmi_index.scratch import scratch_folder
folder = scratch_folder()
print(folder.name, flush=True)
input()
"""


def test_only_a_killed_process_loses_its_folder_to_the_next(tmp_path):
    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        variables = os.environ | {"TMPDIR": str(tmp_path)}
        process = subprocess.Popen([sys.executable, "-c", SCRIPT], env=variables, **pipes)
        return process, Path(process.stdout.readline().strip())

    (alive, in_use), (killed, abandoned) = start(), start()
    killed.kill()
    killed.communicate()
    assert abandoned.exists()
    start()[0].communicate("\n")
    assert (in_use.exists(), abandoned.exists()) == (True, False)
    alive.communicate("\n")
    assert not any(tmp_path.iterdir())
