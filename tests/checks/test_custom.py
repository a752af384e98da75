"""The team's own suites."""

import json

import pytest

from scorewatch.queries.reader import histories
from tests.support.lender import applicants

DAY = "2026-03-02"


def between(column, most, severity="warning", **where):
    kwargs = {"column": column, "max_value": most}
    if where:
        query = " and ".join(f'{key} == "{value}"' for key, value in where.items())
        kwargs |= {"row_condition": query, "condition_parser": "pandas"}
    return {"type": "expect_column_values_to_be_between", "kwargs": kwargs, "severity": severity}


def run_with(lender, expectation, rows=None, status=0):
    (lender.folder / "extra.json").write_text(
        json.dumps({"name": "x", "expectations": [expectation]})
    )
    lender.describe(alerts={"suites": ["extra.json"]}).deliver(DAY, rows)
    lender.run(DAY, status=status)
    return lender.alerts("custom")


def test_a_suite_on_the_measurements_alerts_at_its_severity_until_it_is_loosened(lender):
    strict = between("value", 0.0001, "critical", metric="psi", subject="income", grain="day")
    alert = run_with(lender, strict).iloc[0]
    assert (alert.subject, alert.severity, alert.action) == ("extra", "red", "investigate")
    assert f"psi of income in {DAY}" in alert.summary
    assert run_with(lender, between("value", 0.5, metric="psi")).state.tolist() == ["resolved"]


def test_a_suite_on_the_delivery_reports_counts_and_no_values(lender, mailbox):
    rows = applicants(500, 1)
    rows.loc[:1, "amount"] = 987_654_321
    alert = run_with(lender, between("amount", 50_000), rows).iloc[0]
    assert (alert.severity, "2 of 500 rows" in alert.summary) == ("amber", True)
    stored = b"".join(it.body for it in histories("loans")[0].records.latest("validation"))
    assert b"amount" in stored
    assert b"987654321" not in stored + mailbox.messages[0].as_bytes()


@pytest.mark.parametrize(
    ("expectation", "why"),
    [
        (between("value", 0.5, metric="psi"), "undefined"),
        (between("value", 0.5, metric="spi"), "no rows"),
        (between("no_such_column", 1), "could not be run"),
    ],
)
def test_what_cannot_be_judged_does_not_pass(lender, expectation, why):
    alerts = run_with(lender, expectation, applicants(500, 1).drop(columns="income"), status=1)
    assert why in alerts.summary.item()


def test_a_file_that_is_no_suite_fails_the_check_and_alerts_at_night(lender):
    assert "could not be run" in run_with(lender, {"type": "expect_nonsense"}).summary.item()
    result = lender.command("check")
    assert (result.status, "extra.json" in result.err) == (2, True)


def test_a_suite_that_crashes_costs_no_other_alert(lender, monkeypatch):
    monkeypatch.setattr(
        "scorewatch.checks.custom_suites._why_not_a_pass", lambda *_: int("row 4417")
    )
    summary = run_with(lender, between("amount", 1), applicants(500, 1, web=0.9)).summary.item()
    assert ("Unexpected ValueError" in summary, "4417" in summary) == (True, False)
    assert len(lender.alerts("change_point")) == 1
