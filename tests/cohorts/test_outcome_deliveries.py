"""Outcomes are read once and kept, whatever becomes of their files."""

import sqlite3
from contextlib import closing

import pandas as pd
import pyarrow.parquet as pq
import pytest

from scorewatch.pipeline.cohorts import month_accounts
from scorewatch.profiling.outcome_reader import OutcomeReader
from tests.support.lender import OUTCOMES, applicants
from tests.support.panel import describe_panel, month_ends, report, six_month_book, statuses

SCORED, MONTH, MATURE = "2023-06-30", "2023-06", "2023-12-31"


@pytest.fixture
def book(lender):
    describe_panel(lender, SCORED)
    rows = six_month_book(1500, 1)
    lender.deliver(SCORED, rows.drop(columns="bad"))
    return rows


def spy(monkeypatch, owner, name, told):
    """What `told` makes of each later call's arguments."""
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(told(*given)) or real(*given))
    return calls


def held_ids(home):
    tables = map(pq.read_table, (home / "ledger").rglob("*.parquet"))
    return {
        id_ for table in tables if "id" in table.schema.names for id_ in table["id"].to_pylist()
    }


def test_each_file_is_read_once_and_touches_only_the_months_of_its_accounts(lender, monkeypatch):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2025-08-31"})
    rows = lender.deliver_days("2025-01-01", "2025-08-01", "MS", n=200)
    lender.run("2025-12-31", "2025-01-01")
    read = spy(monkeypatch, OutcomeReader, "keep", lambda _, part, __: part.location[-14:-4])
    followed = spy(
        monkeypatch, month_accounts, "join_outcomes", lambda _, __, month, *___: str(month)
    )
    lender.run("2026-01-01")
    assert (read, followed) == ([], [])
    lender.write("outcomes/2025-02-01.csv", rows[200:400].assign(bad=[1, 0] * 100))
    lender.run("2026-01-02")
    # With the other months of its quarter, and those that the proposal is fitted on.
    assert (read, followed[:3]) == (["2025-02-01"], ["2025-02", "2025-01", "2025-03"])
    measured = lender.export("measurements").query("metric == 'bads' and as_of == '2026-01-02'")
    assert (measured.period.tolist(), measured.value.iloc[0]) == (["2025-02", "2025-Q1"], 100)


@pytest.mark.parametrize("form", ["overwritten", "rolling", "renamed", "growing", "query"])
def test_a_feed_that_drops_its_old_rows_loses_none(lender, book, form, monkeypatch, home):
    rows, database = statuses(book, SCORED)[["id", "on", "bad", "age"]], lender.folder / "bank.db"
    if form == "query":
        monkeypatch.setenv("BANK", f"sqlite:///{database}")
        lender.describe(outcomes={"path": None, "sql": "select * from statuses", "url_env": "BANK"})
    # Cured accounts are bad only in a file that is long gone by maturity.
    rows["bad"] = (rows.age == book.bad_at.reindex(rows.index)).astype(int)
    for age, end in enumerate(month_ends(SCORED, 7)[1:], 1):
        since = {"overwritten": age, "growing": 0}.get(form, age - 1)
        shown = rows[rows.age.between(since, age)]
        for old in (lender.folder / "outcomes").iterdir():
            old.unlink()
        lender.write(f"outcomes/{age if form == 'renamed' else 'all'}.parquet", shown)
        with closing(sqlite3.connect(database)) as connection:
            shown.to_sql("statuses", connection, if_exists="replace")
        lender.run(end, "2023-06-01" if age == 1 else None)
    assert lender.figures(MONTH).value.bads == book.bad.sum()
    assert lender.alerts("data").empty
    kept = sum(pq.read_metadata(file).num_rows for file in home.rglob("outcomes-*.parquet"))
    assert kept == len(rows)


