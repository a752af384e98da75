"""The alert pipeline and the notifications, on scripted findings and a real store."""

from collections import defaultdict
from datetime import date, timedelta

import pytest

from scorewatch.checks import registry
from scorewatch.checks.base import AlertPolicy, Check, MetricSpec, Selection, index_metrics
from scorewatch.common.periods import Period
from scorewatch.notifications.deduplication import load_incidents_to_notify, record_notifications
from scorewatch.notifications.transport import default_transport
from scorewatch.pipeline.alert_records import process_alerts
from scorewatch.pipeline.notify import write_news
from scorewatch.queries.reader import History, histories
from scorewatch.schemas.alert import PASSED
from scorewatch.schemas.verdict import Finding
from scorewatch.store.outbox import count_outbox_messages
from tests.support.lender import OUTCOMES

FIRST_DATE = date(2026, 3, 1)
JANUARY, FEBRUARY = date(2026, 1, 10), date(2026, 2, 10)
RATIO = "actual_to_expected"


class ChangePointCheck(Check):
    suite = "change_point"
    metrics = index_metrics(MetricSpec("distance", "Distance", "investigate", "higher_is_worse"))
    policy = AlertPolicy(emails_resolution=False)


class DriftCheck(Check):
    suite = "stability"
    metrics = index_metrics(MetricSpec("psi", "PSI", "investigate", "higher_is_worse"))
    policy = AlertPolicy(grouping="by_suite")


class ScriptedCheck(Check):
    def __init__(self, suite, findings):
        self.suite, self.metrics, self.findings = suite, {}, findings

    def select_findings(self, context):
        return Selection(self.findings, lambda _: PASSED)


def build_finding(suite, metric, subject="pd", severity="amber", value=0.2, **fields):
    defaults = {"segment": "all", "action": "investigate", "period": Period.parse("2026-01")}
    defaults |= {"is_column": True, "limit": "", "summary": f"{metric} failed.", "expectation": ""}
    fields = defaults | fields
    return Finding(
        suite=suite, metric=metric, subject=subject, severity=severity, value=value, **fields
    )


def build_change_point(column, onset, **fields):
    return build_finding("change_point", "distance", column, onset=onset, **fields)


def build_drift(column, severity="amber", **fields):
    return build_finding("stability", "psi", column, severity, **fields)


def build_calibration(value, severity="red"):
    return build_finding("calibration", RATIO, "pd", severity, value, action="recalibrate")


def build_revenue():
    return build_finding("revenue", "revenue_fall")


class Nights:
    """Runs one night for each call of `process`."""

    def __init__(self, lender):
        lender.describe(outcomes=OUTCOMES, segments=["channel"])
        assert lender.command("freeze").status == 0
        self.lender, self.run_date = lender, FIRST_DATE

    def process(self, *findings, reverse=False):
        self.run_date += timedelta(days=1)
        self.version = histories("loans")[0].version.updated(as_of=self.run_date)
        by_suite = defaultdict(list)
        for finding in findings:
            by_suite[finding.suite].append(finding)
        suites = list(registry.get_checks(self.lender.model))[:: -1 if reverse else 1]
        checks = [ScriptedCheck(suite, by_suite[suite]) for suite in suites]
        return process_alerts(History(self.version), self.run_date, checks)

    def notify(self, *findings):
        """Return the night's notifications by incident id."""
        self.process(*findings)
        incidents = load_incidents_to_notify(self.version)
        record_notifications(self.version, self.run_date)
        return {item.id: item.notification for item in incidents if item.notification}

    def decide(self, command, incident_id, *options):
        result = self.lender.command(command, incident_id, "--note", "Known", *options)
        assert result.status == 0, result.err

    def get_states(self):
        return {incident.id: incident.state for incident in histories("loans")[0].incidents()}


@pytest.fixture
def nights(lender, monkeypatch):
    monkeypatch.setattr(registry, "CHECKS", (*registry.CHECKS, ChangePointCheck(), DriftCheck()))
    return Nights(lender)


@pytest.mark.parametrize(
    ("command", "state"), [(None, "open"), ("ack", "acknowledged"), ("close", "closed")]
)
def test_change_point_with_another_onset_opens_its_own_incident(nights, command, state):
    first = build_change_point("income", JANUARY)
    assert nights.notify(first) == {1: "opened"}
    if command:
        nights.decide(command, 1)
    assert nights.notify(first) == {}
    assert nights.notify(first, build_change_point("income", FEBRUARY)) == {2: "opened"}
    assert nights.get_states() == {1: state, 2: "open"}


def test_change_point_does_not_reopen_a_resolved_alert_with_another_onset(nights):
    nights.notify(build_change_point("income", JANUARY))
    nights.decide("ack", 1)
    assert nights.notify() == {1: "resolved"}
    assert nights.notify(build_change_point("income", FEBRUARY)) == {2: "opened"}


def test_change_points_with_one_onset_form_one_incident(nights):
    findings = [build_change_point(column, JANUARY) for column in ("income", "pd")]
    assert nights.notify(*findings) == {1: "opened"}
    assert nights.notify(*findings, build_change_point("channel", JANUARY)) == {}
    assert histories("loans")[0].incidents()[0].began_on == JANUARY


