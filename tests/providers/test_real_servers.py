"""PostgreSQL, MariaDB and S3, through their providers' hooks and connections with extras."""

from datetime import date

import pandas as pd
import pytest
import sqlalchemy as sa
import yaml

from scorewatch.common.errors import DataError, LoginError, QueryError, TransientError
from scorewatch.config.source import Source
from scorewatch.sources.filesystems import s3_settings
from tests.sources.reading import put, read
from tests.support.lending_club import assert_expected_figures, monitor
from tests.support.mariadb import PASSWORD, mariadb_server
from tests.support.needs import free_port, public_data
from tests.support.postgres import postgres_server
from tests.support.s3 import new_bucket

# Some of these are for the hook alone, and no driver would take them.
EXTRAS = {
    "postgres": {"sslmode": "require", "connect_timeout": 10, "cursor": "dictcursor", "iam": False},
    "mysqlclient": {"charset": "utf8mb4", "cursor": "dictcursor", "ssl": {"cipher": "HIGH"}},
    "mysql-connector": {"client": "mysql-connector-python", "ssl_disabled": False},
}


@pytest.fixture(scope="module")
def postgres_url():
    with postgres_server() as server:
        server.offer_tls()
        yield sa.make_url(server.new_database())


@pytest.fixture(scope="module")
def mariadb_url():
    with mariadb_server() as port:
        yield sa.URL.create("mysql+pymysql", "reader", PASSWORD, "127.0.0.1", port, "risk")


class Server:
    def __init__(self, client, url, define):
        self.is_postgres, self.url, self._define = client == "postgres", url, define
        self._extra = EXTRAS[client]
        self.engine = sa.create_engine(url, poolclass=sa.NullPool)
        self.connect()

    def connect(self, **changes):
        url, conn_type = self.url, "postgres" if self.is_postgres else "mysql"
        fields = {"login": url.username, "password": url.password, "schema": url.database}
        fields |= {"host": url.host, "port": url.port, "extra": self._extra}
        self._define(conn_type, **fields | changes)


@pytest.fixture(params=list(EXTRAS))
def server(request, define):
    url = request.getfixturevalue("postgres_url" if request.param == "postgres" else "mariadb_url")
    return Server(request.param, url, define)


def rows(text, kinds, day=None):
    return read(Source(sql=text, connection="dwh"), kinds, day)


@pytest.mark.parametrize("server", ["postgres", "mysqlclient"], indirect=True)
def test_lending_club_gives_the_independently_computed_figures(server, tmp_path):
    folder = public_data("data/lending_club")
    keys = yaml.safe_load((folder / "lifetime.yaml").read_text())
    for table in ("development", "scores", "outcomes"):
        file = folder / keys[table].pop("path")
        keys[table] |= {"sql": f"select * from {table}", "connection": "dwh"}
        frame = pd.read_csv(file, keep_default_na=False, na_values=[""])
        dates = {column: sa.Date for column in frame if column.endswith("_on")}
        frame = frame.assign(**{column: pd.to_datetime(frame[column]).dt.date for column in dates})
        frame.to_sql(table, server.engine, index=False, dtype=dates)
    keys["scores"]["sql"] += " where issued_on between :first_day and :last_day"
    (model := tmp_path / "model.yaml").write_text(yaml.safe_dump(keys))
    monitor(model)
    assert_expected_figures(model)


def test_the_extras_turn_on_tls(server):
    status = "information_schema.session_status where variable_name = 'ssl_version'"
    text = f"select variable_value as tls from {status}"
    if server.is_postgres:
        text = "select version as tls from pg_stat_ssl where pid = pg_backend_pid()"
    assert rows(text, {"tls": "level"})["tls"][0].startswith("TLS")


def test_values_keep_their_meaning(server):
    text = "select 12345678901234567890 as id, 0.25 as pd, :date as day, '100% é' as note"
    kinds, day = {"id": "id", "pd": "number", "day": "date", "note": "level"}, date(2026, 3, 25)
    expected = {"id": ["12345678901234567890"], "pd": [0.25], "day": [day], "note": ["100% é"]}
    assert rows(text, kinds, day) == expected


@pytest.mark.parametrize("server", ["mysqlclient", "mysql-connector"], indirect=True)
def test_mysql_timestamps_fall_on_business_days_across_a_clock_change(server):
    # 00:30 on 15 January, and 23:30 on 15 July, in Sydney. The server has no time zone tables.
    with server.engine.begin() as connection:
        connection.exec_driver_sql("set time_zone = '+00:00'")
        connection.exec_driver_sql(
            "create or replace table moments (utc timestamp, local datetime)"
        )
        for text in ("2026-01-14 13:30", "2026-07-15 13:30"):
            connection.exec_driver_sql(f"insert into moments values ('{text}', '{text}')")
    source = Source(sql="select * from moments order by utc", connection="dwh")
    assert read(source, {"utc": "date", "local": "date"}, timezone="Australia/Sydney") == {
        "utc": [date(2026, 1, 15), date(2026, 7, 15)],
        "local": [date(2026, 1, 14), date(2026, 7, 15)],
    }
    source = Source(sql="select * from moments where date(utc) = :date", connection="dwh")
    day = date(2026, 1, 15)
    assert read(source, {"utc": "date"}, day, timezone="Australia/Sydney") == {"utc": [day]}


@pytest.mark.parametrize(
    ("text", "changes", "kind", "said"),
    [
        ("select * from absent", {}, DataError, r"no such table.*(42P01|MySQL 1146).*absent"),
        ("select absent", {}, QueryError, r"no such column.*(42703|MySQL 1054).*absent"),
        ("select 1", {"password": "hunter2"}, LoginError, "authentication failed"),
        ("select 1", {"port": free_port()}, TransientError, "refused|is down"),
    ],
    ids=["table", "column", "password", "down"],
)
def test_a_fault_is_explained(server, text, changes, kind, said):
    server.connect(**changes)
    with pytest.raises(kind, match=said) as error:
        rows(text, {"id": "id"})
    assert not any(secret in str(error.value) for secret in ("hunter2", server.url.username))


def test_s3_is_read_with_the_keys_of_an_assumed_role(s3, define):
    put(path := f"{new_bucket(s3)}/a.csv", b"id\n1\n")
    endpoint = {"endpoint_url": s3["AWS_ENDPOINT_URL"]}
    extra = {"role_arn": "arn:aws:iam::123456789012:role/monitor", "region_name": "us-east-1"}
    extra["service_config"] = {"sts": endpoint, "s3": endpoint}
    define("aws", login="testing", password="testing-secret", extra=extra)
    assert read(Source(path=path, connection="dwh"), {"id": "id"}) == {"id": ["1"]}
    assert s3_settings("dwh").access_key.startswith("ASIA")
