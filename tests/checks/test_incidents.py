"""One cause is one incident, and what is decided of it holds for all its alerts."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from tests.support.lender import OUTCOMES, REVENUE, applicants


def by_channel(n, seed, web=0.3, shift=0.0):
    """Web applicants have lower incomes, and so worse scores."""
    rows = applicants(n, seed, web=web, shift=shift)
    rows["income"] -= 1.5 * (rows.channel == "web")
    return rows.assign(pd=expit(-3 - rows.income), age=np.random.default_rng([seed, 1]).random(n))


@pytest.fixture
def shop(lender):
    features = {"income": "numeric", "age": "numeric", "channel": "categorical"}
    lender.describe(segments=["channel"], features=features).develop(by_channel(20_000, 0))
    return lender


def deliver(lender, first, last, change=lambda rows: rows, **drift):
    for day in range(first, last + 1):
        lender.deliver(f"2026-03-{day:02}", change(by_channel(3000, day, **drift)))


def older(rows):
    return rows.assign(age=rows.age**0.4)


def subjects(lender):
    alerts = lender.alerts()
    return sorted(sorted(set(own.subject) - {"cut-off"}) for _, own in alerts.groupby("incident"))


def test_a_campaign_is_one_incident_and_a_later_cause_gets_its_own_email(shop, mailbox):
    deliver(shop, 2, 5, web=0.85)
    shop.run("2026-03-05", "2026-03-02")
    (incident,) = shop.export("incidents").itertuples()
    assert (incident.id, incident.cause, incident.began_on) == (
        1,
        "Sudden change in channel",
        "2026-03-02",
    )
    assert incident.accounts == pytest.approx(0.55 * 12_000, rel=0.05)
    shop.command("ack", 1, "--note", "A campaign")
    assert set(shop.alerts().state) == {"acknowledged"}
    deliver(shop, 6, 9, older, web=0.85)
    shop.run("2026-03-09")
    assert subjects(shop) == [["age"], ["channel", "income", "pd"]]
    assert shop.export("incidents").state.tolist() == ["acknowledged", "open"]
    assert len(shop.export("incidents", "--as-of", "2026-03-05")) == 1
    assert len(mailbox.messages) == 2 and "Sudden change in age" in mailbox.subjects[1]


def test_feature_that_moves_in_every_channel_is_not_attributed_to_a_campaign(shop):
    deliver(shop, 2, 5, older, web=0.85)
    shop.run("2026-03-05", "2026-03-02")
    diagnoses = shop.alerts().query("segment == 'all'").set_index("subject").diagnosis
    assert "It shows in every channel." in diagnoses.age
    assert ["changed mix of channel" in diagnoses[name] for name in ("age", "income")] == [
        False,
        True,
    ]


@pytest.mark.parametrize("broken", [np.nan, 0.25])
def test_a_moved_column_that_breaks_is_a_new_incident(shop, mailbox, broken):
    deliver(shop, 2, 6, web=0.85)
    shop.run("2026-03-05", "2026-03-02")
    shop.command("ack", 1, "--note", "A campaign")
    deliver(shop, 6, 6, lambda rows: rows.assign(income=broken), web=0.85)
    shop.run("2026-03-06")
    found = shop.export("incidents")[["state", "action"]].values.tolist()
    assert found == [["acknowledged", "investigate"], ["open", "fix_data"]]
    assert "Fix the data (Fault in the feed of income" in mailbox.subjects[1]


def test_transient_fault_sends_no_resolution_email_but_its_return_is_sent(lender, mailbox):
    lender.deliver_days("2026-03-01", "2026-03-12", n=400)
    for day in ("2026-03-02", "2026-03-12"):
        lender.deliver(day, applicants(400, int(day[-2:])).assign(id=1))
    lender.run("2026-03-02", "2026-03-01")
    lender.run("2026-03-11")
    assert (lender.export("incidents").state.item(), len(mailbox.messages)) == ("resolved", 1)
    lender.run("2026-03-12")
    assert (lender.export("incidents").state.item(), len(mailbox.messages)) == ("open", 2)


def test_a_broken_day_is_not_taken_for_a_shift_while_the_window_still_holds_it(lender, mailbox):
    lender.deliver_days("2026-03-01", "2026-03-17", n=400)
    lender.deliver("2026-03-02", applicants(400, 2).assign(income=np.nan))
    lender.run("2026-03-02", "2026-03-01")
    lender.run("2026-03-17")
    (incident,) = lender.export("incidents").itertuples()
    assert (incident.state, incident.action, incident.accounts) == ("resolved", "fix_data", 400)
    assert len(mailbox.messages) == 1


def test_old_slight_offset_does_not_predate_a_new_change(lender):
    lender.deliver_days("2026-03-01", "2026-03-20", web=0.54)
    lender.deliver("2026-03-21", web=0.85)
    lender.run("2026-03-21", "2026-03-01")
    assert lender.export("incidents").began_on.tolist() == ["2026-03-21"]


def monthly(lender):
    lender.describe(outcomes=OUTCOMES, revenue=REVENUE, scores={"cadence": "monthly"})
    return lender.describe(segments=["channel"], schedule={"stale_after": "9999 days"})


def test_a_closed_incident_reopens_only_on_worse_evidence(lender, mailbox):
    monthly(lender)
    for month, odds in enumerate((2, 2, 2, 5), start=1):
        lender.deliver(f"2026-{month:02}-15", n=10_000, odds=odds)
    lender.deliver("2026-05-15", n=10_000)
    lender.run("2026-02-28", "2026-01-01")
    (incident,) = lender.export("incidents").itertuples()
    assert {"calibration", "revenue"} <= set(lender.alerts().kind)
    earned = [
        lender.figures(period).value.net_revenue_per_account
        for period in ("development", "2026-01")
    ]
    assert incident.monthly_cost == pytest.approx((earned[0] - earned[1]) * 10_000)
    assert "part of incident 1" in lender.command("close", 2, "--note", "No").err
    assert lender.command("close", 1, "--note", "Priced in", "--by", "committee").status == 0
    assert "was closed" in lender.command("close", 1, "--note", "Again").err
    lender.run("2026-04-30")
    assert set(lender.alerts().state) == {"closed"} and len(mailbox.messages) == 1
    assert "Closed by committee on 2026-02-28: Priced in" in lender.command("alerts", "--all").out
    assert set(lender.export("alert_events").query("event == 'closed'").by) == {"committee"}
    assert "loans 1: amber" in lender.command("status").out
    lender.run("2026-05-31")
    assert lender.export("incidents").set_index("id").state[1] == "open"
    assert "now worse" in mailbox.subjects[1]


def test_recalibrating_remediates_the_incident_and_composes(lender, mailbox):
    monthly(lender).file.write_text("# Owned by retail risk\n" + lender.file.read_text())
    lender.deliver_days("2026-01-01", "2026-03-31", "ME", n=10_000, odds=2.2)
    lender.run("2026-01-31", "2026-01-01")
    assert (
        "No recalibration is proposed" in lender.command("recalibrate", "--from", "2026-04-01").err
    )
    lender.run("2026-03-31")
    assert "must be later" in lender.command("recalibrate", "--from", "2026-03-15").err
    first_file = lender.file.read_text()
    lender.file.write_text(lender.command("recalibrate", "--from", "2026-04-01").out)
    assert lender.file.read_text().startswith("# Owned by retail risk\n")
    shift = lender.model.development.recalibrated.intercept
    assert (lender.model.version, shift) == ("2", pytest.approx(np.log(2.2), abs=0.1))

    for day, odds in zip(pd.date_range("2026-04", "2026-07", freq="ME"), (2.2, 5, 5), strict=True):
        rows = applicants(10_000, day.toordinal(), odds=odds)
        lender.deliver(day, rows.assign(pd=expit(logit(rows.pd) + shift)))
    lender.run("2026-04-30")
    lender.run("2026-05-31")
    assert lender.export("incidents").state.tolist()[0] == "remediated"
    assert set(lender.alerts().query("version == '1'").state) == {"remediated"}
    assert not {"stability", "calibration"} & set(lender.alerts().query("version == '2'").kind)
    assert "remediated" in mailbox.subjects[1]
    assert "Recalibrate" not in lender.command("alerts", "--all").out

    lender.run("2026-06-30")
    second_file = lender.file.read_text()
    lender.file.write_text(lender.command("recalibrate", "--from", "2026-07-01").out)
    assert lender.model.development.recalibrated.intercept == pytest.approx(np.log(5), abs=0.12)
    lender.file.write_text(second_file.replace(str(shift), "0.1"))
    assert "changes development.recalibrated" in lender.run("2026-06-30", status=2).err
    lender.file.write_text(first_file)
    assert "has replaced" in lender.command("recalibrate", "--from", "2026-08-01").err


def test_recalibrating_leaves_lost_ranking_open(lender):
    lender.describe(outcomes=OUTCOMES | {"window": "0 days"}, scores={"cadence": "monthly"})
    lender.deliver("2026-01-31", n=4000, signal=0.2)
    lender.run("2026-01-31")
    corrected = {"recalibrated": {"intercept": 0.1}}
    lender.describe(version="2", scores={"from": "2026-02-01"}, development=corrected)
    lender.run("2026-02-01")
    assert lender.alerts("ranking").state.tolist() == ["open"]


def test_rescored_points_need_not_be_rounded_as_the_scoring_system_rounds_them(lender):
    def graded(seed, offset=0):
        rows = applicants(5000, seed)
        return rows.assign(pd=600 + 20 * rows.income.round().clip(-2, 2) + offset)

    scaling = {"points": 600, "odds": 10, "pdo": 20}
    score = {"kind": "points", "higher": "safer", "scaling": scaling, "cutoff": None}
    lender.describe(score=score, development={"recalibrated": {"intercept": 0.7}})
    lender.develop(graded(0))
    lender.deliver("2026-03-01", graded(1, -20))
    lender.deliver("2026-03-02", graded(2))
    lender.run("2026-03-02", "2026-03-01")
    assert [lender.figures(f"2026-03-0{day}").status.psi for day in (1, 2)] == ["green", "red"]
