"""A cohort with a short delivery is not green until it is corrected or its incident is closed."""

import pytest

from tests.support.lender import OUTCOMES, applicants

ROW_COUNT = 12_000


def run_with_short_month(lender, share):
    """April has `share` of its rows, and every cohort to May is mature."""
    lender.describe(outcomes=OUTCOMES, features={}, scores={"cadence": "monthly"})
    lender.deliver_days("2025-01-01", "2025-06-01", "MS", n=ROW_COUNT)
    april = applicants(ROW_COUNT, 4)
    lender.deliver("2025-04-01", april[: int(share * ROW_COUNT)])
    lender.run("2025-06-30", "2025-01-01")
    return april


def get_statuses(lender, *options):
    periods = ("2025-03", "2025-04", "2025-05")
    return [lender.figures(period, options=options).status.bad_rate for period in periods]


def list_open_incidents(lender):
    return lender.export("incidents").query("state == 'open'")


def test_slightly_smaller_month_is_green(lender):
    run_with_short_month(lender, 0.9)
    assert get_statuses(lender) == ["green"] * 3
    assert lender.alerts().empty


@pytest.mark.parametrize("settlement", ["correct", "close"])
def test_short_month_blocks_green_until_it_is_settled(lender, settlement):
    april = run_with_short_month(lender, 0.45)
    assert get_statuses(lender) == ["green", "inconclusive", "green"]
    assert "2025-04-01 was short" in lender.figures("2025-04").reason.bad_rate
    (incident_id,) = list_open_incidents(lender).iloc[:, 2]
    if settlement == "correct":
        lender.deliver("2025-04-01", april)
    else:
        assert lender.command("close", incident_id, "--note", "A branch was shut").status == 0
    lender.run("2025-07-01")
    assert get_statuses(lender) == ["green"] * 3
    assert get_statuses(lender, "--as-of", "2025-06-30")[1] == "inconclusive"
    assert list_open_incidents(lender).empty

    # Closing one short month accepts no later one.
    lender.deliver("2025-07-01", n=int(0.4 * ROW_COUNT))
    lender.run("2025-07-31")
    assert list_open_incidents(lender).cause.tolist() == ["Unusual number of rows"]
