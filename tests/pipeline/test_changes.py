"""Settings and versions that change while a model is being monitored."""

import numpy as np
import pandas as pd
import pytest

from tests.support.lender import OUTCOMES, REVENUE, applicants

MONTHLY = {"cadence": "monthly"}
BOOKED = {"column": "decision", "values": ["yes"]}


def unresolved(lender):
    return lender.alerts().query("state != 'resolved'")


def test_ending_a_version_after_the_fact_forgives_the_days_that_it_never_scored(lender):
    lender.deliver("2026-03-01")
    lender.run("2026-03-03", "2026-03-01", status=1)
    lender.describe(scores={"until": "2026-03-01"}).run("2026-03-04")
    assert unresolved(lender).empty
    assert lender.export("deliveries").state.tolist() == ["counted"]


def test_extending_a_version_counts_the_days_since_it_ended(lender):
    lender.describe(scores={"until": "2026-03-01", "recheck": "1 day"})
    lender.deliver_days("2026-03-01", "2026-03-06", n=50)
    lender.run("2026-03-05", "2026-03-01")
    lender.describe(scores={"until": None}).run("2026-03-06")
    assert lender.export("deliveries").rows.tolist() == [50] * 6


def test_a_version_that_never_counted_a_row_leaves_no_alert_behind(lender):
    lender.describe(scores={"path": "wrong/{date}.parquet"}).run("2026-03-01", status=1)
    lender.describe(version="2", development={"path": "wrong.parquet"}).run("2026-03-01", status=1)
    right = {"scores": {"path": "scores/{date}.parquet"}}
    lender.describe(version="3", development={"path": "development.parquet"}, **right)
    lender.deliver("2026-03-02")
    lender.run("2026-03-02")
    assert lender.alerts().state.tolist() == ["resolved"] * 2


def test_a_version_that_has_closed_no_longer_needs_its_outcomes(lender):
    lender.describe(outcomes=OUTCOMES, scores=MONTHLY).deliver("2026-01-15")
    lender.run("2026-02-28", "2026-01-01", status=1)
    del lender.keys["outcomes"]
    lender.describe(version="2", scores={"from": "2026-03-01", "until": "2026-03-31"})
    lender.deliver("2026-03-15")
    for night in ("2026-08-01", "2026-08-02"):
        lender.run(night)
    (lender.folder / "outcomes/2026-01-15.csv").write_text("another,layout\n1,2\n")
    lender.run("2026-08-03")
    assert unresolved(lender).empty


def test_moving_the_cutoff_does_not_turn_earlier_cohorts_red(lender):
    lender.describe(outcomes=OUTCOMES, revenue=REVENUE, score={"cutoff": 0.08})
    lender.describe(scores={**MONTHLY, "booked": BOOKED, "until": "2026-01-31"})
    rows = applicants(20_000, 1)
    lender.deliver("2026-01-15", rows.assign(decision=np.where(rows.pd < 0.08, "yes", "no")))
    lender.run("2026-02-28", "2026-01-01")
    before = lender.figures("2026-01")
    lender.describe(score={"cutoff": 0.5}).run("2026-03-01")
    assert lender.alerts().empty
    pd.testing.assert_frame_equal(lender.figures("2026-01"), before)


def test_dropping_the_cutoff_does_not_resolve_a_revenue_alert(lender):
    lender.describe(outcomes=OUTCOMES, revenue=REVENUE, scores={**MONTHLY, "until": "2026-01-31"})
    lender.deliver("2026-01-15", n=5000, odds=3)
    lender.run("2026-02-28", "2026-01-01")
    lender.describe(score={"cutoff": None}).run("2026-03-01")
    alert = lender.alerts("revenue").iloc[0]
    assert (alert.state, "in place of 0.3 would" in alert.diagnosis) == ("open", True)


def test_reading_old_deliveries_for_a_new_column_revives_no_old_fault(lender):
    lender.deliver_days("2026-03-01", "2026-03-12", n=100)
    lender.deliver("2026-03-02", applicants(100, 1).assign(id=7))
    lender.run("2026-03-11", "2026-03-01")
    lender.describe(revenue=REVENUE).run("2026-03-12")
    assert lender.alerts().state.tolist() == ["resolved"]


