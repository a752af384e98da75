"""No alert, ending or state says more than is true."""

import json
import re

import numpy as np
import pytest

from tests.checks.test_custom import DAY, between
from tests.support.lender import OUTCOMES, applicants

NEVER_STALE = {"stale_after": "9999 days"}


def listed(lender):
    return " ".join(lender.command("alerts", "--all").out.split())


@pytest.mark.parametrize("comes", [False, True])
def test_a_day_that_never_came_is_said_to_be_still_missing(lender, mailbox, comes):
    lender.deliver_days("2026-03-01", "2026-03-10", n=300)
    (lender.folder / "scores/2026-03-02.parquet").unlink()
    lender.run("2026-03-02", "2026-03-01", status=1)
    if comes:
        lender.deliver("2026-03-02", n=300)
    lender.run("2026-03-10")
    assert lender.alerts("data").state.tolist() == ["resolved"]
    for said in (mailbox.text(1), listed(lender)):
        assert ("Still missing: 2026-03-02." in said, "passes" in said) == (not comes, comes)


def test_a_fault_that_only_grew_old_is_said_to_be_uncorrected(lender):
    lender.deliver_days("2026-03-01", "2026-03-10", n=300)
    lender.deliver("2026-03-01", applicants(300, 1).assign(id=7))
    lender.run("2026-03-01")
    lender.run("2026-03-10")
    assert "Never corrected: 2026-03-01." in listed(lender)


def test_a_cohort_whose_outcomes_never_came_is_said_to_be_uncorrected(lender):
    lender.describe(outcomes=OUTCOMES | {"window": "1 day"}, scores={"cadence": "monthly"})
    rows = lender.deliver_days("2026-01-01", "2026-05-01", "MS", n=500)
    lender.write("outcomes/2026-01-01.csv", rows[["id", "bad"]][:250])
    lender.run("2026-02-01", "2026-01-01")
    lender.run("2026-05-31")
    assert lender.alerts("data").state.tolist() == ["resolved"]
    assert "Never corrected: 2026-01." in listed(lender)


def with_suite(lender, entry, *expectations):
    (lender.folder / "policy.json").write_text(json.dumps({"expectations": expectations}))
    return lender.describe(alerts={"suites": [entry]})


def test_a_suite_that_is_taken_out_does_not_pass(lender):
    with_suite(lender, "policy.json", between("amount", 1)).deliver(DAY)
    lender.run(DAY)
    lender.describe(alerts={"suites": []}).run(DAY)
    assert "no longer has this check" in listed(lender)


IS_RETAIL = {
    "type": "expect_column_values_to_be_in_set",
    "kwargs": {"column": "segment", "value_set": ["retail", "all"]},
}


@pytest.mark.parametrize(
    ("entry", "expectation", "said"),
    [
        ("policy.json", IS_RETAIL, "ambiguous"),
        ({"path": "policy.json", "on": "delivery"}, IS_RETAIL, "500 of 500 rows"),
        ({"path": "policy.json", "on": "measurements"}, IS_RETAIL, None),
        # Here the condition tells which table is meant.
        ("policy.json", between("value", 1, metric="psi"), None),
        ("policy.json", between("value", 1, segment="corporate", channel="web"), "rows"),
    ],
)
def test_a_suite_on_a_column_that_both_tables_have_must_say_which(lender, entry, expectation, said):
    with_suite(lender, entry, expectation)
    lender.deliver(DAY, applicants(500, 1).assign(segment="corporate", value=5))
    checked = lender.command("check")
    assert (checked.status, "on: delivery" in checked.err) == (
        (2, True) if said == "ambiguous" else (0, False)
    )
    lender.run(DAY)
    summaries = lender.alerts("custom").summary.tolist()
    assert [said in summary for summary in summaries] == [True] * bool(said)


