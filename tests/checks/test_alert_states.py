"""Alerts and their emails, night after night."""

from dataclasses import replace

import pandas as pd
import pytest

from scorewatch.checks.stability import drift, grading
from scorewatch.checks.stability.grades import build_psi_thresholds
from scorewatch.queries.reader import histories
from tests.support.lender import OUTCOMES, applicants

DAY, MONTH_END = "2026-03-02", "2026-03-31"


def list_events(lender):
    return lender.export("alert_events").event.tolist()


def test_lasting_drift_is_one_alert_and_two_emails(lender, mailbox, each_store):
    # The web share rises too slowly for a change point, and then falls as slowly.
    lender.describe(scores={"cadence": "monthly"})
    web_shares = [0.56, 0.62, 0.68, 0.68, 0.62, 0.56]
    email_counts = []
    for day, web_share in zip(
        pd.date_range("2026-01", periods=6, freq="ME"), web_shares, strict=True
    ):
        lender.deliver(day, web=web_share, n=8000)
        lender.run(day)
        email_counts.append(len(mailbox.messages))
    assert email_counts == [0, 0, 1, 1, 2, 2]
    assert lender.alerts()[["kind", "subject", "opened_on", "resolved_on"]].values.tolist() == [
        ["stability", "channel", "2026-03-31", "2026-05-31"]
    ]
    assert "amber" in mailbox.subjects[0].lower()
    assert "below 0.1" in mailbox.text(0)
    assert "resolved" in mailbox.subjects[1].lower()
    assert mailbox.recipients == [["risk@example.com"]] * 2


def test_a_weekly_pattern_is_one_alert_that_ends_once_it_repeats(lender, mailbox):
    lender.develop(applicants(20_000, 0, web=0.75))
    for day in pd.date_range("2026-03-02", "2026-04-30"):
        lender.deliver(day, web=0.85 if day.weekday() < 5 else 0.5, n=2000)
    for night in pd.date_range("2026-03-08", "2026-04-30", freq="9D"):
        lender.run(night, DAY)
    assert list_events(lender) == ["opened", "resolved"]
    assert len(mailbox.messages) == 1


def test_data_gap_resolves_neither_drift_nor_a_change_point(lender):
    lender.deliver_days("2026-02-10", "2026-03-01", web=0.9)
    lender.deliver(DAY, web=0.1)
    lender.run("2026-05-01", "2026-02-10", status=1)
    assert lender.alerts("stability").state.tolist() == ["open"]
    assert lender.alerts("change_point").set_index("opened_on").state[DAY] == "open"


def test_a_backfill_dates_its_alerts_and_emails_only_the_state_at_its_end(lender, mailbox):
    lender.deliver_days("2026-01-01", "2026-04-01", n=500)
    lender.deliver("2026-01-20", web=0.95, n=500)
    lender.run("2026-04-01", "2026-01-01")
    dates = lender.alerts()[["opened_on", "resolved_on"]].values.tolist()
    assert dates == [["2026-01-20", "2026-01-27"]]
    assert not mailbox.messages


def test_acknowledging_lasts_until_it_worsens_or_the_date_passes(lender, mailbox, each_store):
    lender.describe(features={}, score={"cutoff": None}).deliver(DAY, shift=0.4, n=3000)
    lender.run(DAY)
    for _ in ("once", "and again, which records nothing"):
        assert lender.command("ack", 1, "--note", "Campaign", "--by", "risk-team").status == 0
    alert = lender.alerts().iloc[0]
    assert (alert.state, alert.acknowledged_by, alert.note) == (
        "acknowledged",
        "risk-team",
        "Campaign",
    )
    assert "Acknowledged by risk-team" in lender.command("alerts").out
    lender.deliver_days("2026-03-03", "2026-03-06", shift=0.9, n=3000)
    lender.run("2026-03-03")
    assert lender.alerts().state.item() == "open"
    lender.command("ack", 1, "--note", "Still", "--until", "2026-03-04")
    for night, emails in (("04", 2), ("05", 3), ("06", 3)):
        lender.run(f"2026-03-{night}")
        assert len(mailbox.messages) == emails
    assert list_events(lender) == ["opened", "acknowledged", "worsened", "acknowledged", "lapsed"]


@pytest.mark.parametrize(("return_date", "alert_count"), [("2026-04-14", 1), ("2026-04-15", 2)])
def test_return_within_35_days_reopens_the_acknowledged_incident(
    lender, mailbox, return_date, alert_count
):
    lender.deliver_days(DAY, return_date, n=400)
    for seed, day in enumerate((DAY, return_date), 1):
        lender.deliver(day, applicants(400, seed).assign(id=seed))
    lender.run(DAY)
    lender.command("ack", 1, "--note", "A test extract")
    lender.run("2026-03-16")
    assert lender.alerts().resolved_on.tolist() == ["2026-03-10"]
    lender.run(return_date)
    assert len(lender.alerts()) == len(mailbox.messages) == alert_count
    assert lender.alerts().state.iloc[-1] == ("acknowledged" if alert_count == 1 else "open")


