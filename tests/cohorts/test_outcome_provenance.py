"""What was read stays until there is evidence, and what the data cannot settle is disputed."""

import sqlite3
from contextlib import closing

import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.support.panel import describe_panel, report, six_month_book, statuses

SCORED_ON, MONTH, MATURES_ON = "2023-06-30", "2023-06", "2023-12-31"
COLUMNS = ["id", "on", "bad"]


@pytest.fixture
def book(lender):
    describe_panel(lender, SCORED_ON)
    lender.develop(six_month_book(3000, 0))
    rows = six_month_book(1500, 1)
    lender.deliver(SCORED_ON, rows.drop(columns="bad"))
    return rows


@pytest.fixture
def events(lender, book):
    """The book's defaults, on weekdays, with another product's on the first and the last day."""
    lender.describe(outcomes={"layout": "events"})
    weekdays = pd.bdate_range("2023-07-04", "2023-12-28")
    rows = book.assign(on=weekdays[(book.luck * len(weekdays)).astype(int)]).query("bad == 1")
    others = pd.DataFrame(
        {"id": [1, 2], "on": pd.to_datetime(["2023-07-03", MATURES_ON]), "bad": 1}
    )
    return pd.concat([rows[COLUMNS], others], ignore_index=True)


def create_false_defaults(book, count):
    days = pd.date_range("2023-08-01", periods=count, freq="3D")
    return book.query("bad == 0").head(count).assign(on=days, bad=1)[COLUMNS]


def archive_outcomes(lender, pattern="*"):
    for file in lender.folder.glob(f"outcomes/{pattern}"):
        file.unlink()


def count_stored_rows(home):
    return sum(pq.read_metadata(file).num_rows for file in home.rglob("outcomes*.parquet"))


def get_state(lender):
    """Return the month's bads, the status of its bad rate and the open data alerts' subjects."""
    figures, alerts = lender.figures(MONTH), lender.alerts("data").query("state != 'resolved'")
    return figures.value.bads, figures.status.bad_rate, sorted(alerts.subject)


def test_rolling_events_file_loses_no_default_over_a_weekend(lender, book, events):
    earlier = events[events.on < "2023-11-01"]
    lender.write("outcomes/recent.parquet", earlier)
    lender.run("2023-11-01", "2023-06-01")
    for night in pd.to_datetime(
        ["2023-11-24", "2023-11-26", "2023-12-08", "2023-12-10", MATURES_ON]
    ):
        is_recent = events.on.between(night - pd.Timedelta(days=31), night)
        lender.write("outcomes/recent.parquet", events[is_recent])
        lender.run(night)
    assert get_state(lender) == (book.bad.sum(), "green", [])
    assert lender.alerts("data").empty


@pytest.mark.parametrize("source", ["file", "query"])
def test_correction_applies_after_an_empty_night(lender, book, events, source, monkeypatch):
    def publish(rows):
        lender.write("outcomes/all.parquet", rows)
        with closing(sqlite3.connect(lender.folder / "bank.db")) as connection:
            rows.to_sql("events", connection, if_exists="replace")

    if source == "query":
        monkeypatch.setenv("BANK", f"sqlite:///{lender.folder}/bank.db")
        lender.describe(outcomes={"path": None, "sql": "select * from events", "url_env": "BANK"})
    reported = pd.concat([events, create_false_defaults(book, 8)])
    publish(reported)
    lender.run(MATURES_ON, "2023-06-01")
    publish(reported[:0])
    lender.run("2024-01-01")
    assert lender.figures(MONTH).value.bads == book.bad.sum() + 8
    for night, rows in (("2024-01-02", reported), ("2024-01-03", events)):
        publish(rows)
        lender.run(night)
    assert get_state(lender) == (book.bad.sum(), "green", [])
    assert lender.alerts("data").empty