def test_a_plain_path_runs_on_the_measurements_if_the_delivery_lacks_the_column(lender):
    with_suite(lender, "policy.json", IS_RETAIL).deliver(DAY)
    assert "on the measurements" in lender.command("check").out
    lender.run(DAY)
    assert lender.alerts().empty


@pytest.mark.parametrize(
    ("last", "rows", "state", "said"),
    [
        ("2026-04", 60, "inconclusive", "in 2026-04 is inconclusive"),
        ("2026-04", 20_000, "green", "the 2026-04 cohort is within its limits"),
        ("2026-03", 60, "green", "the 2026-Q1 cohort is within its limits (2026-03 alone is"),
    ],
)
def test_a_quarter_speaks_only_for_its_own_months(lender, last, rows, state, said):
    scores = {"cadence": "irregular", "max_gap": "60 days"}
    lender.describe(outcomes=OUTCOMES | {"window": "1 day"}, scores=scores, schedule=NEVER_STALE)
    lender.deliver_days("2026-01-01", f"{last}-01", "MS", n=10_000)
    lender.deliver(f"{last}-01", applicants(rows, 3))
    lender.run(f"2026-0{int(last[-1]) + 1}-01", "2026-01-01")
    shown = lender.command("status").out
    assert shown.startswith(f"loans 1: {state}") and said in shown


@pytest.mark.parametrize(("later_odds", "action"), [(0.5, "investigate"), (3, "recalibrate")])
def test_a_correction_that_was_worse_than_none_is_not_advised(lender, later_odds, action):
    lender.describe(outcomes=OUTCOMES | {"window": "1 day"}, scores={"cadence": "monthly"})
    lender.deliver_days("2026-01-01", "2026-03-01", "MS", n=8000, odds=3)
    lender.deliver("2026-04-01", n=8000, odds=later_odds)
    lender.run("2026-05-01", "2026-01-01")
    assert set(lender.export("recalibration").held) == {action == "recalibrate"}
    alert = lender.alerts("calibration").iloc[-1]
    assert (alert.action, "Ranking has fallen" in alert.diagnosis) == (action, False)


@pytest.mark.parametrize("amount", [500, 10**9])
def test_a_suite_sees_a_delivery_that_came_late(lender, amount):
    with_suite(lender, "policy.json", between("amount", 50_000))
    lender.run("2026-03-01", status=1)
    lender.deliver("2026-03-01", applicants(500, 1).assign(amount=amount))
    lender.deliver(DAY)
    lender.run(DAY)
    assert lender.alerts("custom").period.tolist() == ["2026-03-01"] * (amount > 500)


@pytest.mark.parametrize("amount", [500, 10**9])
def test_a_suite_sees_every_day_of_a_monthly_file(lender, amount):
    with_suite(lender, "policy.json", between("amount", 50_000))
    lender.describe(scores={"path": "scores/{date:%Y-%m}.csv", "cadence": "monthly", "date": "on"})
    rows = applicants(500, 1).assign(on=["2026-03-05", "2026-03-31"] * 250)
    lender.write("scores/2026-03.csv", rows.assign(amount=[amount, 500] * 250))
    lender.run("2026-03-31")
    assert lender.alerts("custom").value.tolist() == [250] * (amount > 500)


def test_the_rows_that_are_said_to_settle_a_psi_do_so_and_half_as_many_do_not(lender):
    lender.describe(features={"channel": "categorical"}, scores={"cadence": "irregular"})

    def psi_on(day, rows):
        """A share of 66% for one of 50% is a PSI just over the limit."""
        channels = np.where(np.arange(rows) < 0.665 * rows, "web", "branch")
        lender.deliver(day, applicants(rows, int(day[-1])).assign(channel=channels))
        lender.run(day)
        return lender.figures(day, "channel").loc["psi"]

    few = psi_on("2026-03-01", 30)
    needed = int(re.search(r"about (\d+) rows would settle it", few.reason)[1])
    assert psi_on("2026-03-02", needed // 2).reason == few.reason
    assert psi_on("2026-03-03", needed).status == "amber"
