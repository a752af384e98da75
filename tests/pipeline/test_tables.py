"""Nights on a lakehouse table follow its changes, and read nothing else."""

from datetime import date

import pandas as pd
import pytest

from tests.support.lakehouse import Delta, Iceberg
from tests.support.lender import applicants, scorewatch

each_format = pytest.mark.parametrize("kind", [Delta, Iceberg])


def scored(day, n=200, seed=0):
    return applicants(n, seed or day).assign(day=date(2026, 3, day))


def rows_by_day(lender):
    days = lender.export("deliveries").query("state == 'counted'")
    return {int(day[-2:]): rows for day, rows in zip(days.period, days.rows, strict=True)}


@pytest.fixture
def scores(lender, kind):
    table = kind(lender.folder / "scores", partition="day" if kind is Iceberg else None)
    for day in (2, 3, 4, 5, 6):
        table.append(scored(day))
    lender.describe(scores={"path": "scores", "date": "day", "cadence": "weekdays"})
    lender.run("2026-03-06", "2026-03-02")
    return table


@each_format
def test_only_the_days_that_changed_are_read(lender, scores):
    read_before = list(lender.folder.glob("scores/**/*.parquet"))
    lender.run("2026-03-08")
    scores.delete("day = '2026-03-04'")
    scores.delete("id = 3000007")
    # Late rows, on a day that had no record.
    scores.append(scored(7, 30))
    scores.append(scored(9))
    for file in read_before:
        file.write_bytes(b"")
    lender.run("2026-03-09")
    assert rows_by_day(lender) == {2: 200, 3: 199, 5: 200, 6: 200, 7: 30, 9: 200}
    assert lender.export("deliveries").query("state != 'counted'").period.tolist() == ["2026-03-04"]


@each_format
def test_days_that_are_purged_for_their_age_stay_counted(lender, scores):
    for day in (9, 10):
        scores.delete(f"day <= '2026-03-0{day - 7}'")
        scores.append(scored(day))
        lender.run(f"2026-03-{day:02}")
    assert rows_by_day(lender) == dict.fromkeys([2, 3, 4, 5, 6, 9, 10], 200)


def test_a_table_with_a_marker_for_each_day_is_read_up_to_the_latest(lender):
    table = Delta(lender.folder / "scores")
    table.append(pd.concat(map(scored, (2, 3, 4))))
    lender.describe(scores={"path": "scores", "date": "day", "ready": "{date}.loaded"})
    (lender.folder / "scores/2026-03-03.loaded").write_text("200")
    assert "2026-03-04 is missing" in lender.run("2026-03-04", "2026-03-02", status=1).err
    assert rows_by_day(lender) == {2: 200, 3: 200}
    (lender.folder / "scores/2026-03-04.loaded").touch()
    lender.run("2026-03-04")
    assert rows_by_day(lender) == {2: 200, 3: 200, 4: 200}


def test_compaction_revises_nothing(lender):
    table = Delta(lender.folder / "scores")
    for day in (2, 3):
        table.append(scored(day))
    lender.describe(scores={"path": "scores", "date": "day"}).run("2026-03-03", "2026-03-02")
    before = lender.export("deliveries")
    table.append(scored(4))
    table.table.optimize.compact()
    lender.run("2026-03-04")
    pd.testing.assert_frame_equal(lender.export("deliveries")[:2], before)


@pytest.mark.parametrize(("kind", "layout"), [(Delta, "final"), (Iceberg, "events")])
def test_deleted_outcomes_are_taken_back_but_purged_ones_stay(lender, kind, layout):
    keys = {"path": "outcomes", "date": "day", "label": "bad", "window": "1 month"}
    lender.describe(
        scores={"cadence": "monthly", "booked": "all"}, outcomes=keys | {"layout": layout}
    )
    accounts = lender.deliver("2026-01-31", n=2000, base=-1)[["id", "bad"]]
    table = kind(lender.folder / "outcomes")
    for place, day in enumerate(pd.date_range("2026-02-01", "2026-03-01", freq="7D").date):
        table.append(accounts[place::5].assign(day=day))
    bads = [accounts.bad[place::5].sum() for place in range(5)]
    counted = sum(bads) if layout == "final" else sum(bads[:4])

    def bads_after(night):
        lender.run(night)
        return lender.figures("2026-01").value["bads"]

    lender.deliver("2026-02-28")
    lender.run("2026-01-31")
    assert bads_after("2026-03-02") == counted
    table.delete("day = '2026-02-15'")
    assert bads_after("2026-03-03") == counted - bads[2]
    table.delete("day < '2026-02-05'")
    assert bads_after("2026-03-04") == counted - bads[2]
    table.merge(accounts[1::5].assign(day=date(2026, 2, 8), bad=1), "id")
    assert bads_after("2026-03-05") == counted - bads[2] - bads[1] + 400


def test_init_drafts_from_all_of_a_tables_partitions(tmp_path):
    sample, scores = (
        Delta(tmp_path / "dev", partition="channel"),
        Delta(tmp_path / "t", None, "day"),
    )
    sample.append(applicants(3000, 0))
    scores.append(pd.concat(scored(day).drop(columns="bad") for day in (2, 3, 4)))
    draft = scorewatch("init", sample.location, "--scores", scores.location)
    assert draft.status == 0, draft.err
    assert f"path: {scores.location}\n" in draft.out
    assert "date: day" in draft.out
    assert "\n  channel: categorical" in draft.out
