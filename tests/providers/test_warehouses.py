"""Databases that cannot run here: what their real providers hand to their real drivers.

Trino's driver talks to a server on loopback. The others' `connect` is replaced.
"""

import json
from datetime import date, datetime
from decimal import Decimal
from types import SimpleNamespace
from unittest.mock import Mock, create_autospec

import databricks.sql.client
import oracledb
import pyarrow as pa
import pymssql
import pytest
import snowflake.connector
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from databricks.sql.exc import ServerOperationError
from google.api_core.exceptions import NotFound
from google.cloud import bigquery
from snowflake.connector.errors import DatabaseError, ProgrammingError

from scorewatch.common.errors import DataError, LoginError, QueryError, TransientError
from scorewatch.config.source import Source
from tests.sources.reading import read
from tests.support.needs import free_port

DAY = date(2026, 3, 25)
LOGIN = {"login": "monitor", "password": "hunter2"}
TABLE = pa.table({"ID": pa.array([7], pa.int8()), "PD": [Decimal("0.25")]})
DESCRIPTION = [("ID", oracledb.DB_TYPE_NUMBER), ("PD", oracledb.DB_TYPE_NUMBER)]
EXPECTED = {"id": ["7"], "pd": [0.25]}
ZONE = "Australia/Sydney"
SENT = "select * from scores where day = (DATE '2026-03-25')"


def rows(text="select * from scores where day = :date;"):
    return read(
        Source(sql=text, connection="dwh"), {"id": "id", "pd": "number"}, DAY, timezone=ZONE
    )


@pytest.fixture
def replace(monkeypatch):
    """Gives the driver's `connect` and its cursor, with the methods of the real ones only."""

    def replace(driver, connection_class, cursor_class):
        connection = create_autospec(connection_class, instance=True)
        connection.cursor.return_value = cursor = create_autospec(cursor_class, instance=True)
        cursor.description = DESCRIPTION
        cursor.fetchmany.side_effect = [[(7, Decimal("0.25"))], []]
        monkeypatch.setattr(driver, "connect", connect := Mock(return_value=connection))
        return connect, cursor

    return replace


def statements(cursor):
    return [call.args[0] for call in cursor.execute.call_args_list]


def assert_explained(kind, said):
    with pytest.raises(kind, match=said) as error:
        rows()
    assert not any(secret in str(error.value) for secret in LOGIN.values())


def test_sql_server(define, replace):
    define(
        "mssql", host="127.0.0.1", port=1433, schema="risk", **LOGIN, extra={"tds_version": "7.4"}
    )
    connect, cursor = replace(pymssql, pymssql.Connection, pymssql.Cursor)
    assert rows() == EXPECTED
    given = connect.call_args.kwargs
    assert (given["database"], given["password"], given["tds_version"]) == (
        "risk",
        "hunter2",
        "7.4",
    )
    assert statements(cursor) == ["select * from scores where day = (CAST('2026-03-25' AS DATE))"]
    connect.return_value.commit.assert_not_called()
    with pytest.raises(QueryError, match="holds EXEC"):
        rows("select [delete] from scores exec('drop table scores')")
    cursor.execute.side_effect = pymssql.ProgrammingError(208, b"Invalid object name 'scores'.")
    assert_explained(DataError, r"no such table.*\(SQL Server 208\): scores")
    connect.side_effect = pymssql.OperationalError((18456, b"Login failed for user 'monitor'."))
    assert_explained(LoginError, r"authentication failed \(SQL Server 18456\)")


def test_oracle(define, replace):
    define("oracle", host="127.0.0.1", port=1521, **LOGIN, extra={"service_name": "RISK"})
    connect, cursor = replace(oracledb, oracledb.Connection, oracledb.Cursor)
    assert rows() == EXPECTED
    assert "(SERVICE_NAME=RISK)" in connect.call_args.kwargs["dsn"]
    assert statements(cursor) == [
        f"ALTER SESSION SET TIME_ZONE = '{ZONE}'",
        "SET TRANSACTION READ ONLY",
        SENT,
    ]
    cursor.description = [("AT", oracledb.DB_TYPE_TIMESTAMP_TZ), ("ON", oracledb.DB_TYPE_DATE)]
    cursor.fetchmany.side_effect = [[(datetime(2026, 3, 24, 20),) * 2], []]
    days = read(
        Source(sql="select * from t", connection="dwh"), {"at": "date", "on": "date"}, timezone=ZONE
    )
    assert days == {"at": [DAY], "on": [date(2026, 3, 24)]}
    assert statements(cursor)[-1].startswith('SELECT SYS_EXTRACT_UTC("AT") AS "AT", "ON" FROM (')
    refusal = oracledb._Error("ORA-01017: invalid credential for monitor", code=1017)
    connect.side_effect = oracledb.DatabaseError(refusal)
    assert_explained(LoginError, r"authentication failed \(ORA-01017\)")