@pytest.mark.parametrize("name", ["all", "corrected"])
def test_an_event_that_is_taken_out_of_the_file_is_taken_back(lender, book, name):
    lender.describe(outcomes={"layout": "events"})
    days = pd.to_timedelta((book.luck * 185).astype(int), "D")
    rows = book.assign(on=pd.Timestamp(SCORED) + days).query("bad == 1").sort_values("on")
    rows = pd.concat([rows, rows[:1].assign(id=0, on=pd.Timestamp(MATURE))])
    lender.write("outcomes/all.parquet", rows)
    lender.run(MATURE, "2023-06-01")
    (lender.folder / "outcomes/all.parquet").unlink()
    lender.write(f"outcomes/{name}.parquet", rows.drop(rows.index[20:23]))
    lender.run("2024-01-01")
    assert lender.figures(MONTH).value.bads == book.bad.sum() - 3


def test_removing_one_of_two_files_that_disagree_settles_it(lender, book):
    lender.describe(outcomes={"layout": "final", "date": None})
    lender.write("outcomes/right.parquet", book)
    lender.write("outcomes/wrong.parquet", book[:5].assign(bad=1 - book.bad))
    assert "5 accounts" in lender.run(MATURE, "2023-06-01", status=1).err
    (lender.folder / "outcomes/wrong.parquet").unlink()
    lender.run("2024-01-01")
    assert lender.figures(MONTH).value[["bads", "coverage"]].tolist() == [book.bad.sum(), 1]


def test_while_one_file_cannot_be_read_no_cohort_matures_on_the_rest(lender, book):
    report(lender, statuses(book, SCORED))
    (lender.folder / "outcomes/2023-09-30.parquet").write_text("PAR1")
    assert "2023-09-30.parquet" in lender.run(MATURE, "2023-06-01", status=1).err
    assert lender.figures(MONTH).status.auc == "pending"
    report(lender, statuses(book, SCORED))
    lender.run("2024-01-01")
    assert lender.figures(MONTH).value.bads == book.bad.sum()


def zero_some_bytes(file):
    content = bytearray(file.read_bytes())
    middle = len(content) * 2 // 3
    content[middle : middle + 3600] = bytes(3600)
    file.write_bytes(content)


@pytest.mark.parametrize("damaged", ["2023-06-30.*", "outcomes-2023-09.*"])
@pytest.mark.parametrize("is_delivery_there", [True, False])
def test_a_damaged_ledger_file_is_rebuilt_or_else_reported(
    lender, book, home, damaged, is_delivery_there
):
    report(lender, statuses(book, SCORED))
    lender.deliver("2023-06-15", six_month_book(10, 2).drop(columns="bad"))
    lender.run("2023-12-30", "2023-06-01")
    zero_some_bytes(next(home.rglob(damaged)))
    if not is_delivery_there:
        for file in (*lender.folder.glob("scores/*"), *lender.folder.glob("outcomes/*")):
            file.unlink()
    lender.run(MATURE)
    figures = lender.figures(MONTH)
    if is_delivery_there:
        assert (figures.value.bads, len(lender.alerts("data"))) == (book.bad.sum(), 0)
        assert figures.value.expected_bads == pytest.approx(book.pd.sum())
    else:
        assert figures.status.bad_rate in ("inconclusive", "undefined")
        assert {"ledger", "outcomes"} & set(lender.alerts("data").subject)


def test_losing_files_that_nothing_needs_raises_no_alert(lender, book, home):
    report(lender, statuses(book, SCORED))
    lender.run("2024-03-01", "2023-06-01")
    before = lender.export("measurements")
    for file in (
        *home.rglob("2023-*"),
        *home.rglob("outcomes-*"),
        *lender.folder.glob("*s/*.parquet"),
    ):
        file.unlink()
    lender.run("2024-04-30")
    pd.testing.assert_frame_equal(lender.export("measurements"), before)
    assert lender.alerts("data").empty


