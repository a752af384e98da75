"""Create the databases and Airflow's first user, and migrate. What exists is left as it is."""

import sys
from pathlib import Path

import psycopg
from prepare import DATABASES
from psycopg.sql import SQL, Identifier, Literal


def create_databases(root: Path, postgres: str) -> None:
    """Each has an owner of the same name, and lets nobody else in."""
    url, password = f"postgresql://postgres@{postgres}", _read(root / "admin/postgres-password")
    with psycopg.connect(url, password=password, autocommit=True) as server:
        roles = [name for (name,) in server.execute("SELECT rolname FROM pg_roles")]
        databases = [name for (name,) in server.execute("SELECT datname FROM pg_database")]
        for name in DATABASES:
            if name not in roles:
                # Hashed here, since the server logs a statement that fails.
                password = _read(root / f"secrets/{name}-password")
                hashed = Literal(
                    server.pgconn.encrypt_password(password.encode(), name.encode()).decode()
                )
                server.execute(SQL("CREATE USER {} PASSWORD {}").format(Identifier(name), hashed))
            if name not in databases:
                server.execute(SQL("CREATE DATABASE {0} OWNER {0}").format(Identifier(name)))
            server.execute(SQL("REVOKE ALL ON DATABASE {} FROM PUBLIC").format(Identifier(name)))


def airflow(*arguments: str) -> None:
    """In this process, so that no password shows in the list of processes."""
    from airflow.cli.cli_parser import get_parser

    call = get_parser().parse_args(arguments)
    call.func(call)


def _read(file: Path) -> str:
    return file.read_text().strip()


if __name__ == "__main__":
    root = Path(sys.argv[1])
    create_databases(root, sys.argv[2])
    airflow("db", "migrate")
    airflow(
        *("users", "create", "--username", "admin", "--role", "Admin"),
        *("--firstname", "Airflow", "--lastname", "Admin", "--email", "admin@example.com"),
        *("--password", _read(root / "admin/airflow-password")),
    )