@pytest.mark.parametrize("conn_type", ["mssql", "oracle"])
def test_a_real_driver_that_finds_no_server_may_try_again(define, conn_type):
    define(conn_type, host="127.0.0.1", port=free_port(), schema="risk", **LOGIN)
    assert_explained(TransientError, "cannot reach the database")


def test_snowflake(define, replace):
    extra = {"account": "acme", "warehouse": "small", "database": "risk", "role": "reader"}
    define("snowflake", schema="public", **LOGIN, extra=extra)
    driver = snowflake.connector
    connect, cursor = replace(driver, driver.SnowflakeConnection, driver.cursor.SnowflakeCursor)
    cursor.fetch_arrow_batches.return_value = iter([TABLE])
    assert rows() == EXPECTED
    assert connect.call_args.kwargs.items() >= (extra | {"schema": "public"}).items()
    assert statements(cursor) == [f"ALTER SESSION SET TIMEZONE = '{ZONE}'", SENT]
    cursor.fetchmany.assert_not_called()
    missing = "Object 'SCORES' does not exist or not authorized."
    cursor.execute.side_effect = ProgrammingError(missing, 2003, "42S02")
    assert_explained(DataError, r"no such table.*Snowflake 2003.*SCORES")
    wrong = "Failed to connect to DB. Incorrect username or password was specified."
    connect.side_effect = DatabaseError(wrong, 250001, "08001")
    assert_explained(LoginError, r"authentication failed \(Snowflake 250001")


def test_databricks(define, replace):
    path, driver = "/sql/1.0/warehouses/1", databricks.sql
    define("databricks", host="127.0.0.1", password="hunter2", extra={"http_path": path})
    connect, cursor = replace(driver, driver.client.Connection, driver.client.Cursor)
    cursor.fetchmany_arrow.side_effect = [TABLE, TABLE[:0]]
    assert rows() == EXPECTED
    assert connect.call_args.args == ("127.0.0.1", path, "hunter2")
    assert statements(cursor) == [f"SET TIME ZONE '{ZONE}'", SENT]
    missing = "[TABLE_OR_VIEW_NOT_FOUND] The table `scores` cannot be found. SQLSTATE: 42P01;"
    cursor.execute.side_effect = ServerOperationError(missing)
    assert_explained(DataError, r"no such table.*\(SQLSTATE 42P01\): scores")


@pytest.mark.parametrize("conn_type", ["google_cloud_platform", "gcpbigquery"])
def test_bigquery(define, monkeypatch, conn_type):
    pem = (
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption(),
    )
    key = {"type": "service_account", "project_id": "acme", "client_email": "robot@acme.invalid"}
    key["private_key"] = rsa.generate_private_key(65537, 2048).private_bytes(*pem).decode()
    key["token_uri"] = f"http://127.0.0.1:{free_port()}/token"
    define(conn_type, extra={"keyfile_dict": json.dumps(key), "location": "EU"})
    result = create_autospec(bigquery.table.RowIterator, instance=True)
    result.schema = [bigquery.SchemaField("ID", "INTEGER"), bigquery.SchemaField("PD", "NUMERIC")]
    result.to_arrow_iterable.return_value = TABLE.to_batches()
    query = create_autospec(bigquery.Client.query)
    query.return_value = SimpleNamespace(result=lambda: result)
    monkeypatch.setattr(bigquery.Client, "query", query)
    assert rows() == EXPECTED
    client, text = query.call_args.args
    assert (client.project, client.location, text) == (
        "acme",
        "EU",
        f"SET @@time_zone = '{ZONE}';\n{SENT}",
    )
    assert client._credentials.service_account_email == key["client_email"]
    query.side_effect = NotFound("Not found: Table acme:risk.scores")
    assert_explained(DataError, r"no such table.*\(HTTP 404\)")


def test_trino(define, web):
    def column(name, kind):
        return {"name": name, "type": kind, "typeSignature": {"rawType": kind, "arguments": []}}

    extra = {"catalog": "lake", "session_properties": {"query_max_run_time": "1h"}}
    define(
        "trino", host="127.0.0.1", port=web.server_port, schema="risk", login="monitor", extra=extra
    )
    answer = {"id": "1", "infoUri": "", "stats": {}}
    columns = [column("id", "bigint"), column("pd", "double")]
    web.answer = json.dumps(answer | {"columns": columns, "data": [[7, 0.25]]})
    assert rows() == EXPECTED
    assert web.accepted == [("/v1/statement", text) for text in (f"SET TIME ZONE '{ZONE}'", SENT)]
    assert (web.headers["X-Trino-Catalog"], web.headers["X-Trino-Schema"]) == ("lake", "risk")
    missing = {"errorType": "USER_ERROR", "errorName": "TABLE_NOT_FOUND"}
    missing["message"] = "Table 'lake.risk.scores' does not exist"
    web.answer = json.dumps(answer | {"error": missing})
    assert_explained(DataError, r"no such table.*\(TABLE_NOT_FOUND\): scores")
    web.statuses["/v1/statement"] = 401
    assert_explained(LoginError, "authentication failed")
