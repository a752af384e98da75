"""Each thing that can go wrong has an alert of its own."""

import pytest

from tests.support.lender import OUTCOMES, applicants


def with_feature(lender, name):
    lender.describe(features={"income": "numeric", name: "numeric"})
    lender.develop(applicants(5000, 0).assign(**{name: lambda rows: rows.amount}))


def test_a_feature_named_run_is_not_cleared_by_a_run_that_finishes(lender, mailbox, monkeypatch):
    with_feature(lender, "run")
    lender.deliver_days("2026-01-01", "2026-01-03")
    lender.run("2026-01-01", status=1)
    with monkeypatch.context() as patch:
        patch.setattr("scorewatch.pipeline.stability.measure_stability", lambda *_: 1 / 0)
        lender.run("2026-01-02", status=1)
    lender.run("2026-01-03", status=1)
    states = lender.alerts("data").query("subject == 'run'").set_index("metric").state
    assert states.to_dict() == {"absent_columns": "open", "run": "resolved"}


def test_a_feature_named_volume_does_not_hide_a_short_delivery(lender):
    with_feature(lender, "volume")
    lender.describe(scores={"cadence": "monthly"})
    for month, rows in enumerate([1000, 1000, 200], 1):
        lender.deliver(f"2026-0{month}-15", applicants(rows, month))
    lender.run("2026-03-31", "2026-01-01", status=1)
    metrics = lender.alerts("data").query("subject == 'volume'").metric
    assert sorted(metrics) == ["absent_columns", "volume_ratio"]


@pytest.mark.parametrize("is_covered", [False, True])
def test_a_feature_named_coverage_sends_no_email_a_night(lender, mailbox, is_covered):
    with_feature(lender, "coverage")
    lender.describe(outcomes=OUTCOMES | {"window": "1 day"}, scores={"cadence": "monthly"})
    rows = applicants(1000, 1)
    lender.deliver(
        "2026-01-15", rows.assign(coverage=["most"] * 20 + [*map(str, rows.amount[20:])])
    )
    lender.write("outcomes/2026-01-15.csv", rows[["id", "bad"]][: 1000 if is_covered else 500])
    lender.run("2026-02-01", "2026-01-01")
    for night in ("2026-02-02", "2026-02-03"):
        lender.run(night)
    metrics = sorted(lender.alerts("data").query("subject == 'coverage'").metric)
    assert metrics == ["coverage"] * (not is_covered) + ["unreadable_share"]
    assert len(mailbox.messages) == 1