@pytest.fixture
def large_removal(lender, book, events):
    """Twenty false defaults have been read, and then removed. Returns the rows first reported."""
    reported = pd.concat([events, create_false_defaults(book, 20)])
    lender.write("outcomes/all.parquet", reported)
    lender.run(MATURES_ON, "2023-06-01")
    lender.write("outcomes/all.parquet", events)
    lender.run("2024-01-01")
    return reported


def test_large_removal_is_disputed_until_reload(lender, book, events, large_removal, home):
    later = pd.DataFrame({"id": range(3, 203), "on": pd.Timestamp("2024-01-02"), "bad": 1})
    lender.write("outcomes/all.parquet", pd.concat([events, later]))
    lender.run("2024-01-02")
    disputed = (book.bad.sum() + 20, "inconclusive", ["outcomes"])
    assert get_state(lender) == disputed
    assert "scorewatch reload" in " ".join(lender.command("alerts").out.split())

    files, preview = sorted(home.rglob("*.parquet")), lender.command("reload")
    assert (preview.status, "--yes" in preview.err) == (2, True)
    assert "Would remove 20 stored" in preview.out
    assert "all.parquet, dated 2023-08-01 to 2023-09-27" in preview.out
    assert (get_state(lender), sorted(home.rglob("*.parquet"))) == (disputed, files)

    assert lender.command("reload", "--yes", "--by", "ana", "--note", "Misposted").status == 0
    assert get_state(lender) == (book.bad.sum(), "green", [])
    assert "reloaded" in lender.figures(MONTH).reason.bads
    record = lender.command("reload").out
    assert "Reloaded by ana" in record
    assert "removed 20 rows. Misposted" in record


@pytest.mark.parametrize(
    ("evidence", "extra_bad_count"), [("resend", 20), ("append", 20), ("snapshot", 0)]
)
def test_large_removal_is_settled_by_a_resend_or_update_mode(
    lender, book, large_removal, evidence, extra_bad_count
):
    if evidence == "resend":
        lender.write("outcomes/resent.parquet", large_removal.tail(20))
    else:
        lender.describe(outcomes={"update_mode": evidence})
    lender.run("2024-01-02")
    bad_count, _, subjects = get_state(lender)
    assert (bad_count, subjects) == (book.bad.sum() + extra_bad_count, [])


def test_reload_keeps_rows_before_from_and_refuses_an_empty_source(lender, book, events):
    lender.write("outcomes/all.parquet", events)
    lender.run(MATURES_ON, "2023-06-01")
    archive_outcomes(lender)
    result = lender.command("reload", "--yes")
    assert (result.status, "Nothing was reloaded" in result.err) == (1, True)

    lender.write("outcomes/last.parquet", events[events.on >= "2023-12-01"])
    assert lender.command("reload", "--from", "2023-11-28", "--yes").status == 0
    removed_count = events.on.between("2023-11-28", "2023-11-30").sum()
    assert removed_count > 0
    assert lender.figures(MONTH).value.bads == book.bad.sum() - removed_count


def test_append_mode_keeps_overlapping_batches_without_a_dispute(lender, book, events):
    lender.describe(outcomes={"update_mode": "append"})
    lender.write("outcomes/new.parquet", events[::2])
    lender.run("2023-12-30", "2023-06-01")
    lender.write("outcomes/new.parquet", events[1::2])
    lender.run(MATURES_ON)
    assert get_state(lender) == (book.bad.sum(), "green", [])


