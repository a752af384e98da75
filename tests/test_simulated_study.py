"""The harness of the simulated study."""

from datetime import date
from functools import partial

from benchmarks.study.applicants import Scenario, simulate_months
from benchmarks.study.experiment import OUTCOMES, Experiment


def test_batched_validation_equals_separate_validation(monkeypatch):
    scenario = Scenario(odds_multiplier=2, uninformative_count=3)
    simulate_book = partial(simulate_months, account_count=600, scenarios=[scenario])
    first_date, last_date = date(2025, 1, 1), date(2025, 2, 1)
    settings = {"outcomes": OUTCOMES}
    experiment = Experiment("a pair", simulate_book, first_date, last_date, "monthly", settings)

    def list_findings():
        histories = experiment.run_lenders(2)
        return [[alert.finding for alert in history.alerts()] for history in histories]

    batched_findings = list_findings()
    monkeypatch.setattr(
        "benchmarks.study.experiment.run_validations",
        lambda validations: [validate() for validate in validations],
    )
    assert all(batched_findings)
    assert batched_findings == list_findings()
