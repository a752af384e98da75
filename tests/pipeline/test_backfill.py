"""A backfill or a catch-up leaves the record that running every night would have left."""

import json

import pandas as pd
import pytest

from scorewatch.checks.evaluator import Evaluator
from scorewatch.pipeline.validate import validate
from scorewatch.store.records import Records
from tests.checks.test_custom import between
from tests.support.lender import OUTCOMES, Lender, applicants

FIRST, LAST = "2026-01-27", "2026-02-19"
TABLES = ("alerts", "alert_events", "measurements", "recalibration")


def daily_troubles(lender):
    """A missing day, a broken column, a shift, a stale file, and a cohort with too many bads."""
    lender.describe(segments=["channel"], outcomes=OUTCOMES | {"window": "5 days"})
    rows = {day: applicants(900, day.day_of_year, odds=2.5) for day in pd.date_range(FIRST, LAST)}
    days = list(rows)
    rows[days[1]].loc[:500, "income"] = None
    rows[days[4]] = applicants(900, 1, odds=2.5, shift=0.8)
    rows[days[14]] = rows[days[13]]
    del rows[days[3]], rows[days[7]]
    for day, frame in rows.items():
        lender.deliver(day, frame)
    return days


def monthly_troubles(lender):
    """A short month, a month that never came, and a suite of the team's own."""
    suite = {"expectations": [between("income", 4.5) | {"severity": "critical"}]}
    (lender.folder / "policy.json").write_text(json.dumps(suite))
    lender.describe(scores={"cadence": "monthly"}, alerts={"suites": ["policy.json"]})
    lender.deliver("2025-10-31")
    lender.deliver("2025-11-30", shift=2)
    lender.deliver("2025-12-31", n=200)
    # Only on these can anything change.
    return pd.to_datetime(["2025-10-31", "2025-11-30", "2025-12-31", "2026-01-31", LAST])


def record(lender, nights):
    views = [(), *(("--as-of", str(night.date())) for night in nights)]
    return {
        (table, view): lender.command("export", table, *view).out
        for table in TABLES
        for view in views
    }


@pytest.mark.parametrize(
    ("troubles", "kinds"),
    [
        (daily_troubles, {"data", "change_point", "calibration"}),
        (monthly_troubles, {"data", "change_point", "stability", "custom"}),
    ],
    ids=["daily", "monthly"],
)
def test_the_exports_are_those_of_nights(troubles, kinds, tmp_path, monkeypatch):
    nights = troubles(lender := Lender(tmp_path))
    first, looked_at = str(nights[0].date()), nights[1::3]

    def after(name, *runs):
        monkeypatch.setenv("SCOREWATCH_HOME", str(tmp_path / name))
        for night in runs:
            since = ["--from", first] if night == runs[0] else []
            assert "Unexpected" not in lender.command("run", "--date", night.date(), *since).err
        return record(lender, looked_at)

    expected = after("nights", *nights)
    assert {"opened", "resolved"} <= set(lender.export("alert_events").event)
    assert set(lender.alerts().kind) == kinds
    for name, runs in {"backfill": [nights[-1]], "catch-up": [nights[1], nights[-1]]}.items():
        found = after(name, *runs)
        for view, table in expected.items():
            assert found[view] == table, (name, view)
        assert len(list((tmp_path / name / "outbox").iterdir())) <= len(runs)


def test_a_backfill_calls_each_suite_once(lender, monkeypatch):
    daily_troubles(lender)
    calls, evaluate_batch = [], Evaluator.evaluate_batch
    monkeypatch.setattr(
        Evaluator, "evaluate_batch", lambda *given: calls.append(given[1]) or evaluate_batch(*given)
    )
    lender.command("run", "--date", LAST, "--from", FIRST)
    assert {"deliveries", "stability", "calibration"} <= set(calls)
    assert max(map(calls.count, calls)) <= 2


def test_an_acknowledgement_lapses_on_its_own_night_though_nothing_else_happens(lender):
    lender.describe(scores={"until": FIRST}).deliver(FIRST, web=0.9)
    lender.run(FIRST)
    lender.command("ack", 1, "--note", "A campaign", "--until", "2026-06-01")
    lender.run("2026-12-01")
    assert lender.export("alert_events").set_index("event").date.lapsed == "2026-06-02"


def test_a_past_pack_does_not_lead_with_a_fault_that_had_cleared(lender, tmp_path):
    """The column is broken for a day, and has really moved ever since."""
    lender.deliver_days("2026-01-01", "2026-03-05", n=400, shift=0.8)
    lender.deliver(
        "2026-01-01",
        applicants(400, 1).assign(income=lambda rows: rows.income.where(rows.index > 200)),
    )
    lender.run("2026-03-05", "2026-01-01")
    early_actions, late_actions = (
        set(
            lender.export("alerts", "--as-of", night)
            .query("subject == 'income' and state == 'open'")
            .action
        )
        for night in ("2026-01-02", "2026-02-28")
    )
    assert "fix_data" in early_actions
    assert late_actions == {"investigate"}
    lender.command("report", "-o", tmp_path / "pack.html", "--period", "2026-02")
    assert "Fix the data" not in (tmp_path / "pack.html").read_text()


def test_an_ordinary_night_validates_as_few_records_after_five_years_as_after_three(
    lender, monkeypatch
):
    """A monthly feed's detectors read a history that takes over two years to fill."""
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly"})
    lender.deliver_days("2020-01-01", "2024-12-31", "ME", n=400, odds=2.5, web=0.9)
    read, read_records, counts = [], Records._read, []

    def counted(*given):
        found = read_records(*given)
        read.append(len(found))
        return found

    def validate_counting(night):
        with monkeypatch.context() as patch:
            patch.setattr(Records, "_read", counted)
            validate(night)

    monkeypatch.setattr("scorewatch.pipeline.validate.validate", validate_counting)
    for year, first in ((2022, "2020-01-01"), (2024, None)):
        lender.run(f"{year}-12-30", first)
        read.clear()
        lender.run(f"{year}-12-31")
        counts.append(sum(read))
    assert 0 < counts[1] <= 1.05 * counts[0]
