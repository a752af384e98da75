"""Outcomes that are only partly there give no green, and their innocent twins raise nothing."""

import numpy as np
import pandas as pd
import pytest

from tests.support.lender import OUTCOMES
from tests.support.panel import describe_panel, month_ends, report, six_month_book, statuses

SCORED, MONTH, MATURE = "2023-06-30", "2023-06", "2023-12-31"


def assert_doubted(lender, period, words):
    assert set(lender.figures(period).status[["bad_rate", "gini"]]) == {"inconclusive"}
    alerts = lender.alerts().query("state != 'resolved'")
    assert set(alerts.kind) == {"data"}
    assert words in " ".join(alerts.summary)
    assert "inconclusive" in alerts.diagnosis.iloc[0] or "events" in words


def assert_quiet(lender, period):
    assert lender.figures(period).status.bad_rate == "green"
    assert lender.alerts().empty


def one_month(lender, odds=1.0, n=6000, **outcomes):
    describe_panel(lender, SCORED, outcomes)
    book = six_month_book(n, 1, odds=odds)
    lender.deliver(SCORED, book.drop(columns="bad"))
    return book


def test_a_window_from_a_months_end_holds_its_last_month(lender):
    book = one_month(lender, n=1000).assign(bad_at=[6] * 100 + [7] * 900)
    report(lender, statuses(book, SCORED, range(8)))
    lender.run("2024-01-31", "2023-06-01")
    assert lender.figures(MONTH).value.bads == 100


@pytest.mark.parametrize("kept", [0.01, 0.7])
def test_status_files_that_shrink_hide_no_doubled_risk(lender, kept):
    rows = statuses(one_month(lender, odds=2), SCORED)
    report(lender, rows[(rows.age <= 3) | (rows.luck < kept)])
    lender.run(MATURE, "2023-06-01")
    assert lender.figures(MONTH).value.coverage == 1
    assert_doubted(lender, MONTH, "good accounts have a status for")
    report(lender, rows)
    lender.run("2024-01-01")
    assert lender.figures(MONTH).status.bad_rate == "red"
    assert lender.alerts("data").state.tolist() == ["resolved"]


def test_prepayment_and_rows_lost_at_random_raise_nothing(lender):
    book = one_month(lender)
    closes_at = np.where(book.bad, 99, np.random.default_rng(0).geometric(0.04 * (1.2 - book.pd)))
    rows = statuses(book.assign(closes_at=closes_at), SCORED).query("age <= closes_at")
    report(lender, rows.sample(frac=0.96, random_state=0))
    lender.run(MATURE, "2023-06-01")
    assert_quiet(lender, MONTH)
    assert 800 < lender.figures(MONTH).value.accounts_left_early < 1500


def several_months(lender, change, months=4):
    """`change` is given each month's statuses, and whether it is the last month."""
    ends = month_ends("2023-03-31", months)
    describe_panel(lender, SCORED)
    rows = []
    for seed, end in enumerate(ends, 1):
        book = six_month_book(6000, seed)
        lender.deliver(end, book.drop(columns="bad"))
        rows.append(change(statuses(book, end), end == ends[-1]))
    report(lender, pd.concat(rows))
    lender.run(MATURE, "2023-03-01")


def test_accounts_that_leave_faster_than_earlier_cohorts_did_are_doubted(lender):
    several_months(
        lender, lambda rows, is_last: rows[rows.luck > rows.age * (0.04 if is_last else 0.01)]
    )
    assert_doubted(lender, MONTH, "left the statuses before their window closed")
    assert lender.figures("2023-Q2").reason.bad_rate == "The outcomes of 2023-06 are not whole"
    assert lender.figures("2023-05").status.bad_rate == "green"


def test_accounts_that_are_sold_just_before_they_default_are_missed(lender):
    def sold(rows, is_last):
        return rows[~(is_last & (rows.luck < 0.7) & (rows.age >= rows.bad_at) & (rows.bad_at > 1))]

    several_months(lender, sold)
    assert_doubted(lender, MONTH, "left the statuses early score as if")


def test_a_term_that_ends_within_the_window_is_usual_from_its_second_cohort_on(lender):
    several_months(
        lender, lambda rows, _: rows[(rows.age <= 4) | (rows.luck < 0.6) | (rows.bad_at < 9)]
    )
    assert {lender.figures(month).status.bad_rate for month in ("2023-04", MONTH)} == {"green"}


@pytest.fixture
def events(lender):
    """A year of accounts. Returns a function of June's odds, which gives their defaults."""

    def of(odds):
        describe_panel(lender, "2023-12-31", {"layout": "events"})
        rows = []
        for seed, end in enumerate(month_ends("2023-01-31", 12), 1):
            book = six_month_book(4000, seed, odds=odds if seed == 6 else 1)
            lender.deliver(end, book.drop(columns="bad"))
            days = pd.to_timedelta((book.luck * 180).astype(int) + 1, "D")
            rows.append(book.assign(on=end + days).query("bad == 1"))
        return pd.concat(rows)

    return of