def test_a_wrong_acknowledgement_is_refused(lender):
    lender.deliver(DAY, web=0.9)
    lender.run(DAY)
    for arguments, message in (
        ([9, "--note", "x"], "no alert 9"),
        ([1, "--note", " "], "say why"),
        ([1, "--note", "x", "--until", DAY], "has passed"),
    ):
        result = lender.command("ack", *arguments)
        assert (result.status, message in result.err) == (2, True)


def test_suite_alone_decides_drift(lender, monkeypatch):
    def build_loose_thresholds(*arguments):
        return [replace(item, high=item.high and 50) for item in build_psi_thresholds(*arguments)]

    lender.describe(scores={"cadence": "monthly"}).deliver(MONTH_END, web=0.9)
    lender.run(MONTH_END)
    assert lender.alerts("stability").state.tolist() == ["open"]
    for module in (drift, grading):
        monkeypatch.setattr(module, "build_psi_thresholds", build_loose_thresholds)
    lender.run(MONTH_END)
    assert lender.figures("2026-03", "channel").status.psi == "green"
    assert lender.alerts("stability").state.tolist() == ["resolved"]


def test_limits_come_from_the_model_file_and_validations_are_stored(lender):
    lender.describe(limits={"stability": {"columns": {"channel": {"amber": 0.5, "red": 5}}}})
    lender.describe(scores={"cadence": "monthly"}).deliver(MONTH_END, web=0.9, shift=0.7)
    lender.run(MONTH_END)
    severities = lender.alerts("stability").set_index("subject").severity.to_dict()
    assert severities == {"channel": "amber", "income": "red", "pd": "red"}
    stored = {it.segment: it.body for it in histories("loans")[0].records.latest("validation")}
    assert b'"max_value": 5' in stored["stability"]
    assert b'"success": false' in stored["stability"]
    assert b'"success": false' not in stored["deliveries"]


def test_a_segments_news_waits_while_the_whole_book_has_the_same_alert(lender, mailbox):
    lender.describe(segments=["channel"], features={})
    first = applicants(2000, 1, shift=0.8, web=1)
    lender.deliver(DAY, first)
    lender.run(DAY)
    lender.deliver("2026-03-03", n=2000, shift=0.8)
    lender.run("2026-03-03")
    assert set(lender.alerts().segment) == {"all", "channel=web", "channel=branch"}
    assert len(mailbox.messages) == 1


def test_a_new_version_starts_afresh_while_the_old_ones_cohorts_mature(lender, mailbox):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly"})
    lender.deliver("2026-01-15", n=8000, odds=2.5, web=0.9)
    lender.run("2026-01-31")
    lender.describe(features={"income": "numeric"})
    assert "raise 'version'" in lender.run("2026-02-28", status=2).err
    lender.describe(version="2", scores={"from": "2026-02-01"}).deliver("2026-02-15", n=8000)
    lender.run("2026-02-28")
    rows = lender.export("measurements").query("metric == 'auc' and period.str.match('2026-0')")
    assert rows[["version", "period", "status"]].values.tolist() == [
        ["1", "2026-01", "info"],
        ["2", "2026-02", "pending"],
    ]
    alerts = lender.alerts().set_index("kind")
    assert (alerts.state.stability, alerts.state.calibration) == ("resolved", "open")
    assert set(alerts.version) == {"1"}
    assert ["fix the model file" in subject for subject in mailbox.subjects] == [False, True, False]
    lender.describe(scores={"until": "2026-02-28"}).run("2026-07-29")
    assert lender.alerts("calibration").state.tolist() == ["open"]
    lender.run("2026-07-30")
    assert lender.alerts("calibration").state.tolist() == ["resolved"]


def test_a_changed_limit_reaches_cohorts_that_were_judged_before(lender):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2026-01-31"})
    lender.deliver("2026-01-15", n=8000, odds=2.5)
    lender.run("2026-02-28", "2026-01-01")
    lender.run("2026-03-01")
    assert lender.alerts("calibration").state.tolist() == ["open"]
    lender.describe(limits={"calibration": {"amber": [0.5, 4], "red": [0.4, 5]}}).run("2026-03-01")
    assert lender.alerts("calibration").state.tolist() == ["resolved"]


def test_an_event_keeps_the_figure_of_its_own_day(lender):
    lender.deliver_days(DAY, "2026-03-05", web=1)
    lender.run("2026-03-05", DAY)
    assert DAY in lender.export("alert_events").summary.item()
    assert "2026-03-05" in lender.alerts().summary.item()