@pytest.mark.parametrize(
    "outcomes",
    [OUTCOMES, OUTCOMES | {"path": "events.csv", "layout": "events", "date": "on"}],
    ids=["final", "events"],
)
def test_retention_deletes_accounts_and_keeps_every_figure(
    lender, home, outcomes, monkeypatch, tmp_path
):
    lender.describe(outcomes=outcomes, scores={"cadence": "monthly", "booked": "all"})
    rows = lender.deliver_days("2025-01-01", "2026-02-01", "MS", n=300)
    lender.write("events.csv", rows.assign(on=rows.day + pd.Timedelta(days=27)).query("bad == 1"))

    def nights():
        for night in ("2025-03-31", "2025-09-30", "2026-01-31", "2026-02-28"):
            lender.run(night, "2025-01-01" if night == "2025-03-31" else None)
        return lender.export("measurements")

    kept = nights()
    assert held_ids(home) == set(rows.id)
    monkeypatch.setenv("SCOREWATCH_HOME", str(tmp_path / "pruned"))
    lender.describe(retention="1 month")
    pd.testing.assert_frame_equal(nights(), kept)
    assert held_ids(tmp_path / "pruned") - {None} == set(rows.id[rows.day >= "2026-01-01"])
    assert lender.figures("2025-02/2026-01").n.auc == 3600


def test_retention_spares_a_cohort_that_still_waits_for_its_outcomes(lender, book):
    lender.describe(retention="1 day")
    rows = statuses(book, SCORED)
    report(lender, rows[rows.age < 6])
    lender.run("2024-01-03", "2023-06-01")
    report(lender, rows)
    lender.run("2024-01-04")
    assert lender.figures(MONTH).value.bads == book.bad.sum()


def test_retention_also_holds_for_a_model_without_outcomes(lender, home):
    lender.describe(retention="10 days", scores={"cadence": "monthly"})
    lender.deliver("2026-01-15")
    february = lender.deliver("2026-02-15", applicants(100, 2))
    lender.run("2026-02-28", "2026-01-01")
    assert held_ids(home) == set(february.id)


def defaults_of(book):
    days = pd.to_timedelta((book.luck * 184).astype(int) + 1, "D")
    return book.assign(on=pd.Timestamp(SCORED) + days).query("bad == 1")


def test_a_file_of_newly_reported_events_may_overlap_the_last_in_its_dates(lender, book):
    lender.describe(outcomes={"layout": "events", "lag": "31 days"})
    rows = defaults_of(book)
    rows = pd.concat([rows, rows[:1].assign(id=0, on=pd.Timestamp("2024-01-20"))])
    reported_on = rows.on + pd.to_timedelta(rows.id % 25, "D")
    for number, end in enumerate(month_ends(SCORED, 8)[1:]):
        lender.write("outcomes/new.parquet", rows[reported_on + pd.offsets.MonthEnd(0) == end])
        lender.run(end, None if number else "2023-06-01")
    assert lender.figures(MONTH).value.bads == book.bad.sum()


def test_a_file_that_loses_over_a_tenth_of_its_rows_takes_back_no_bad(lender, book):
    lender.describe(outcomes={"layout": "events"})
    rows = defaults_of(book)
    rows = pd.concat([rows[:1].assign(id=0, on=pd.Timestamp(MATURE)), rows])
    lender.write("outcomes/all.parquet", rows)
    lender.run(MATURE, "2023-06-01")
    lender.write("outcomes/all.parquet", rows[: len(rows) * 8 // 9])
    lender.run("2024-01-01")
    assert lender.figures(MONTH).value.bads == book.bad.sum()
    assert "rows that they had before" in lender.alerts("data").summary.item()
    lender.write("outcomes/all.parquet", rows)
    lender.run("2024-01-02")
    assert lender.alerts("data").state.tolist() == ["resolved"]


@pytest.mark.parametrize("account_count", [1500, 500])
def test_removing_a_status_file_settles_its_dispute_with_a_correction(lender, book, account_count):
    rows = statuses(book, SCORED)
    report(lender, rows)
    wrong = book.id[:500][book.bad_at[:500] == 6]
    again = rows[rows.age == 6].head(account_count)[["id", "on", "bad"]]
    lender.write(
        f"outcomes/{MATURE}_v2.parquet", again.assign(bad=again.bad * ~again.id.isin(wrong))
    )
    lender.run(MATURE, "2023-06-01", status=1)
    assert lender.figures(MONTH).value.accounts_unknown == len(wrong)
    assert "rows that disagree" in lender.command("alerts").out
    (lender.folder / f"outcomes/{MATURE}.parquet").unlink()
    lender.run("2024-01-01")
    assert lender.figures(MONTH).value.bads == book.bad.sum() - len(wrong)
    assert lender.alerts("data").query("state == 'open'").empty