def test_weeks_of_event_files_that_never_came_are_missed(lender, events):
    rows = events(1.3)
    report(lender, rows[~rows.on.between("2023-09-10", "2023-10-18")], by="%Y-%W")
    lender.run("2024-01-01", "2023-01-01")
    assert lender.figures(MONTH).status.bad_rate == "inconclusive"
    assert "no rows for 2023-09-10 to 2023-10-18" in lender.alerts("data").summary.item()


def test_an_events_feed_that_dwindles_is_doubted(lender, events):
    rows = events(2)
    report(lender, rows[(rows.on < "2023-11-01") | (rows.id % 5 == 0)], by="%Y-%W")
    lender.run("2024-01-10", "2023-01-01")
    assert_doubted(lender, MONTH, "rows for 2023-1")


def test_events_on_working_days_only_with_a_break_for_christmas_raise_nothing(lender, events):
    rows = events(1)
    shut = pd.offsets.CustomBusinessDay(0, holidays=pd.date_range("2023-12-23", "2024-01-01"))
    rows["on"] = rows.on.map({day: shut.rollback(day) for day in rows.on.unique()})
    report(lender, rows, by="%Y-%W")
    lender.run("2024-01-20", "2023-01-01")
    assert_quiet(lender, MONTH)


FINAL = {"layout": "final", "date": None}


def test_final_outcomes_that_lack_half_the_bads_are_doubted(lender):
    book = one_month(lender, odds=1.8, **FINAL)
    lender.write("outcomes/a.parquet", book[(book.bad == 0) | (book.luck < 0.5)][["id", "bad"]])
    lender.run(MATURE, "2023-06-01")
    assert lender.figures(MONTH).value.coverage > 0.9
    assert_doubted(lender, MONTH, "that have no outcome score as if")


def test_a_month_that_lacks_outcomes_spoils_its_quarter_and_is_not_compared(lender):
    lender.describe(outcomes=OUTCOMES | {"window": "0 days"}, scores={"cadence": "monthly"})
    rows = lender.deliver_days("2026-01-01", "2026-03-01", "MS", n=2000)
    # Too few to show in the quarter's own coverage.
    lender.write("outcomes/2026-01-01.csv", rows[:1700])
    lender.run("2026-03-31", "2026-01-01")
    quarter = lender.figures("2026-Q1")
    assert (quarter.value.coverage, quarter.status.bad_rate) == (0.95, "inconclusive")
    assert lender.figures("2026-03").status.bad_rate == "green"
    assert lender.command("compare", lender.file).out.startswith("4,000 matured accounts")


def test_final_outcomes_that_are_missing_at_random_raise_nothing(lender):
    book = one_month(lender, **FINAL)
    lender.write("outcomes/a.parquet", book[book.luck > 0.07][["id", "bad"]])
    lender.run(MATURE, "2023-06-01")
    assert_quiet(lender, MONTH)


@pytest.mark.parametrize("late", ["bads", "a few corrections", "everyone"])
def test_final_bads_dated_long_after_their_window_are_taken_for_events(lender, late):
    book = one_month(lender, layout="final").assign(on=pd.Timestamp(MATURE))
    report(lender, book)
    lender.run(MATURE, "2023-06-01")
    goods = book[book.bad == 0].assign(bad=1)
    rows = {"bads": goods[goods.luck < goods.pd], "a few corrections": goods[:8], "everyone": book}
    report(lender, rows[late].assign(on=pd.Timestamp("2024-10-31")))
    lender.run("2024-10-31")
    if late == "bads":
        assert_doubted(lender, MONTH, "Is this an 'events' feed?")
    else:
        assert_quiet(lender, MONTH)


@pytest.mark.parametrize(("later_id", "is_doubted"), [("00000007", True), ("7", False)])
@pytest.mark.parametrize("later_day", ["2023-05-20", "2023-06-20"])
def test_ids_that_differ_only_by_zeros_are_not_merged_in_silence(
    lender, later_id, later_day, is_doubted
):
    describe_panel(lender, SCORED, FINAL, scores={"path": "scores/{date}.csv"})
    books = [six_month_book(300, seed).astype({"id": str}) for seed in (1, 2, 3)]
    days = ["2023-05-10", later_day, "2023-06-25"]
    for day, book, first_id in zip(days, books, ("7", later_id, "8"), strict=True):
        book.loc[0, ["id", "bad"]] = first_id, 0
        lender.deliver(day, book.drop(columns="bad"))
    lender.write("outcomes/a.parquet", pd.concat(books)[["id", "bad"]])
    lender.run(MATURE, "2023-05-01")
    assert ("leading zeros" in " ".join(lender.alerts("data").summary)) == is_doubted


