import json
from datetime import date

import pytest
import sqlalchemy as sa

from scorewatch.common.errors import DataError, QueryError, ServiceError, UsageError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Column
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import header, scan
from tests.sources.reading import UNREADABLE, read
from tests.support.needs import free_port

DAY = date(2026, 3, 25)
KINDS = {"id": "id", "day": "date", "PD": "number", "home": "level"}


def create_source(text):
    return Source(sql=text, url_env="WAREHOUSE")


def create_table(url, monkeypatch):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("create table s (id int, day date, pd numeric, home text)")
        connection.exec_driver_sql(
            "insert into s values (1, '2026-03-24', 1.234, 'a,\"b\"\nc'),"
            " (2, '2026-03-25', null, 'NA'), (3, '2026-03-26', 2, null)"
        )
    monkeypatch.setenv("WAREHOUSE", url)
    return sa.make_url(url)


@pytest.fixture
def on_postgres(postgres, monkeypatch):
    return create_table(postgres.new_database(), monkeypatch)


@pytest.fixture
def on_sqlite(tmp_path, monkeypatch):
    return create_table(f"sqlite:///{tmp_path}/warehouse.db", monkeypatch)


@pytest.fixture(params=["on_postgres", "on_sqlite"])
def warehouse(request):
    return request.getfixturevalue(request.param)


def test_query_returns_all_rows(warehouse):
    source = create_source("select * from s where ' :x 100%' <> '' order by id; -- all")
    assert read(source, KINDS) == {
        "id": ["1", "2", "3"],
        "day": [date(2026, 3, 24), DAY, date(2026, 3, 26)],
        "PD": [1.234, None, 2],
        "home": ['a,"b"\nc', "NA", None],
    }
    assert read(source, {"pd": "number"}) == {"pd": [1.234, None, 2]}
    assert read(source, KINDS, share=(1, 2)) == {}
    assert header(source, find_parts(source)[0]) == ["id", "day", "pd", "home"]


def test_dates_are_bound(warehouse):
    one_day = create_source("select * from s where day = :date")
    assert read(one_day, KINDS, DAY)["id"] == ["2"]
    assert read(one_day, KINDS, date(2020, 1, 1)) == {name: [] for name in KINDS}
    span = create_source("select * from s where day between :first_day and :last_day")
    assert read(span, KINDS, days=(DAY, date(2026, 4, 1)))["id"] == ["2", "3"]
    assert read(span, KINDS)["id"] == ["1", "2", "3"]


@pytest.mark.parametrize("text", ["delete from s returning id", "select * from absent"])
def test_query_that_writes_or_is_wrong_fails_and_changes_nothing(warehouse, text):
    with pytest.raises(DataError, match="the query on WAREHOUSE failed"):
        read(create_source(text), KINDS)
    assert len(read(create_source("select id from s"), KINDS)["id"]) == 3


@pytest.mark.parametrize(
    "text",
    [
        "select 1; delete from s",
        "with gone as (delete from s returning id) select * from gone",
        "select * into copy from s",
        "select id from s drop table s",
        "call tidy()",
        "-- select",
        "select 'unclosed",
    ],
)
def test_anything_but_one_query_is_rejected_before_connecting(monkeypatch, text):
    monkeypatch.setenv("WAREHOUSE", f"postgresql://127.0.0.1:{free_port()}/none")
    with pytest.raises(QueryError, match=r"one query that only reads|never closed"):
        read(create_source(text), KINDS)


def test_write_keywords_in_quotes_and_comments_are_accepted(warehouse):
    text = """/* drop; */ with t as (select id as "update", '; delete' as home from s)
    select t."update" as id, home from t where t."update" = 1;; -- insert"""
    assert read(create_source(text), KINDS) == {"id": ["1"], "home": ["; delete"]}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("select * from absent", r"no such table.* \(SQL(STATE 42P01|ITE_ERROR)\).*absent"),
        ("select absent from s", r"no such column \(SQL(STATE 42703|ITE_ERROR)\).*absent"),
        ("select from from", r"syntax.* \(SQL(STATE 42601|ITE_ERROR)\)"),
    ],
)
def test_error_gives_its_code_and_what_it_means(warehouse, text, said):
    with pytest.raises(DataError, match=said):
        read(create_source(text), KINDS)


