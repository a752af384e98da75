"""Each incident has its own PagerDuty key, which its end resolves."""

from functools import partial

import numpy as np
import pytest

from tests.support.lender import applicants
from tests.support.pagerduty import PATH

DAY, NEXT_DAY = "2026-03-02", "2026-03-03"


@pytest.fixture
def lender(lender):
    return lender.describe(alerts={"to": [], "channels": [{"url_env": "PAGERDUTY"}]})


def get_open_incident_keys(lender, prefix="scorewatch"):
    incidents = lender.export("incidents").query("state == 'open'")
    return {f"{prefix}/loans/{incident_id}" for incident_id in incidents.id}


@pytest.mark.parametrize(
    ("query", "prefix"), [("", "scorewatch"), ("?action=map&dedup=production", "production")]
)
def test_second_incident_pages_and_each_is_resolved_separately(
    lender, pagerduty, monkeypatch, query, prefix
):
    monkeypatch.setenv("PAGERDUTY", f"pagerduty://integration@key{query}")
    monkeypatch.setenv("SCOREWATCH_AIRFLOW_URL", "https://airflow.example.com")
    lender.deliver(DAY, web=0.9)
    lender.run(DAY)
    lender.run(NEXT_DAY, status=1)
    assert len(pagerduty.pages) == 2
    assert pagerduty.open_keys == get_open_incident_keys(lender, prefix)
    assert pagerduty.pages[0]["links"][0]["href"].endswith("/models/loans/alerts/1")
    lender.deliver(NEXT_DAY, web=0.9)
    lender.run(NEXT_DAY)
    assert pagerduty.open_keys == {f"{prefix}/loans/1"}
    assert lender.command("close", 1, "--note", "The web campaign stays").status == 0
    assert [event["event_action"] for event in pagerduty.events] == [
        *["trigger"] * 2,
        *["resolve"] * 2,
    ]
    assert not pagerduty.open_keys


def test_many_long_incidents_are_each_delivered_once_after_a_failure(lender, pagerduty, web):
    names = [letter * 600 for letter in "éabc"]
    lender.describe(fairness={name: {"reference": "rich"} for name in names})
    for write, seed in ((lender.develop, 0), (partial(lender.deliver, DAY), 1)):
        rows = applicants(4000, seed)
        write(rows.assign(**dict.fromkeys(names, np.where(rows.income > -1, "rich", "poor"))))
    validate = web.validators[PATH]
    web.validators[PATH] = lambda body: not pagerduty.events and validate(body)
    lender.run(DAY, status=1)
    web.validators[PATH] = validate
    lender.run(DAY)
    assert pagerduty.open_keys == get_open_incident_keys(lender)
    assert len(pagerduty.events) == len(pagerduty.open_keys) == len(names)


@pytest.mark.parametrize(
    ("min_severity", "expected"), [("amber", ["warning", "critical"]), ("red", ["critical"])]
)
def test_incident_that_turns_red_pages_again(lender, pagerduty, min_severity, expected):
    lender.describe(features={}, score={"cutoff": None})
    lender.describe(alerts={"channels": [{"url_env": "PAGERDUTY", "severity": min_severity}]})
    for day, red_limit in ((DAY, 5), (NEXT_DAY, 0.25), ("2026-03-04", 0.25)):
        lender.describe(limits={"stability": {"amber": 0.1, "red": red_limit}})
        lender.deliver(day, shift=1)
        lender.run(day)
    assert [page["payload"]["severity"] for page in pagerduty.pages] == expected
    assert len(pagerduty.events) == 2 * len(expected) - 1
    assert pagerduty.open_keys == {"scorewatch/loans/1"}