def test_bads_that_vanish_month_after_month_do_not_become_usual(lender):
    several_months(
        lender, lambda rows, _: rows[(rows.luck > 0.6) | (rows.age < rows.bad_at.clip(2))]
    )
    assert_doubted(lender, MONTH, "left the statuses early score as if")


def test_statuses_that_come_only_when_they_change_raise_nothing(lender):
    rows = statuses(one_month(lender), SCORED)
    report(lender, rows[(rows.age == 1) | (rows.age == rows.bad_at)])
    lender.run(MATURE, "2023-06-01")
    assert_quiet(lender, MONTH)


def test_quarterly_statuses_vouch_only_for_windows_that_end_with_one(lender):
    several_months(lender, lambda rows, _: rows[rows.on.dt.is_quarter_end])
    statuses_ = [lender.figures(f"2023-0{month}").status.bad_rate for month in (3, 4, 5, 6)]
    assert statuses_ == ["green", "inconclusive", "inconclusive", "green"]
    assert lender.alerts().empty


@pytest.mark.parametrize(
    "came", [lambda on: on >= "2023-10-01", lambda on: on.dt.day > 10], ids=["late", "in fits"]
)
def test_an_events_feed_that_begins_late_or_keeps_stopping_is_doubted(lender, events, came):
    rows = events(1.5)
    report(lender, rows[came(rows.on)], by="%Y-%m")
    lender.run("2024-01-01", "2023-01-01")
    assert lender.figures(MONTH).status.bad_rate == "inconclusive"
    assert "have no rows for" in lender.alerts("data").summary.iloc[-1]


def test_statuses_that_freeze_are_doubted_though_every_row_comes(lender):
    several_months(
        lender,
        lambda rows, is_last: rows.assign(bad=rows.bad * (rows.bad_at <= (3 if is_last else 6))),
    )
    assert_doubted(lender, MONTH, "Only 0 accounts of 2023-06 went bad in 2023-10 to 2023-12")


def test_the_safest_accounts_repaying_together_raise_nothing(lender):
    rows = statuses(one_month(lender), SCORED)
    report(lender, rows[(rows.age <= 3) | (rows.pd > 0.04) | (rows.bad_at < 9)])
    lender.run(MATURE, "2023-06-01")
    assert_quiet(lender, MONTH)


def test_a_few_stray_rows_do_not_hide_a_silence(lender, events):
    rows = events(1.3)
    report(
        lender, rows[~rows.on.between("2023-09-10", "2023-10-18") | (rows.id % 40 == 0)], by="%Y"
    )
    lender.run("2024-01-01", "2023-01-01")
    assert "no rows for 2023-09" in " ".join(lender.alerts("data").summary)


def test_the_last_cohort_of_a_book_that_has_ended_is_measured_without_an_alert(lender):
    book = one_month(lender, n=1200, layout="events")
    days = pd.to_timedelta((book.luck * 181).astype(int) + 1, "D")
    report(lender, book.assign(on=pd.Timestamp(SCORED) + days).query("bad == 1"), by="%Y")
    lender.run("2024-02-29", "2023-06-01")
    assert lender.figures(MONTH).value.bads == book.bad.sum()
    assert lender.alerts().empty


def test_a_final_extract_that_is_stamped_anew_with_later_bads_is_doubted(lender):
    book = one_month(lender, layout="final")
    lender.write("outcomes/all.parquet", book.assign(on=pd.Timestamp(MATURE)))
    lender.run(MATURE, "2023-06-01")
    later = book.assign(bad=book.bad | (book.luck < book.pd), on=pd.Timestamp("2024-10-31"))
    lender.write("outcomes/all.parquet", later.astype({"bad": int}))
    lender.run("2024-10-31")
    assert_doubted(lender, MONTH, "Is this an 'events' feed?")


def test_ids_that_differ_only_by_zeros_are_noticed_within_one_day(lender):
    describe_panel(lender, SCORED, scores={"path": "scores/{date}.csv"})
    book = six_month_book(300, 1).astype({"id": str})
    book.loc[[0, 1], "id"] = "7", "00000007"
    lender.deliver(SCORED, book.drop(columns="bad"))
    report(lender, statuses(book, SCORED))
    lender.run(MATURE, "2023-06-01")
    assert "leading zeros" in lender.alerts("data").summary.item()


def test_a_month_with_a_stale_delivery_in_it_is_not_green(lender):
    book = one_month(lender, **FINAL)
    lender.deliver("2023-06-15", book.drop(columns="bad"))
    lender.write("outcomes/a.parquet", book)
    lender.run(MATURE, "2023-06-01")
    assert lender.figures(MONTH).reason.bad_rate == "it lacks 2023-06-30"
