"""A real PostgreSQL server on loopback, for as long as a test needs it."""

import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from tests.support.needs import free_port, lacking


@dataclass
class Postgres:
    programs: Path
    folder: Path
    port: int = field(default_factory=free_port)
    password: str = field(default_factory=lambda: secrets.token_hex(8))

    def new_database(self) -> str:
        """The SQLAlchemy URL of an empty database."""
        name = f"test_{secrets.token_hex(4)}"
        address = f"scorewatch:{self.password}@127.0.0.1:{self.port}"
        with psycopg.connect(f"postgresql://{address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql+psycopg://{address}/{name}"

    def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self) -> None:
        if (self.folder / "data" / "postmaster.pid").exists():
            self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def offer_tls(self) -> None:
        self.stop()
        data = self.folder / "data"
        make_certificate(data)
        os.chown(data / "server.key", data.stat().st_uid, data.stat().st_gid)
        (data / "postgresql.auto.conf").write_text("ssl = on\n")
        self.start()

    def run(self, program: str, *arguments: str) -> None:
        owner = self.folder.stat()
        as_owner = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
        command = [self.programs / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **as_owner)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr}")


def make_certificate(folder: Path) -> None:
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=localhost"
    files = ["-keyout", "server.key", "-out", "server.crt"]
    subprocess.run([*request.split(), *files], cwd=folder, check=True, capture_output=True)


@contextmanager
def postgres_server() -> Iterator[Postgres]:
    programs = _programs()
    with tempfile.TemporaryDirectory(prefix="scorewatch-postgres-") as folder:
        server = Postgres(programs, Path(folder))
        (server.folder / "password").write_text(server.password)
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            nobody = pwd.getpwnam("nobody")
            for path in (server.folder, server.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        server.run(
            "initdb",
            *("-D", "data", "-U", "scorewatch", "--pwfile=password", "--auth=scram-sha-256"),
            *("--encoding=UTF8", "--no-locale", "--no-sync"),
        )
        try:
            server.start()
            yield server
        finally:
            server.stop()


def _programs() -> Path:
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(debian, key=lambda path: float(path.parts[-3]), default=None)
    initdb = newest or shutil.which("initdb") or lacking("PostgreSQL")
    return Path(initdb).resolve().parent
