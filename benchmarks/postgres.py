"""A private PostgreSQL server on loopback. The benchmark and the tests share this."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PASSWORD = "hush-s3cret-42"


def programs():
    """The folder of initdb and pg_ctl, on the PATH or where Debian puts them, or None."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(path).parent for path in found if path), None)


@contextmanager
def running(durable=False):
    """Yield the URL of a new server, less the database's name."""
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs() / program, "-D", "data", *arguments]
            subprocess.run(command, check=True, cwd=folder, user=user, capture_output=True)

        run(
            "initdb", "-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N"
        )
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync={durable} -c TimeZone=Europe/Berlin"
        run("pg_ctl", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
