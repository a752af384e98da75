"""Connect to a source's database through its Airflow provider, or else a SQLAlchemy URL."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import sqlalchemy as sa

from scorewatch.common.errors import UsageError
from scorewatch.config.source import Source
from scorewatch.connections import find_provider_hook, parse_connection_extras, require_connection
from scorewatch.sources.databases.vendors import (
    BIGQUERY,
    POSTGRES,
    REDSHIFT,
    SQLITE,
    Vendor,
    get_vendor,
)

if TYPE_CHECKING:
    from scorewatch.connections import Connection


class Warehouse(NamedTuple):
    vendor: Vendor
    # Returns the driver's connection.
    connect: Callable[[], Any]


def resolve_warehouse(source: Source) -> Warehouse:
    """Look up the source's `connection` or `url_env`, without connecting."""
    if source.connection:
        connection = require_connection(source.connection)
        extras = parse_connection_extras(connection)
        vendor = get_vendor(connection.conn_type or "", connection.host)
        if vendor is POSTGRES and extras.get("redshift"):
            vendor = REDSHIFT
        return Warehouse(
            vendor, partial(_connect_by_airflow_connection, connection, extras, vendor)
        )
    if not (url_text := os.environ.get(source.url_env or "")):
        raise UsageError(f"set the environment variable {source.url_env} to the database's URL")
    try:
        url = sa.make_url(url_text)
    except sa.exc.ArgumentError, ValueError:
        raise UsageError(f"{source.url_env} holds no valid URL") from None
    return Warehouse(get_vendor(url.drivername, url.host), partial(_connect_by_url, url, {}))


def _connect_by_airflow_connection(
    connection: Connection, extras: dict[str, Any], vendor: Vendor
) -> Any:
    # SQLite's hook would make a file that is missing.
    if vendor is not SQLITE and (hook := find_provider_hook(connection)):
        if vendor is BIGQUERY:  # whose client gives Arrow, as its cursor does not
            return hook.get_client(hook.project_id, hook.location)
        if not hasattr(hook, "get_records"):
            raise UsageError(f"the connection {connection.conn_id} is not that of a database")
        return hook.get_conn()
    # No extra may be lost, since one may ask for TLS. `cursor` is only for a hook's own rows.
    extras = {key: value for key, value in extras.items() if value is not None and key != "cursor"}
    url_options = {key: value for key, value in extras.items() if isinstance(value, str)}
    # Airflow's form for SQLite has the file's path as its host.
    is_file = vendor is SQLITE
    url = sa.URL.create(
        connection.conn_type or "",
        connection.login or None,
        connection.password or None,
        None if is_file else connection.host or None,
        connection.port,
        connection.schema or (connection.host if is_file else None),
        url_options,
    )
    return _connect_by_url(url, {key: extras[key] for key in extras.keys() - url_options.keys()})


def _connect_by_url(url: sa.URL, options: dict[str, Any]) -> Any:
    """Connect to `url`. `options` has the driver's arguments that are not text."""
    vendor = get_vendor(url.drivername, None)
    if vendor is POSTGRES:
        import psycopg

        address = url.translate_connect_args(username="user", database="dbname")
        settings: dict[str, Any] = {"connect_timeout": 10, "keepalives_idle": 60}
        settings |= {**address, **url.query, **options, "client_encoding": "utf8"}
        # libpq spells true as 1.
        settings |= {key: int(value) for key, value in settings.items() if isinstance(value, bool)}
        return psycopg.connect(**settings)
    if vendor is SQLITE:
        if "uri" not in url.query and not Path(url.database or "").is_file():
            raise FileNotFoundError("no such file")
        # An abandoned result may be closed by any thread.
        options = options | {"check_same_thread": False}
    pooled = sa.create_engine(url, poolclass=sa.NullPool, connect_args=options).raw_connection()
    pooled.detach()
    return pooled.dbapi_connection