@pytest.mark.parametrize("is_redefined", [False, True])
def test_new_version_sees_archived_outcomes(lender, book, events, home, is_redefined):
    lender.write("outcomes/2023.parquet", events)
    lender.run(MATURES_ON, "2023-06-01")
    archive_outcomes(lender)
    lender.run("2024-01-01")
    lender.describe(version="2", scores={"from": "2024-01-01", "until": "2024-01-31"})
    lender.describe(outcomes={"window": "1 month", "bad": [1, 2] if is_redefined else [1]})
    lender.deliver("2024-01-31", book.drop(columns="bad"))
    days = pd.date_range("2024-01-01", "2024-02-29")
    later = pd.DataFrame({"id": book.query("bad == 0").id[:120], "on": days.repeat(2), "bad": 1})
    lender.write("outcomes/2024.parquet", later)
    lender.run("2024-02-29")
    figures = lender.figures("2024-01")
    assert figures.value.accounts_already_bad == book.bad.sum() + 60
    # Rows that were labelled under another definition of bad vouch for no figure.
    assert ("disputed" in str(figures.reason.bad_rate)) == is_redefined
    if not is_redefined:
        assert count_stored_rows(home) == len(events) + len(later)


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.parametrize("is_resend", [False, True])
def test_small_correction_beside_a_status_file_is_disputed(lender, book, is_resend, is_archived):
    rows = statuses(book, SCORED_ON)
    last = rows[(rows.age == 6) & (rows.bad == 0)].head(75)[COLUMNS]
    is_wrong = (rows.age == 6) & rows.id.isin(last.id) & (not is_resend)
    report(lender, rows.assign(bad=rows.bad.mask(is_wrong, 1)))
    lender.write("outcomes/correction.parquet", last)
    lender.run(MATURES_ON, "2023-06-01", status=int(not is_resend))
    if is_archived:
        archive_outcomes(lender)
        lender.run("2024-01-01", status=int(not is_resend))
    if not is_resend:
        assert get_state(lender) == (book.bad.sum(), "inconclusive", ["outcomes"])
        assert lender.figures(MONTH).value.accounts_unknown == 75
        archive_outcomes(lender, f"{MATURES_ON}*")
        lender.write("outcomes/correction.parquet", last)
        lender.run("2024-01-02")
    assert get_state(lender) == (book.bad.sum(), "green", [])


@pytest.mark.parametrize("layout", ["events", "final"])
@pytest.mark.parametrize("is_archived", [False, True])
def test_lost_outcome_file_is_reported_until_it_is_resent(
    lender, book, events, home, layout, is_archived
):
    rows, is_lost = events, events.on.between("2023-09-01", "2023-09-12")
    if layout == "final":
        lender.describe(outcomes={"layout": "final", "date": None})
        rows, is_lost = book, book.index < 60
    lender.write("outcomes/lost.parquet", rows[is_lost])
    lender.run("2023-07-01", "2023-06-01")
    (lost_file,) = home.rglob("outcomes*.parquet")
    lender.write("outcomes/others.parquet", rows[~is_lost])
    if is_archived:
        archive_outcomes(lender, "lost*")
    lender.run("2023-07-02")
    lost_file.unlink()
    lender.run(MATURES_ON)
    if is_archived:
        assert get_state(lender)[1:] == ("inconclusive", ["ledger"])
        lender.write("outcomes/again.parquet", rows[is_lost])
        lender.run("2024-01-01")
    assert get_state(lender) == (book.bad.sum(), "green", [])


def test_equal_payments_in_one_file_both_count_and_a_resend_does_not(lender, book, events):
    lender.describe(revenue={"realised": "cash"})
    payments = pd.DataFrame(
        {"id": book.id[0], "on": pd.Timestamp("2023-08-15"), "bad": 0, "cash": 50.0, "ref": [1, 2]}
    )
    lender.write("outcomes/defaults.parquet", events.assign(cash=0.0))
    lender.write("outcomes/payments.parquet", payments)
    lender.run(MATURES_ON, "2023-06-01")
    assert lender.figures(MONTH).value.book_revenue == 100
    lender.write("outcomes/resent.parquet", payments)
    lender.run("2024-01-01")
    assert lender.figures(MONTH).value.book_revenue == 100

    # Another amount on that day, in another file, is a correction or a further payment.
    archive_outcomes(lender, "[pr]*")
    lender.write("outcomes/further.parquet", payments[:1].assign(cash=20.0))
    lender.run("2024-01-02", status=1)
    lender.describe(outcomes={"update_mode": "append"}).run("2024-01-03")
    assert lender.figures(MONTH).value.book_revenue == 120
    assert get_state(lender)[2] == []