@pytest.mark.parametrize(
    ("finding", "email_count"), [(build_change_point("income", JANUARY), 0), (build_revenue(), 1)]
)
def test_resolution_is_emailed_unless_the_policy_forbids_it(nights, finding, email_count):
    nights.notify(finding)
    nights.process()
    assert [item.notification for item in load_incidents_to_notify(nights.version)] == ["resolved"]
    write_news(nights.lender.model, nights.run_date, [nights.version], default_transport(), None)
    assert count_outbox_messages(nights.version.database, "loans") == email_count


def test_drift_is_one_incident_that_is_sent_when_it_or_the_score_worsens(nights):
    assert nights.notify(build_drift("income", segment="channel=web")) == {1: "opened"}
    nights.decide("ack", 1)
    assert nights.notify(build_drift("income"), build_drift("channel")) == {}
    assert nights.get_states() == {1: "acknowledged"}
    red_feature = build_drift("channel", "red")
    assert nights.notify(red_feature) == {1: "worsened"}
    for severity in ("amber", "red"):
        nights.decide("ack", 1)
        assert nights.notify(red_feature, build_drift("pd", severity)) == {1: "worsened"}
        assert nights.notify(red_feature, build_drift("pd", severity)) == {}
        assert nights.get_states() == {1: "open"}
    assert nights.notify() == {1: "resolved"}


@pytest.mark.parametrize("command", [None, "ack", "close"])
def test_opposite_error_on_the_same_key_opens_its_own_incident(nights, command):
    nights.notify(build_calibration(0.5))
    if command:
        nights.decide(command, 1)
    assert nights.notify(build_calibration(0.55)) == {}
    assert nights.notify(build_calibration(1.6))[2] == "opened"
    assert histories("loans")[0].alerts()[0].ended_on


def test_new_cause_is_not_hidden_by_a_finding_of_higher_priority(nights):
    conflict, stall = (
        build_finding("outcomes", metric, "outcomes", "red", 50, action="fix_data", is_column=False)
        for metric in ("conflicting_accounts", "silent_days")
    )
    assert nights.notify(conflict) == {1: "opened"}
    nights.decide("ack", 1)
    assert nights.notify(conflict, stall) == {2: "opened"}
    assert nights.get_states() == {1: "acknowledged", 2: "open"}


@pytest.mark.parametrize(
    ("is_acknowledged", "expected"), [(True, {2: "opened"}), (False, {1: "changed"})]
)
def test_root_cause_does_not_take_over_an_acknowledged_incident(nights, is_acknowledged, expected):
    calibration, ranking = build_calibration(1.3, "amber"), build_finding("ranking", "gini_fall")
    nights.notify(calibration)
    if is_acknowledged:
        nights.decide("ack", 1)
    assert nights.notify(calibration, ranking) == expected


def test_acknowledgement_covers_a_symptom_until_it_becomes_the_subject(nights):
    nights.notify(build_calibration(1.6))
    nights.decide("ack", 1)
    assert nights.notify(build_calibration(1.6), build_revenue()) == {}
    assert nights.get_states() == {1: "acknowledged"}
    assert nights.notify(build_revenue()) == {1: "changed"}
    assert nights.get_states() == {1: "open"}


@pytest.mark.parametrize(("is_seen", "expected"), [(True, {}), (False, {1: "worsened"})])
def test_closure_covers_only_a_subject_that_its_author_saw(nights, is_seen, expected):
    nights.notify(build_calibration(1.6), *[build_revenue()] * is_seen)
    nights.decide("close", 1)
    assert nights.notify(build_calibration(1.6), build_revenue()) == {}
    assert nights.notify(build_revenue()) == expected


def test_closed_incident_stays_closed_when_its_cause_eases_and_returns(nights):
    half = build_finding("calibration", f"half_{RATIO}", "pd", "red", 1.6, half="safer")
    nights.notify(build_calibration(1.6))
    nights.decide("close", 1)
    assert [nights.notify(half), nights.notify(build_calibration(1.6))] == [{}, {}]
    assert nights.get_states() == {1: "closed"}


def test_relapse_is_sent_and_an_improvement_is_not(nights):
    notifications = [
        nights.notify(build_calibration(value, severity))
        for value, severity in ((1.6, "red"), (1.3, "amber"), (1.6, "red"))
    ]
    assert notifications == [{1: "opened"}, {}, {1: "worsened"}]


def test_incident_that_opens_and_ends_between_notifications_is_not_sent(nights):
    nights.process(build_revenue())
    assert nights.notify() == {}


@pytest.mark.parametrize("reverse", [False, True])
def test_inhibition_records_its_source_in_any_order_of_checks(nights, reverse):
    ranking = build_finding("ranking", "gini_fall")
    evidence = {"early_actual_to_expected_low": 1.4, "p_value": 0}
    early = build_finding("early_warning", "early_actual_to_expected", value=2, evidence=evidence)
    alerts = nights.process(ranking, build_calibration(1.6), early, reverse=reverse)
    assert sorted(alert.finding.kind for alert in alerts) == ["calibration", "ranking"]
    (calibration,) = [alert for alert in alerts if alert.finding.kind == "calibration"]
    assert calibration.finding.inhibited_by.source == ranking.key
    assert calibration.inhibited_findings[0].inhibited_by.rule == "mature_excess"
    row = nights.lender.alerts("calibration").iloc[0]
    assert (row.action, row.inhibited_by, row.inhibits) == (
        "investigate",
        "lost_ranking",
        early.summary,
    )
    assert nights.process(build_calibration(1.6))[0].finding.action == "recalibrate"
