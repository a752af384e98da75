"""Gradual drift is one incident, which ranks the features by their effect on the score."""

import numpy as np
import pandas as pd
import pytest

from scorewatch.queries.reader import history_of
from tests.support.dated_book import (
    configure_lender,
    generate_rows,
    list_alerts,
    run_days,
)
from tests.support.lender import applicants


@pytest.fixture
def lender(lender):
    return configure_lender(lender)


def build_drifting_rows(index):
    """`balance`, which the score ignores, drifts first and furthest. Then `income` does."""
    frame = generate_rows(index, shift=np.clip((index - 45) / 70, 0, 0.7))
    return frame.assign(balance=frame.balance * (1 + min(index, 80) / 80))


def test_drift_is_emailed_when_it_opens_turns_red_and_reaches_the_score(lender, mailbox):
    counts = []
    for first_index, last_index in [(0, 32), (33, 50), (51, 70), (71, 88), (89, 105), (106, 115)]:
        run_days(lender, first_index, last_index, build_drifting_rows)
        counts.append(len(mailbox.messages))
    assert counts == [1, 2, 2, 3, 4, 4]
    (incident,) = history_of(lender.model).incidents()
    diagnoses = {alert.finding.subject: " ".join(alert.diagnosis) for alert in incident.current}
    assert list(diagnoses)[:3] == ["income", "balance", "pd"]
    assert "a small effect" in diagnoses["balance"]
    assert "a small effect" not in diagnoses["income"]
    assert "from income" in diagnoses["pd"]


def test_drift_ends_with_one_email(lender, mailbox):
    def build_rows(index):
        frame = generate_rows(index)
        return frame.assign(balance=frame.balance * (1 + max(min(index, 80 - index), 0) / 120))

    run_days(lender, 0, 50, build_rows)
    assert list_alerts(lender, "kind", "state", kind=None) == [["balance", "stability", "open"]]
    run_days(lender, 51, 90, build_rows)
    assert lender.alerts().state.tolist() == ["resolved"]
    assert len(mailbox.messages) == 2


def test_drift_that_eases_and_returns_is_not_emailed_again(lender, mailbox):
    def build_rows(index):
        frame = generate_rows(index)
        factor = np.interp(index, [0, 40, 55, 70, 110, 130], [1, 1.4, 1.4, 1.2, 1.2, 1.45])
        return frame.assign(balance=frame.balance * factor)

    severities = []
    for first_index, last_index in [(0, 55), (56, 112), (113, 145)]:
        run_days(lender, first_index, last_index, build_rows)
        severities += lender.alerts().severity.tolist()
    assert severities == ["red", "amber", "red"]
    assert len(mailbox.messages) == 1


def generate_regions(row_count, seed, region_count):
    codes = np.random.default_rng([seed, 1]).integers(region_count, size=row_count)
    return applicants(row_count, seed).assign(region=[f"r{code}" for code in codes])


@pytest.mark.parametrize(
    ("row_count", "region_count", "state"),
    [(200, 40, "resolved"), (200, 25, "open"), (5, 40, "open")],
)
def test_drift_ends_in_a_book_too_small_to_be_green(lender, row_count, region_count, state):
    lender.describe(features={"region": "categorical"}, scores={"cadence": "irregular"})
    lender.develop(generate_regions(5000, 0, 40))
    deliveries = [generate_regions(200, 1, 20), generate_regions(row_count, 2, region_count)]
    for day, frame in zip(["2026-01-05", "2026-02-05"], deliveries, strict=True):
        lender.write(f"scores/{day}.parquet", frame.assign(day=pd.Timestamp(day)))
    lender.run("2026-02-05", "2026-01-05")
    assert lender.figures("2026-02-05", "region").value.psi > 0.1
    assert lender.alerts("stability").state.tolist() == [state]


def test_monthly_alert_gives_its_months_psi_though_thirty_days_hold_two_deliveries(lender):
    lender.describe(scores={"cadence": "monthly"})
    for index, day in enumerate(["2026-03-31", "2026-04-28"]):
        frame = generate_rows(index, 1000, web=0.7).assign(day=pd.Timestamp(day))
        lender.write(f"scores/{day}.parquet", frame)
    lender.run("2026-04-30", "2026-03-01")
    expected = ["channel", "2026-04", lender.figures("2026-04", "channel").value.psi]
    assert list_alerts(lender, "period", "value", kind="stability") == [expected]
