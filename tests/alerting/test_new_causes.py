"""New causes and closed incidents, through the commands."""

import numpy as np
import pytest

from scorewatch.alerting.policy import is_much_worse
from scorewatch.checks.registry import get_checks
from tests.alerting.test_pipeline import build_finding
from tests.fairness.people import monthly, people
from tests.support import rated_book
from tests.support.lender import applicants

RATING = {"column": "grade", "kind": "grade", "grades": rated_book.GRADES, "cutoff": None}


@pytest.mark.parametrize("is_stale", [True, False])
def test_stale_file_after_an_acknowledged_outage_is_a_new_incident(lender, mailbox, is_stale):
    rows = lender.deliver("2026-03-02", applicants(500, 1))
    lender.run("2026-03-03", "2026-03-02", status=1)
    assert lender.command("ack", 1, "--note", "The feed is down").status == 0
    if is_stale:
        lender.deliver("2026-03-04", rows)
    lender.run("2026-03-04", status=int(not is_stale))
    expected = [("Missing or unreadable delivery", "acknowledged"), ("Stale delivery", "open")]
    incidents = lender.export("incidents")
    assert list(zip(incidents.cause, incidents.state, strict=True)) == expected[: 1 + is_stale]
    assert len(mailbox.messages) == 1 + is_stale


@pytest.mark.parametrize(("refused", "state"), [(1, "open"), (0.36, "closed")])
def test_closed_fairness_incident_reopens_when_nobody_is_approved(lender, refused, state):
    monthly(lender).deliver("2026-01-31", people(4000, 1, refused=0.34))
    lender.run("2026-01-31")
    assert lender.alerts("fairness").value.item() == pytest.approx(0.66, abs=0.04)
    assert lender.command("close", 1, "--note", "Justified").status == 0
    lender.deliver("2026-02-28", people(4000, 2, refused=refused))
    lender.run("2026-02-28")
    assert lender.alerts("fairness").state.item() == state


@pytest.mark.parametrize(("down", "state"), [(0.42, "closed"), (0.04, "open")])
def test_closed_migration_incident_stays_closed_when_it_improves(lender, down, state):
    lender.describe(score=RATING, features={}, scores={"cadence": "monthly"})
    random = np.random.default_rng(1)
    lender.develop(rated_book.development(random))
    story = {7: rated_book.Month(down=0.2), 8: rated_book.Month(down=down)}
    book = rated_book.rated_book(random, 12_000, 9, lambda n: story.get(n, rated_book.Month()))
    for day, rows in book.groupby("day"):
        lender.deliver(day, rows.drop(columns="day"))
    lender.run("2022-08-31", "2022-01-01")
    closed_value = lender.alerts("migration").value.item()
    assert lender.command("close", 1, "--note", "A moratorium").status == 0
    lender.run("2022-09-30")
    alert = lender.alerts("migration").iloc[0]
    assert (alert.period, alert.state) == ("2022-09", state)
    assert (alert.value > 1.5 * closed_value) == (state == "closed")


@pytest.mark.parametrize(
    ("suite", "metric", "closed_value", "value", "expected"),
    [
        ("migration", "downgrade_odds", 0.235, 0.44, False),
        ("migration", "downgrade_odds", 0.235, 0.11, True),
        ("fairness", "adverse_impact_ratio", 0.66, 0, True),
        ("fairness", "adverse_impact_ratio", 0, 0, False),
        ("ranking", "ks", 0.2, 0.31, False),
        ("ranking", "ks", 0.2, 0.08, True),
        ("ranking", "gini_fall", 0.2, 0.31, True),
        ("ranking", "gini_fall", 0.2, 0.29, False),
        ("deliveries", "unreadable_share", 0.01, 0.04, False),
    ],
)
def test_reopening_follows_the_scale_of_the_metric(
    lender, suite, metric, closed_value, value, expected
):
    check = get_checks(lender.describe(score=RATING).model)[suite]
    findings = [build_finding(suite, metric, value=number) for number in (closed_value, value)]
    assert is_much_worse(check, *findings) == expected


@pytest.mark.parametrize(("significance", "has_exits_alert"), [(0, False), (0.001, True)])
def test_month_has_either_an_exits_alert_or_a_migration_status(
    lender, significance, has_exits_alert
):
    limits = {"migration": {"significance": significance}}
    lender.describe(score=RATING, features={}, scores={"cadence": "monthly"}, limits=limits)
    random = np.random.default_rng(1)
    lender.develop(rated_book.development(random))
    for day, rows in rated_book.rated_book(random, 1500, 8).groupby("day"):
        lender.deliver(day, rows[rows.id % 10 >= 3 * (day.month == 8)].drop(columns="day"))
    lender.run("2022-08-31", "2022-01-01")
    assert ("excess_exits" in set(lender.alerts().metric)) == has_exits_alert
    status = lender.figures("2022-08", "grade").status.downgrade_rate
    assert status == ("info" if has_exits_alert else "green")
