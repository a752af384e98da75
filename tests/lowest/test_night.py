"""Nights that use every dependency, for `make test-lowest` to run on the oldest that we allow."""

import subprocess
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

import scorewatch as sw
from tests.support.lakehouse import Delta, Iceberg
from tests.support.lender import REVENUE, applicants

LAST_DAY = date(2026, 1, 30)


def test_from_tables_to_the_alerts_the_pack_and_the_next_version(lender, mailbox):
    scored = applicants(8000, 1, odds=2.5).assign(day=LAST_DAY)
    Delta(lender.folder / "scores").append(scored.drop(columns="bad"))
    (outcomes := Iceberg(lender.folder / "outcomes")).append(scored[["id", "bad"]])
    lender.describe(
        calendar="GB",
        development={"label": "bad"},
        scores={"path": "scores", "date": "day", "cadence": "monthly", "until": LAST_DAY},
        outcomes={"path": "outcomes", "label": "bad", "window": "1 month"},
        segments=["channel"],
        revenue=REVENUE,
    )
    assert lender.command("check").status == 0
    lender.run("2026-03-02", "2026-01-01")
    figures = lender.figures("2026-01").value
    assert figures["bads"] == scored.bad.sum()
    assert figures["auc"] == pytest.approx(sw.performance(scored, "pd", "bad").auc)
    assert "recalibrate" in set(lender.alerts().action)
    assert mailbox.messages
    assert "recalibrated" in lender.command("recalibrate", "--from", "2026-04-01").out
    # Outcomes that are replaced take another path through DuckDB.
    outcomes.overwrite(scored[["id", "bad"]][:4000].assign(bad=1))
    lender.run("2026-03-03")
    assert lender.figures("2026-01").value["bads"] == 4000 + scored.bad[4000:].sum()
    for name in ("pack.html", "pack.xlsx"):
        result = lender.command("report", "-o", lender.folder / name)
        assert result.status == 0, result.err


def test_from_a_workbook_and_a_query_into_a_store_on_postgres(lender, postgres, monkeypatch):
    monkeypatch.setenv("SCOREWATCH_DATABASE_URL", postgres.new_database())
    monkeypatch.setenv("WAREHOUSE", url := postgres.new_database())
    sample, scored = applicants(2000, 0), applicants(500, 1, shift=1).assign(day=LAST_DAY)
    with pd.ExcelWriter(lender.folder / "development.xlsx", engine="xlsxwriter") as book:
        sample.to_excel(book)
    address = sa.make_url(url).set(drivername="postgresql+psycopg")
    scored.to_sql("scored", sa.create_engine(address, poolclass=sa.NullPool))
    query = {"sql": "select * from scored where day = :date", "url_env": "WAREHOUSE"}
    lender.describe(development={"path": "development.xlsx"}, scores={"path": None, **query})
    lender.run(LAST_DAY)
    expected = sw.psi(sample, scored, "income").psi.item()
    assert lender.figures(str(LAST_DAY), "income").value["psi"] == pytest.approx(expected)


def test_command_that_imported_duckdb_exits_with_status_0(lender):
    lender.deliver(LAST_DAY)
    command = Path(sys.executable).with_name("scorewatch")
    subprocess.run([command, "run", lender.file, "--date", str(LAST_DAY)], check=True)