def test_long_result_arrives_whole_in_several_batches(on_postgres):
    source = create_source(
        "select n as id, repeat('x', 500) as home from generate_series(1, 20000) n"
    )
    columns = [Column("id", "id"), Column("home", "level")]
    batches = list(scan(source, find_parts(source), columns, lambda b: b.ids["id"].to_pylist()))
    assert len(batches) > 1
    assert sorted(id_ for ids in batches for id_ in ids) == list(range(1, 20001))


def test_postgres_runs_the_query_read_only(on_postgres):
    source = create_source("select current_setting('transaction_read_only') as home")
    assert read(source, KINDS) == {"home": ["on"]}


def test_postgres_types_keep_their_meaning(on_postgres):
    source = create_source(
        "select 12345678901234567890123.0 as id, 0.50 as rate, true as flag, 0.5::real as r,"
        " timestamptz '2026-03-24 23:00+00' as day, :date::text as bound, 'NaN'::float as n,"
        " '-Infinity'::float as low, 1234.5::money as cash, array[1] as list"
    )
    kinds = {"id": "id", "rate": "level", "flag": "level", "day": "date", "bound": "date"}
    kinds |= dict.fromkeys(["r", "n", "low", "cash", "list"], "number")
    assert {
        name: value for name, (value,) in read(source, kinds, DAY, timezone="Asia/Tokyo").items()
    } == {
        **{"id": "12345678901234567890123", "rate": "0.5", "flag": "1", "day": DAY, "bound": DAY},
        **{"r": 0.5, "n": None, "low": float("-inf"), "cash": 1234.5, "list": UNREADABLE},
    }


def test_sqlite_may_mix_types_in_a_column(on_sqlite):
    source = create_source("values (1.234), ('0,5'), ('x'), (null)")
    assert read(source, {"column1": "number"}) == {"column1": [1.234, 0.5, UNREADABLE, None]}


def test_failing_row_is_not_quoted(on_postgres):
    with pytest.raises(DataError, match=r"cannot be converted.*\(SQLSTATE 22P02\)") as error:
        read(create_source("select home::int as id from s where id = 2"), KINDS)
    assert "NA" not in str(error.value)


def test_connection_error_omits_the_url(on_postgres, monkeypatch):
    for url, cause in [
        (on_postgres.set(password="hunter2"), "authentication failed"),
        (on_postgres.set(port=free_port()), "connection refused"),
    ]:
        monkeypatch.setenv("WAREHOUSE", url.render_as_string(hide_password=False))
        with pytest.raises(ServiceError) as error:
            read(create_source("select 1"), KINDS)
        assert str(error.value) == f"cannot reach the database for the query on WAREHOUSE: {cause}"


def test_connection_lost_midway_is_an_error(on_postgres):
    source = create_source(
        "select case when n = 50000 then pg_terminate_backend(pg_backend_pid())::int else n end"
        " as id from generate_series(1, 100000) n"
    )
    with pytest.raises(ServiceError, match="cannot reach"):
        read(source, KINDS)


def test_connection_comes_from_airflow_or_its_variable(on_postgres, monkeypatch):
    source = Source(sql="select id from s where id = 1", connection="dwh")
    with pytest.raises(UsageError, match="AIRFLOW_CONN_DWH"):
        read(source, KINDS)
    url = on_postgres.set(drivername="postgres")
    as_json = {"conn_type": "postgres", "login": url.username, "password": url.password}
    as_json |= {"host": url.host, "port": url.port, "schema": url.database}
    for given in (url.render_as_string(hide_password=False), json.dumps(as_json)):
        monkeypatch.setenv("AIRFLOW_CONN_DWH", given)
        assert read(source, KINDS) == {"id": ["1"]}


def test_parameter_in_comment_or_quotes_is_not_substituted(warehouse):
    source = create_source(
        "select id, ':date' as home /* :last_day */ from s -- it's not day = :date"
    )
    assert not source.has_date_parameter
    assert read(source, KINDS)["home"] == [":date"] * 3
    assert read(create_source("-- it's :date\nselect id from s where day = :date"), KINDS, DAY) == {
        "id": ["2"]
    }
