"""A real MariaDB server on loopback, which offers TLS."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.needs import free_port, lacking
from tests.support.postgres import make_certificate

PASSWORD = "p@ss/w0rd"
_SET_UP = f"""
CREATE DATABASE risk;
CREATE USER reader@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';
GRANT ALL ON risk.* TO reader@'127.0.0.1';
"""


@contextmanager
def mariadb_server():
    """Yields its port."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    program, port = shutil.which("mariadbd", path=path) or lacking("MariaDB"), free_port()
    with tempfile.TemporaryDirectory(prefix="scorewatch-mariadb-") as name:
        folder = Path(name)
        make_certificate(folder)
        (folder / "set-up.sql").write_text(_SET_UP)
        own = ["--no-defaults", f"--datadir={folder}/data", "--skip-name-resolve"]
        subprocess.run(
            ["mariadb-install-db", *own, "--skip-test-db"], check=True, capture_output=True
        )
        options = {"user": getpass.getuser(), "bind-address": "127.0.0.1", "port": port}
        files = {"socket": "socket", "log-error": "log.err", "init-file": "set-up.sql"}
        files |= {"ssl-cert": "server.crt", "ssl-key": "server.key"}
        options |= {key: folder / file for key, file in files.items()}
        arguments = [f"--{key}={value}" for key, value in options.items()]
        with subprocess.Popen([program, *own, *arguments]) as server:
            try:
                log = folder / "log.err"
                while not (log.exists() and "ready for connections" in log.read_text()):
                    assert server.poll() is None, log.read_text()
                    time.sleep(0.1)
                yield port
            finally:
                server.kill()
