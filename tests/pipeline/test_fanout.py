"""Shares counted apart and added up, against one process counting everything."""

from datetime import date
from unittest.mock import create_autospec

import pandas as pd
import pytest

from scorewatch.pipeline.fanout import add_up, count_or_share, count_share
from scorewatch.pipeline.night import Night, ReportedError
from scorewatch.pipeline.run import run_step
from scorewatch.profiling.counter import DeliveryCounter
from tests.support.lender import OUTCOMES, applicants

FIRST, DAY = date(2026, 1, 1), date(2026, 2, 28)


@pytest.fixture
def lender(lender):
    lender.describe(outcomes=OUTCOMES, segments=["channel"], scores={"cadence": "monthly"})
    lender.describe(schedule={"task_megabytes": 0.1, "max_tasks": 3})
    lender.deliver_days("2026-02-10", "2026-02-14", n=300)
    large = lender.deliver("2026-01-15", n=9000).drop(columns="bad")
    large.loc[8999, "id"] = large.id[0]
    large.to_parquet(lender.folder / "scores/2026-01-15.parquet", row_group_size=1000)
    return lender


@pytest.mark.parametrize("mishap", ["none", "share lost", "share twice", "resent"])
def test_the_figures_equal_one_machines(lender, home, monkeypatch, tmp_path, mishap):
    def night():
        return Night.begin(lender.model, DAY, FIRST)

    assert count_or_share(night()) == 3
    for share in {"share lost": [0, 2], "share twice": [0, 1, 1, 2]}.get(mishap, [0, 1, 2]):
        count_share(night(), share, 3)
    with monkeypatch.context() as patch:
        if mishap == "resent":
            lender.deliver("2026-01-15", applicants(8000, 5))
        tally = create_autospec(DeliveryCounter.tally, side_effect=DeliveryCounter.tally)
        patch.setattr(DeliveryCounter, "tally", tally)
        add_up(night(), 3)
    # The lost share had a third of the large delivery, and two small ones.
    recounted = {"share lost": [(1, 3), (0, 1), (0, 1)], "resent": [(0, 3), (1, 3), (2, 3)]}
    assert [call.args[2] for call in tally.call_args_list] == recounted.get(mishap, [])
    for step in ("stability", "performance", "validate"):
        assert not run_step(step, lender.model, DAY, FIRST).message
    shared = {table: lender.export(table) for table in ("measurements", "bins", "deliveries")}
    assert len(list((home / "ledger").rglob("2026-*"))) <= 3 + 5
    assert not list((home / "ledger").rglob("share.*"))
    monkeypatch.setenv("SCOREWATCH_HOME", str(tmp_path / "alone"))
    lender.run(DAY, FIRST)
    for table, found in shared.items():
        pd.testing.assert_frame_equal(found, lender.export(table), check_exact=True)


def test_a_delivery_that_no_worker_can_read_is_reported_by_whoever_adds_up(lender):
    file = lender.folder / "scores/2026-01-15.parquet"
    file.write_bytes(file.read_bytes()[:-1000])
    for share in range(3):
        count_share(Night.begin(lender.model, DAY, FIRST), share, 3)
    with pytest.raises(ReportedError, match="2026-01-15"):
        add_up(Night.begin(lender.model, DAY, FIRST), 3)
    days = Night.begin(lender.model, DAY).history.days()
    assert "cannot be read" in days[date(2026, 1, 15)].problem
    assert sum(day.rows for day in days.values()) == 5 * 300


def test_a_small_night_is_counted_in_one_task(lender):
    lender.describe(schedule={"task_megabytes": 2000})
    night = Night.begin(lender.model, DAY, FIRST)
    assert count_or_share(night) == 0
    assert len(night.history.days()) == 6
