"""The share past the cut-off, overrides, and segments that stop arriving."""

import numpy as np
import pandas as pd
import pytest

from scorewatch.ledger.files import Ledger
from tests.support.lender import applicants

MONTHLY = {"cadence": "monthly"}
BOOKED = {"booked": {"column": "decision", "values": ["yes"]}}


def transactions(rows, seed, flagged):
    """Simulated. All of the flagged rows lie in the top decile, as the others there do."""
    scores = np.sort(np.random.default_rng(seed).beta(1, 300, rows))
    scores[rows - flagged :] = 0.6
    return pd.DataFrame({"id": seed * 10**6 + np.arange(rows), "pd": scores})


def decided(rows, cutoff=0.3, overrides=0.0, declines=0.0):
    """`overrides` is a share of the booked accounts, and `declines` of the rows that passed."""
    passed, failed = (rows.index[side] for side in (rows.pd < cutoff, rows.pd >= cutoff))
    booked = [*passed[int(declines * len(passed)) :], *failed[: int(overrides * len(passed))]]
    return rows.assign(decision=np.where(rows.index.isin(booked), "yes", "no"))


def subjects(lender):
    return lender.alerts().query("state != 'resolved'").subject.tolist()


@pytest.fixture
def fraud(lender):
    lender.describe(features={}, score={"cutoff": 0.5}, scores=MONTHLY)
    lender.develop(transactions(60_000, 0, 180))
    lender.deliver("2026-01-31", transactions(30_000, 1, 90))
    return lender


@pytest.mark.parametrize(("flagged", "severities"), [(400, ["red"]), (10, ["red"]), (120, [])])
def test_a_change_inside_the_top_decile_alerts(fraud, mailbox, flagged, severities):
    fraud.deliver("2026-02-28", transactions(30_000, 2, flagged))
    fraud.run("2026-02-28", "2026-01-01")
    assert fraud.figures("2026-02").status.psi == "green"
    assert fraud.alerts().severity.tolist() == fraud.alerts("decisions").severity.tolist()
    assert fraud.alerts().severity.tolist() == severities
    if severities:
        assert f"{flagged} of the 30,000 scores in 2026-02" in mailbox.text()
        assert "against 0.30% in development" in mailbox.text()
        assert fraud.alerts().action.item() == "investigate"


@pytest.mark.parametrize(("flagged", "target"), [(95, 1), (400, 4.4)])
def test_it_resolves_when_the_share_returns_or_is_accepted(fraud, flagged, target):
    fraud.deliver("2026-02-28", transactions(30_000, 2, 400))
    fraud.run("2026-03-30", "2026-01-01")
    assert subjects(fraud) == ["cut-off"]
    fraud.deliver("2026-03-31", transactions(30_000, 3, flagged))
    fraud.describe(limits={"decisions": {"target": target}}).run("2026-03-31")
    assert fraud.alerts().state.tolist() == ["resolved"]


def test_a_daily_feed_has_one_alert_for_as_long_as_its_window_shows_it(lender):
    lender.describe(features={}, score={"cutoff": 0.5}).develop(transactions(60_000, 0, 180))
    for seed, day in enumerate(pd.date_range("2026-03-01", "2026-05-10"), start=1):
        lender.deliver(day, transactions(1000, seed, 25 if 10 < seed <= 20 else 3))
    lender.run("2026-05-10", "2026-03-01")
    events = lender.export("alert_events")
    assert events.event.tolist() == ["opened", "worsened", "eased", "resolved"]
    assert "2026-03-11" <= events.date[0] <= "2026-03-13"


@pytest.mark.parametrize(
    ("development", "now", "alerts"),
    [
        pytest.param(None, {"overrides": 0.05}, ["overrides"], id="no decisions before"),
        pytest.param({}, {"overrides": 0.05}, ["overrides"], id="no overrides before"),
        pytest.param({"overrides": 0.04}, {"overrides": 0.05}, [], id="as many before"),
        pytest.param({"overrides": 0.05}, {}, [], id="fewer"),
        pytest.param(None, {"overrides": 0.01, "declines": 0.3}, [], id="ordinary policy"),
        pytest.param({"declines": 0.1}, {"declines": 0.3}, ["declines"], id="a new rule"),
    ],
)
def test_overrides_are_held_against_development(lender, development, now, alerts):
    if development is not None:
        lender.develop(decided(applicants(20_000, 0), **development))
    lender.describe(scores=BOOKED).deliver("2026-03-01", decided(applicants(3000, 1), **now))
    lender.run("2026-03-01")
    assert subjects(lender) == alerts


