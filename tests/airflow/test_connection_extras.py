"""A connection's extras reach the driver, in every form that a connection comes in."""

import json
from urllib.parse import urlencode

import pytest
import sqlalchemy as sa

from scorewatch.common.errors import ServiceError, UsageError
from scorewatch.config.source import Source
from tests.sources.reading import read
from tests.support.postgres import postgres_server

TLS = {"sslmode": "require", "connect_timeout": 10}
IS_ENCRYPTED = Source(
    sql="select ssl from pg_stat_ssl where pid = pg_backend_pid()", connection="dwh"
)


@pytest.fixture(scope="module")
def postgres_with_tls():
    with postgres_server() as server:
        server.offer_tls()
        yield server


@pytest.fixture(params=["json", "json with text extras", "uri"])
def connect(request, monkeypatch):

    def is_encrypted(server, extras):
        url = sa.make_url(server.new_database()).set(drivername="postgres")
        text = extras if isinstance(extras, str) else json.dumps(extras)
        fields = {"conn_type": "postgres", "login": url.username, "password": url.password}
        fields |= {"host": url.host, "port": url.port, "schema": url.database}
        given = json.dumps(fields | {"extra": extras if request.param == "json" else text})
        if request.param == "uri":
            given = f"{url.render_as_string(hide_password=False)}?{urlencode({'__extra__': text})}"
        monkeypatch.setenv("AIRFLOW_CONN_DWH", given)
        return read(IS_ENCRYPTED, {"ssl": "number"})["ssl"] == [1]

    return is_encrypted


def test_a_server_without_tls_gets_no_connection_that_requires_it(connect, postgres):
    with pytest.raises(ServiceError, match="server does not support ssl"):
        connect(postgres, TLS)
    assert not connect(postgres, {"connect_timeout": 10, "cursor": "dictcursor", "sslcert": None})


def test_the_extras_decide_whether_tls_is_used(connect, postgres_with_tls):
    assert connect(postgres_with_tls, TLS | {"keepalives": True})
    assert not connect(postgres_with_tls, TLS | {"sslmode": "disable"})


@pytest.mark.parametrize(
    ("extras", "message"),
    [({"ssl": True}, "does not know: ssl"), ("{'sslmode': 'require'}", "not a JSON object")],
)
def test_extras_that_cannot_be_used_are_refused(connect, postgres, extras, message):
    with pytest.raises(UsageError, match=message):
        connect(postgres, extras)


def test_another_driver_gets_its_options_too(tmp_path, monkeypatch):
    (tmp_path / "a.db").touch()
    source, url = Source(sql="select 1 as id", connection="dwh"), f"sqlite:///{tmp_path}/a.db?"
    monkeypatch.setenv("AIRFLOW_CONN_DWH", url + urlencode({"__extra__": '{"timeout": 3}'}))
    assert read(source, {"id": "id"}) == {"id": ["1"]}
    monkeypatch.setenv("AIRFLOW_CONN_DWH", url + urlencode({"__extra__": '{"encrypt": true}'}))
    with pytest.raises(UsageError, match="option that its driver does not take"):
        read(source, {"id": "id"})
