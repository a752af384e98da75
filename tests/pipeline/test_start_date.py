"""The 40-year limit on a backfill applies to `scores.from` and `scores.until`."""

from datetime import date

import pytest


@pytest.mark.parametrize("command", [["check"], ["run", "--date", "2026-01-05"]])
@pytest.mark.parametrize("key", ["from", "until"])
def test_date_over_40_years_ago_is_rejected(lender, command, key):
    lender.deliver("2026-01-05")
    result = lender.describe(scores={key: date(25, 1, 1)}).command(*command)
    assert result.status == 2
    assert f"scores.{key}: 0025-01-01 is more than 40 years ago" in result.err


def test_old_start_date_is_accepted_if_the_first_run_starts_later(lender):
    lender.describe(scores={"from": date(1970, 1, 1)}).deliver_days("2026-01-05", "2026-01-06")
    lender.run("2026-01-05", first="2026-01-05")
    lender.run("2026-01-06")
    assert lender.command("check").status == 0
