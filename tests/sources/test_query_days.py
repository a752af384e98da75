"""Which business day a query's rows fall on, and what waiting for them fetches."""

from datetime import date

import pandas as pd
import pytest
import sqlalchemy as sa

from scorewatch.pipeline.schedule import has_arrived
from scorewatch.sources.convert import Converter
from tests.support.lender import applicants

ROWS_PER_DAY = 240


@pytest.fixture
def engine(request, tmp_path, monkeypatch):
    """A database with a row every 6 minutes of 5 to 8 January 2026, in Sydney."""
    is_postgres = request.param == "postgresql"
    url = (
        request.getfixturevalue("postgres").new_database()
        if is_postgres
        else f"sqlite:///{tmp_path}/w.db"
    )
    monkeypatch.setenv("WAREHOUSE", url)
    local = pd.date_range(
        "2026-01-05", periods=4 * ROWS_PER_DAY, freq="6min", tz="Australia/Sydney"
    )
    utc = local.tz_convert("UTC")
    rows = applicants(len(local), 1).assign(
        scored_at=utc if is_postgres else utc.strftime("%FT%TZ"),
        local_time=local.tz_localize(None),
        scored_on=local.date,
        day_text=local.strftime("%d %b %Y"),
        utc_day=utc.date,
    )
    rows.to_sql("scored", engine := sa.create_engine(url, poolclass=sa.NullPool), index=False)
    return engine


def use_query(lender, condition, date_column, timezone="Australia/Sydney"):
    sql = f"select * from scored where {condition};"
    scores = {"path": None, "sql": sql, "url_env": "WAREHOUSE", "date": date_column}
    return lender.describe(scores=scores, timezone=timezone)


@pytest.mark.parametrize(
    ("engine", "condition", "timezone"),
    [
        ("sqlite", "date(scored_at) between :first_day and :last_day", "Australia/Sydney"),
        ("sqlite", "date(scored_at) between :first_day and :last_day", "UTC"),
        ("postgresql", "utc_day between :first_day and :last_day", "Australia/Sydney"),
        ("postgresql", "scored_at::date = :date", "Australia/Sydney"),
    ],
    indirect=["engine"],
)
def test_each_day_has_all_its_rows_whatever_zone_the_query_uses(
    engine, lender, condition, timezone
):
    use_query(lender, condition, "scored_at", timezone).run("2026-01-06")
    assert lender.figures("2026-01-06").n["psi"] == ROWS_PER_DAY
    assert "2026-01-07" not in set(lender.export("measurements").period)


@pytest.mark.parametrize(
    ("engine", "condition", "date_column", "max_rows"),
    [
        ("postgresql", "true", "SCORED_AT", 2),
        ("postgresql", "true", "local_time", 2),
        ("postgresql", "scored_on between :first_day and :last_day", "scored_on", 2),
        ("postgresql", "scored_on = :date", None, 1),
        ("sqlite", "scored_on = :date", None, 1),
        ("sqlite", "true", "day_text", 5),
    ],
    indirect=["engine"],
)
def test_waiting_does_not_fetch_the_result(
    engine, lender, monkeypatch, condition, date_column, max_rows
):
    model = use_query(lender, condition, date_column).model
    row_counts, convert = [], Converter.convert

    def convert_and_count(self, rows, columns):
        if columns or not self.columns:
            row_counts.append(len(rows))
        return convert(self, rows, columns)

    monkeypatch.setattr(Converter, "convert", convert_and_count)
    for day, expected in {4: False, 5: True, 8: True, 9: False}.items():
        row_counts.clear()
        assert has_arrived(model, date(2026, 1, day)) == expected
        assert max(row_counts) <= max_rows