def test_renaming_an_outcomes_file_stops_neither_proposals_nor_corrections(lender):
    lender.describe(outcomes=OUTCOMES, scores={**MONTHLY, "until": "2026-01-31"})
    rows = lender.deliver("2026-01-15", n=4000, odds=2)
    lender.run("2026-02-28", "2026-01-01")
    (lender.folder / "outcomes/2026-01-15.csv").rename(lender.folder / "outcomes/all.csv")
    lender.deliver("2026-01-15", rows[:3500].drop(columns="bad"))
    lender.run("2026-03-01")
    assert lender.figures("2026-01").n.auc == 3500
    assert set(lender.export("recalibration").fitted_on) == {"2026-01"}


def test_the_baseline_follows_the_labels_once_the_sample_is_back(lender):
    sample = applicants(1000, 0)
    lender.develop(sample.assign(bad=sample.bad.mask(sample.index < 100, 2)))
    lender.describe(outcomes=OUTCOMES | {"indeterminate": [2]}).deliver("2026-03-01")
    lender.run("2026-03-01")
    away = (lender.folder / "development.parquet").rename(lender.folder / "away")
    lender.describe(outcomes={"good": [0, 2], "indeterminate": []}).run("2026-03-01")
    away.rename(lender.folder / "development.parquet")
    lender.run("2026-03-01")
    assert lender.figures("development").n.auc == 1000


def test_a_rebuilt_model_does_not_take_over_the_days_of_the_old_one(lender):
    lender.describe(scores={"from": "2026-03-01"}).deliver_days("2026-03-01", "2026-03-04", n=50)
    lender.run("2026-03-03")
    lender.describe(version="2").develop(applicants(2000, 1, shift=1))
    for refusal in (lender.command("check"), lender.run("2026-03-04", status=2)):
        assert "Version 1 has counted the days from 2026-03-01 to 2026-03-03" in refusal.err
    assert set(lender.export("deliveries").version) == {"1"}
    lender.describe(scores={"from": "2026-03-04"}).run("2026-03-04")
    assert lender.export("deliveries").version.tolist() == ["1", "1", "1", "2"]


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_days_are_counted_again_for_new_bins_or_when_the_call_names_them(lender, is_rebuilt):
    lender.describe(scores={"from": "2026-03-01"}).deliver_days("2026-03-01", "2026-03-02", n=50)
    lender.run("2026-03-02")
    lender.describe(version="2", score={"bins": 5})
    if is_rebuilt:
        lender.develop(applicants(2000, 1))
    lender.run("2026-03-02", "2026-03-01" if is_rebuilt else None)
    assert lender.export("deliveries").version.tolist() == ["1", "1", "2", "2"]


def test_going_back_to_a_version_does_not_count_the_days_of_the_one_between(lender):
    lender.deliver_days("2026-03-01", "2026-03-03", n=50)
    lender.run("2026-03-01")
    lender.describe(version="2", development={"path": "new.parquet"}).develop(applicants(900, 1))
    lender.run("2026-03-02")
    lender.describe(version="1", development={"path": "development.parquet"})
    assert "'scores.from'" in lender.run("2026-03-03", status=2).err
    lender.describe(scores={"from": "2026-03-03"}).run("2026-03-03")
    days = lender.export("deliveries").query("version == '1'").period
    assert days.tolist() == ["2026-03-01", "2026-03-03"]


def test_check_says_that_another_sample_is_not_used(lender):
    lender.deliver("2026-03-01")
    lender.run("2026-03-01")
    assert "is not the sample that was frozen" not in lender.command("check").out
    lender.develop(applicants(2000, 1))
    assert "is not the sample that was frozen" in lender.command("check").out


def test_saying_who_was_booked_recounts_days_that_are_no_longer_rechecked(lender):
    lender.describe(outcomes=OUTCOMES, scores={**MONTHLY, "recheck": "1 day"})
    for seed, day in enumerate(("2026-01-15", "2026-02-15"), start=1):
        lender.deliver(day, applicants(1000, seed).assign(decision=["yes"] * 3 + ["no"] * 997))
    lender.run("2026-02-28", "2026-01-01")
    booked = []
    for night, setting in (("2026-03-01", BOOKED), ("2026-03-02", "all")):
        lender.describe(scores={"booked": setting}).run(night)
        booked.append(lender.figures("2026-01").value.accounts_booked)
    assert booked == [3, 1000]


