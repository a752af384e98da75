"""Holidays and recurring patterns are no faults. What comes on top of them is."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from scorewatch.config.calendar import Calendar
from tests.support.lender import applicants

MONDAY = "2026-03-02"


def deliver(lender, first, last, rows_of):
    for day in pd.date_range(first, last):
        lender.deliver(day, rows_of(day, day.toordinal()))


def list_alerts(lender):
    return lender.alerts()[["subject", "severity", "opened_on", "state"]].values.tolist()


def web_at_weekends(day, seed):
    return applicants(500, seed, web=0.75 if day.weekday() > 4 else 0.43)


@pytest.mark.parametrize("development_share", [0.5, 0.43])
def test_weekend_mix_is_one_email_and_ends_once_learned(lender, mailbox, development_share):
    lender.develop(applicants(20_000, 0, web=development_share))
    deliver(lender, MONDAY, "2026-04-12", web_at_weekends)
    lender.run("2026-03-07", MONDAY)
    assert lender.alerts().subject.tolist() == ["channel"]
    lender.run("2026-04-12")
    assert lender.alerts().state.tolist() == ["resolved"]
    assert len(mailbox.messages) == 1


def test_change_on_top_of_a_weekend_alerts(lender):
    deliver(lender, MONDAY, "2026-04-11", web_at_weekends)
    lender.deliver("2026-04-12", n=500, web=0.03)
    lender.run("2026-04-12", MONDAY)
    alerts = lender.alerts().query("state == 'open'")
    assert alerts[["subject", "opened_on"]].values.tolist() == [["channel", "2026-04-12"]]


@pytest.mark.parametrize(
    ("calendar", "lacking", "severity"),
    [("GB", "2026-04-06", None), (None, "2026-04-06", "amber"), ("GB", "2026-04-07", "red")],
)
def test_a_weekday_feed_needs_no_file_on_a_holiday(lender, calendar, lacking, severity):
    lender.describe(calendar=calendar, scores={"cadence": "weekdays"})
    for day in {"2026-04-06", "2026-04-07", "2026-04-08"} - {lacking}:
        lender.deliver(day, n=200)
    lender.run("2026-04-08", "2026-04-06", status=int(bool(severity)))
    assert lender.alerts().severity.tolist() == [severity] * bool(severity)
    assert lender.alerts().diagnosis.astype(str).str.contains("set 'calendar'").any() == (
        severity == "amber"
    )


@pytest.mark.parametrize(("calendar", "opened_on"), [("US-NY", "2026-12-03"), (None, "2026-11-26")])
def test_quiet_holiday_is_no_fault_but_a_half_file_is(lender, calendar, opened_on):
    row_counts = {"2026-11-26": 200, "2026-12-03": 250}
    lender.describe(calendar=calendar)
    deliver(
        lender,
        "2026-11-05",
        "2026-12-03",
        lambda day, seed: applicants(row_counts.get(str(day.date()), 600), seed),
    )
    lender.run("2026-12-03", "2026-11-05")
    assert list_alerts(lender) == [["volume", "amber", opened_on, "open"]]


def test_an_irregular_delivery_is_not_excused_by_being_dated_on_a_holiday(lender):
    lender.describe(calendar="GB", scores={"cadence": "irregular", "max_gap": "2 months"})
    lender.deliver("2026-01-01", web=0.9)
    lender.run("2026-01-01")
    assert list_alerts(lender) == [
        ["channel", severity, "2026-01-01", "open"] for severity in ("amber", "red")
    ]


def test_a_broken_column_is_not_excused_by_black_friday(lender):
    deliver(lender, "2026-11-24", "2026-11-26", lambda _, seed: applicants(300, seed))
    frame = applicants(900, 1)
    lender.deliver("2026-11-27", frame.assign(income=frame.income.where(frame.index % 4 > 0)))
    lender.run("2026-11-27", "2026-11-24")
    assert lender.alerts()[["subject", "action"]].values.tolist() == [["income", "fix_data"]]


@pytest.mark.parametrize(("last_row_count", "expected"), [(900, []), (100, ["volume"])])
def test_busy_month_ends_are_learned_and_excuse_no_short_file(lender, last_row_count, expected):
    def build_rows(day):
        month_end_count = last_row_count if day.month == 9 else 900
        row_count = month_end_count if day.is_month_end else 300
        return applicants(row_count, day.toordinal()).assign(day=day)

    lender.describe(features={}, scores={"path": "scores.parquet", "date": "day"})
    days = pd.date_range("2026-06-08", "2026-09-30")
    lender.write("scores.parquet", pd.concat(map(build_rows, days)))
    lender.run("2026-09-30", "2026-06-08")
    assert lender.alerts().query("state == 'open'").subject.tolist() == expected


def with_constants(frame, days, rates):
    return frame.assign(day=days, weekday=pd.DatetimeIndex(days).day_name(), base_rate=rates)


def test_weekday_and_base_rate_do_not_drift_from_an_undated_sample(lender):
    features = {"weekday": "categorical", "base_rate": "numeric", "income": "numeric"}
    lender.describe(features=features)
    days = pd.date_range("2025-01-01", periods=280).repeat(20)
    lender.develop(with_constants(applicants(5600, 0), days, np.repeat([4, 4.25, 4.5, 5], 1400)))

    def build_rows(day, seed):
        frame = applicants(100, seed, shift=0.6)
        return with_constants(frame, [day] * 100, 4.25 if day.day < 5 else 4.75)

    deliver(lender, MONDAY, "2026-03-24", build_rows)
    lender.run("2026-03-24", MONDAY)
    assert set(lender.alerts("stability").subject) == {"income", "pd"}
    assert lender.figures("2026-02-23/2026-03-24", "base_rate").status.psi == "info"
    # Until each has moved once, nothing tells it from a stuck column.
    faults = lender.alerts("change_point").query("action == 'fix_data'")
    assert faults[["subject", "opened_on", "state"]].sort_values("subject").values.tolist() == [
        ["base_rate", MONDAY, "resolved"],
        ["weekday", MONDAY, "resolved"],
    ]


@pytest.mark.parametrize(("days_further", "severity"), [(1, "amber"), (5, "red")])
def test_one_noisy_day_does_not_turn_an_amber_shift_red(lender, days_further, severity):
    def rows_of(day, seed):
        return applicants(2000, seed, shift=0.9 if 12 <= day.day < 12 + days_further else 0.37)

    deliver(lender, MONDAY, "2026-03-16", rows_of)
    lender.run("2026-03-16", MONDAY)
    assert lender.figures("2026-03-12").status.psi == "red"
    assert set(lender.alerts("stability").severity) == {severity}


def test_black_friday_does_not_excuse_a_change_in_decisions(lender):
    def build_rows(day, seed):
        frame = applicants(1000, seed)
        return frame.assign(pd=frame.pd.mask((day.day >= 27) & (frame.pd > 0.3), 0.9))

    deliver(lender, "2026-11-16", "2026-12-01", build_rows)
    lender.describe(score={"cutoff": 0.5}).run("2026-12-01", "2026-11-16")
    assert lender.alerts("decisions").subject.tolist() == ["cut-off"]


def test_calendars_are_checked_and_guessed(lender):
    assert "has no region 'ZZ'" in lender.describe(calendar="US-ZZ").command("check").err
    assert "not a country's code" in lender.describe(calendar="England").command("check").err
    assert lender.describe(calendar="no").model.holiday_calendar.is_holiday(date(2026, 5, 17))
    assert Calendar(None, (), "Asia/Tokyo").guess(date(2026, 2, 23)).endswith("in JP")
    assert not Calendar(None, (), "UTC").guess(date(2026, 2, 23))


def test_one_broken_day_ends_without_an_email_before_it_has_left_the_window(lender, mailbox):
    deliver(lender, MONDAY, "2026-03-18", lambda _, seed: applicants(200, seed))
    lender.deliver("2026-03-03", applicants(200, 1).assign(channel="unheard of"))
    lender.run("2026-03-03", MONDAY)
    lender.run("2026-03-18")
    assert lender.figures("2026-02-17/2026-03-18", "channel").value.psi > 0.25
    assert lender.alerts().state.tolist() == ["resolved"]
    assert len(mailbox.messages) == 1