def test_a_challenger_does_not_answer_for_the_declines_of_the_model_in_use(lender):
    lender.describe(scores=BOOKED, score={"cutoff": 0.15})
    lender.develop(decided(applicants(20_000, 0), declines=0.05))
    lender.deliver("2026-03-01", decided(applicants(3000, 1), declines=0.2))
    lender.run("2026-03-01")
    assert subjects(lender) == []


def test_overrides_in_one_segment_are_found_there(lender):
    rows = applicants(6000, 1, web=0.85)
    lender.describe(scores=BOOKED, segments=["channel"], features={})
    web, branch = (rows[rows.channel == name] for name in ("web", "branch"))
    lender.deliver("2026-03-01", pd.concat([decided(web), decided(branch, overrides=0.06)]))
    lender.run("2026-03-01")
    assert lender.alerts().segment.tolist() == ["channel=branch"]


@pytest.mark.parametrize(("stated", "alerts"), [(0.1, []), (0.3, ["declines"])])
def test_a_changed_cutoff_is_compared_like_for_like(lender, stated, alerts):
    lender.describe(scores=BOOKED).develop(decided(applicants(20_000, 0), declines=0.02))
    lender.deliver("2026-03-01", decided(applicants(3000, 1), declines=0.02))
    lender.run("2026-03-01")
    (lender.folder / "development.parquet").unlink()
    lender.deliver("2026-03-02", decided(applicants(3000, 2), cutoff=0.1, declines=0.02))
    lender.describe(score={"cutoff": stated}).run("2026-03-02")
    assert subjects(lender) == alerts


def test_a_lost_baseline_is_said_and_not_passed_over(lender):
    lender.deliver_days("2026-03-01", "2026-03-02", n=100)
    lender.run("2026-03-01")
    (ledger := Ledger(lender.model)).remove(ledger.listing())
    (lender.folder / "development.parquet").unlink()
    lender.describe(score={"cutoff": 0.2}).run("2026-03-02")
    assert "Decisions have no baseline" in lender.alerts("data").summary.item()


def test_a_shift_of_the_whole_score_has_no_second_alert_then_or_later(lender):
    lender.describe(features={}).deliver_days("2026-03-01", "2026-03-04", shift=-1.2, n=500)
    lender.deliver_days("2026-03-05", "2026-04-05", n=500)
    lender.run("2026-04-05", "2026-03-01")
    assert lender.alerts("decisions").empty
    assert lender.export("incidents").state.tolist() == ["resolved"]


@pytest.fixture
def segmented(lender):
    lender.describe(segments=["channel"], features={}).develop(applicants(20_000, 0, web=0.85))
    return lender


@pytest.mark.parametrize(
    ("web_on", "opens"),
    [
        pytest.param(lambda day: 1 if day.day >= 10 else 0.85, ["2026-03-14"], id="gone"),
        pytest.param(lambda day: 0.998 if day.day >= 10 else 0.85, ["2026-03-14"], id="a trickle"),
        pytest.param(lambda day: 1 if day.weekday() > 4 else 0.8, [], id="shut at weekends"),
        pytest.param(lambda day: 1 if 10 <= day.day <= 13 else 0.85, [], id="a long holiday"),
    ],
)
def test_a_segment_that_stops_arriving_is_a_data_alert(segmented, web_on, opens):
    for day in pd.date_range("2026-03-01", "2026-03-16"):
        segmented.deliver(day, n=300, web=web_on(day))
    segmented.run("2026-03-16", "2026-03-01")
    found = segmented.alerts()[["kind", "segment", "severity", "opened_on"]].values.tolist()
    assert found == [["data", "channel=branch", "red", day] for day in opens]


def test_a_month_without_a_segment_alerts_until_it_is_said_to_be_closed(segmented):
    segmented.describe(scores=MONTHLY).deliver("2026-01-15", web=0.85)
    segmented.deliver("2026-02-15", web=1)
    segmented.run("2026-02-15", "2026-01-01")
    assert "channel=branch has stopped arriving" in segmented.alerts().summary.item()
    segmented.describe(limits={"data": {"closed_segments": ["channel=branch"]}}).run("2026-02-16")
    assert subjects(segmented) == []