def test_days_from_before_the_decision_column_was_renamed_keep_their_bookings(lender):
    lender.describe(scores={"booked": BOOKED})
    lender.deliver("2026-03-01", applicants(100, 1).assign(decision=["yes", "no"] * 50))
    lender.run("2026-03-01")
    lender.describe(scores={"booked": BOOKED | {"column": "result"}})
    for seed, day in enumerate(("2026-03-02", "2026-03-03"), start=2):
        lender.deliver(day, applicants(100, seed).assign(result=["yes", "no"] * 50))
        # Any change to the feed's keys has the recent deliveries read again.
        lender.describe(scores={"holidays": [f"2026-12-0{seed}"]}).run(day)
    assert lender.alerts("data").empty
    assert lender.figures("2026-03-01").value.approval_rate == 0.5


def test_versions_are_told_apart_by_the_samples_that_they_froze(lender):
    lender.deliver_days("2026-03-01", "2026-03-03", n=50)
    lender.run("2026-03-01")
    lender.describe(version="2").develop(applicants(900, 1))
    lender.run("2026-03-02")
    refusal = lender.describe(version="1").run("2026-03-03", status=2)
    assert "another development sample" in refusal.err


def test_a_version_does_not_recheck_the_days_of_another(lender):
    lender.deliver_days("2026-03-01", "2026-03-05", n=50)
    lender.run("2026-03-03", "2026-03-01")
    lender.describe(version="2").develop(applicants(900, 1))
    for night in ("2026-03-04", "2026-03-01", "2026-03-05"):
        lender.run(night)
    days = lender.export("deliveries").query("version == '2'").period
    assert days.tolist() == ["2026-03-01", "2026-03-04", "2026-03-05"]


@pytest.mark.parametrize(
    ("values", "first", "booked"), [(["yes"], None, 60), ([], "2026-03-01", 10)]
)
def test_dropping_a_booked_code_unbooks_nobody_until_it_is_explained(lender, values, first, booked):
    def deliver(day, seed, word):
        decisions = [word] * 50 + ["manual"] * 10 + ["no"] * 40
        lender.deliver(day, applicants(100, seed).assign(decision=decisions))

    def book(*values):
        return lender.describe(scores={"booked": BOOKED | {"values": [*values, "manual"]}})

    deliver("2026-03-01", 1, "yes")
    deliver("2026-03-02", 2, "approved")
    book("yes").run("2026-03-01")
    book("approved").run("2026-03-02")
    assert "no longer lists 'yes'" in unresolved(lender).summary.item()
    assert lender.figures("2026-03-01").value.approval_rate == 0.6
    book("approved", *values).run("2026-03-02", first)
    assert unresolved(lender).empty
    assert lender.figures("2026-03-01").value.approval_rate == booked / 100


def test_rebuilding_keeps_a_day_whose_old_file_has_been_emptied(lender):
    lender.describe(scores={"recheck": "1 day"})
    for seed in (1, 2, 3):
        rows = lender.deliver(f"2026-03-0{seed}", applicants(100, seed).assign(decision="yes"))
    lender.run("2026-03-03", "2026-03-01")
    lender.deliver("2026-03-01", rows[:0])
    lender.describe(scores={"booked": BOOKED}).run("2026-03-03")
    assert lender.export("deliveries").rows.tolist() == [100] * 3


def test_an_old_versions_alerts_are_labelled_and_not_said_to_have_passed(lender, mailbox):
    lender.describe(outcomes=OUTCOMES, scores=MONTHLY, schedule={"stale_after": "9999 days"})
    lender.deliver_days("2026-01-15", "2026-02-15", "31D", n=3000, odds=3, web=0.9)
    lender.run("2026-02-28", "2026-01-01")
    lender.describe(version="2", scores={"from": "2026-03-01"}).deliver("2026-03-01")
    lender.run("2026-03-01")
    assert "Ended, as its version was replaced." in mailbox.text(-1)
    said = lender.command("status").out
    assert "\nVersion 1: 2026-01 had" in said and "than predicted (version 1)" in said


def test_undoing_a_change_to_the_booked_codes_clears_old_days_too(lender):
    lender.describe(scores={"booked": BOOKED, "recheck": "1 day", "until": "2026-03-01"})
    lender.deliver("2026-03-01", applicants(100, 1).assign(decision="yes"))
    lender.run("2026-03-01")
    lender.describe(scores={"booked": BOOKED | {"values": ["yse"]}}).run("2026-03-10")
    assert len(unresolved(lender)) == 1
    lender.describe(scores={"booked": BOOKED}).run("2026-03-11")
    assert unresolved(lender).empty
