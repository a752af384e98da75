"""The suites are the evidence: they can be taken away, run again, and read beside an alert."""

import json

import great_expectations as gx
import pandas as pd
from great_expectations.core.expectation_validation_result import (
    ExpectationSuiteValidationResultSchema,
)

from scorewatch.checks.evaluator import Evaluator
from scorewatch.queries.reader import histories
from scorewatch.reports.views.expectation_card import expectation_card

AMOUNTS = {"type": "expect_column_values_to_be_between"}
AMOUNTS |= {"kwargs": {"column": "amount", "max_value": 9000}}


def test_suites_load_back_and_an_alert_shows_its_result_after_a_backfill(lender, tmp_path):
    (lender.folder / "policy.json").write_text(json.dumps({"expectations": [AMOUNTS]}))
    lender.describe(alerts={"suites": ["policy.json"]})
    assert "has not been run yet" in lender.command("suites", "-o", tmp_path / "out").err
    lender.deliver_days("2026-03-02", "2026-03-03", web=0.9)
    latest = lender.deliver("2026-03-05", web=0.9)
    lender.run("2026-03-05", first="2026-03-02", status=1)
    assert lender.command("suites", "-o", tmp_path / "out").status == 0

    files = {file.name: json.loads(file.read_text()) for file in (tmp_path / "out").iterdir()}
    suites = {
        name: gx.ExpectationSuite(**keys) for name, keys in files.items() if "results" not in name
    }
    results = {
        name: ExpectationSuiteValidationResultSchema().load(keys)
        for name, keys in files.items()
        if "results" in name
    }
    assert {"deliveries.json", "stability.json", "custom.policy.json"} <= suites.keys()
    stored = {each.segment for each in histories("loans")[0].records.latest("validation")}
    assert len(results) == len(stored)
    assert not results["stability.results.json"].success
    assert not results["change_point.results.json"].success
    assert results["decisions.results.json"].success
    for psi, is_sound in ((0.01, True), (0.3, False)):
        frame = pd.DataFrame({"psi": [psi], "p_value": [0.0]})
        again = Evaluator().run_suite("again", suites["stability.json"], frame)
        assert all(result.success for result in again) == is_sound

    history = histories("loans")[0]
    shown = {
        alert.finding.kind: (
            alert.finding,
            {
                label.text: value.text
                for label, value in expectation_card(history.version, alert.finding).table.rows
            },
        )
        for alert in history.alerts()
    }
    shift, facts = shown["change_point"]
    assert facts["Observed value"] == f"{shift.value:.6g}"
    assert (facts["Upper bound"], facts["Result"]) == ("1.0", "Failed")
    assert shown["data"][1]["Observed value"] == "0"
    assert shown["custom"][1]["Rows that failed"] == str((latest.amount > 9000).sum())
