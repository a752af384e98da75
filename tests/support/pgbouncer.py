"""PgBouncer in transaction mode on loopback, in front of the tests' own PostgreSQL."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tests.support.needs import free_port, lacking, wait_for_port
from tests.support.postgres import Postgres

SETTINGS = """
[databases]
* = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
"""


@contextmanager
def pgbouncer(postgres: Postgres) -> Iterator[Callable[[str], str]]:
    """Gives a function from a database's own URL to that through the pool."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    folder, port, owner = postgres.folder, free_port(), postgres.folder.stat()
    (folder / "users.txt").write_text(f'"scorewatch" "{postgres.password}"\n')
    (folder / "pool.ini").write_text(SETTINGS.format(server=postgres.port, port=port))
    as_owner = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
    command = [program or lacking("PgBouncer"), "-q", "pool.ini"]
    with subprocess.Popen(command, cwd=folder, **as_owner) as pool:
        try:
            wait_for_port(pool, port)
            yield lambda url: url.replace(f":{postgres.port}/", f":{port}/")
        finally:
            pool.terminate()
