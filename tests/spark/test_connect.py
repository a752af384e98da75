"""Through Spark Connect, with queries in its catalogue."""

import re
from datetime import date

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from scorewatch.ledger.spark_sql import PORTABLE_FUNCTIONS, translate_to_spark
from tests.spark.engines import assert_equal, exports
from tests.support.lender import REVENUE, applicants
from tests.support.needs import free_port

EVENTS = {"layout": "events", "label": "bad", "date": "on_day", "window": "10 days"}


def test_queries_in_the_catalogue_give_the_figures_of_the_same_rows_in_files(lender, connect):
    days = pd.date_range("2026-01-29", "2026-01-31")
    scores = pd.concat(applicants(900, day.day).assign(day=day.date()) for day in days)
    events = scores.query("bad == 1")[["id", "bad"]]
    events["on_day"] = (pd.Timestamp("2026-02-01") + pd.to_timedelta(events.id % 11, "D")).dt.date
    lender.write("scores/all.parquet", scores.drop(columns="bad"))
    lender.write("outcomes/all.parquet", events)
    lender.describe(
        scores={
            "path": "scores/all.parquet",
            "date": "day",
            "booked": "all",
            "until": "2026-01-31",
        },
        outcomes=EVENTS | {"path": "outcomes/all.parquet"},
        revenue=REVENUE,
    )

    def nights(lender):
        lender.run("2026-02-11", "2026-01-29")

    expected = exports(lender, "local", nights)
    # Named as the cohort query's own views are, which must not hide them.
    tables = {"accounts": "scores/all", "outcomes": "outcomes/all", "sample": "development"}
    for table, file in tables.items():
        rows = connect.read.parquet(f"{lender.folder}/{file}.parquet")
        rows.repartition(2).write.saveAsTable(table)
    wanted = "SELECT * FROM accounts WHERE day BETWEEN :first_day AND :last_day"
    lender.describe(
        development={"path": None, "sql": "SELECT * FROM sample"},
        scores={"path": None, "sql": wanted},
        outcomes={"path": None, "sql": "SELECT * FROM outcomes"},
    )
    assert_equal(exports(lender, "spark", nights), expected)
    assert {"auc", "iv"} <= set(expected["measurements"].metric)


@pytest.mark.parametrize(
    ("sql", "cause"),
    [("SELECT * FROM nowhere", "TABLE_OR_VIEW_NOT_FOUND"), ("DROP TABLE sample", "only reads")],
)
def test_a_wrong_query_is_explained(lender, connect, sql, cause):
    lender.describe(engine="spark", development={"path": None, "sql": sql})
    assert cause in lender.command("freeze").err


def test_a_server_that_is_down_is_named_without_its_token(lender, monkeypatch):
    address = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("SCOREWATCH_SPARK_URL", f"sc://{address}/;token=s3cret")
    lender.describe(engine="spark").deliver("2026-01-31")
    said = lender.run("2026-01-31", status=1).err
    assert f"Spark does not answer at {address}" in said
    assert "s3cret" not in said


def test_portable_functions_give_duckdb_results(connect):
    rows = pa.table(
        {
            "id": [1, 2, 3, 4],
            "grade": [3, None, 3, -4],
            "score": [0.125, float("nan"), None, -2.5],
            "name": ["AbC", None, "É", ""],
            "day": [date(2024, 2, 1), date(2023, 12, 31), None, date(2024, 3, 31)],
        }
    )
    row_query = """SELECT abs(grade), coalesce(grade, 0), nullif(grade, 3), if(grade > 0, 1, 2),
        greatest(grade, id), least(grade, id), round(score, 2), round(score), lower(name),
        score IS NOT NULL AND isnan(score), CAST(grade AS DECIMAL(20, 0)), CAST(id AS VARCHAR),
        year(day), month(day), last_day(day), date_diff('day', DATE '2024-01-31', day),
        lag(grade) OVER (ORDER BY id), lead(grade) OVER (ORDER BY id),
        rank() OVER (ORDER BY grade), row_number() OVER (ORDER BY grade DESC, id)
        FROM sample_rows ORDER BY id"""
    aggregate_query = """SELECT avg(grade), bit_or(grade), bool_and(grade > 0), bool_or(grade > 0),
        count(grade), max(name), min(day), sum(grade) FROM sample_rows"""
    assert set(re.findall(r"(\w+)\(", (row_query + aggregate_query).lower())) == PORTABLE_FUNCTIONS
    connect.createDataFrame(rows).createTempView("sample_rows")
    with duckdb.connect() as database:
        database.register("sample_rows", rows)
        for query in (row_query, aggregate_query):
            actual_rows = connect.sql(translate_to_spark(query, {})).collect()
            # The reprs are compared, since NaN differs from itself.
            assert repr([*map(tuple, actual_rows)]) == repr(database.sql(query).fetchall())
