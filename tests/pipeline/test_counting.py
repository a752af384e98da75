"""What counting stores, on which night, and what it leaves unread."""

import sqlite3
from contextlib import closing
from datetime import date

import pandas as pd
import pytest

from scorewatch.ledger.files import Ledger
from scorewatch.pipeline.count import Counting, recount
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.run import run_step
from scorewatch.queries.reader import History, histories
from scorewatch.store.records import Records
from tests.support.lender import applicants

FIRST, SECOND = date(2026, 3, 1), date(2026, 3, 2)


def count_and_measure(lender, day, first=None):
    for step in ("count", "stability"):
        assert not run_step(step, lender.model, day, first).failure
    return histories("loans")[0]


def files_of_days(lender):
    return {name for name in Ledger(lender.model).listing() if not name.startswith("development")}


def test_a_backfill_and_a_catch_up_store_what_each_night_would_have(lender, monkeypatch, tmp_path):
    lender.describe(segments=["channel"])
    nights = pd.date_range("2026-03-26", "2026-04-05").date.tolist()

    def as_each_night_saw_it(runs):
        for day in nights[:2] + nights[3:]:
            lender.deliver(day, n=30, web=day.day % 3 / 2)
        for night in runs:
            history = count_and_measure(lender, night, nights[0] if night == runs[0] else None)
            if night == nights[7]:
                lender.deliver(nights[2], n=20)
                lender.deliver(nights[1], n=10, web=1)
        (lender.folder / f"scores/{nights[2]}.parquet").unlink()
        return [
            [
                (record.period, record.segment, record.as_of, record.body)
                for kind in ("counts", "stability")
                for record in sorted(
                    Records(history.version, night).latest(kind), key=lambda r: r[1:3]
                )
            ]
            + [
                (day.state, day.revised_on)
                for day in History(history.version, night).days().values()
            ]
            for night in nights
        ]

    one_by_one = as_each_night_saw_it(nights)
    monkeypatch.setenv("SCOREWATCH_HOME", str(tmp_path / "at once"))
    assert as_each_night_saw_it([nights[7], nights[-1]]) == one_by_one


def test_an_ordinary_night_reads_neither_old_days_nor_the_list_of_the_ledger(lender, monkeypatch):
    lender.describe(scores={"path": "all.csv", "date": "on"})
    days = pd.date_range("2025-01-01", "2026-03-02").delete(5)
    lender.write("all.csv", applicants(len(days), 1).assign(on=days))
    count_and_measure(lender, date(2026, 2, 28), date(2025, 1, 1))
    count_and_measure(lender, FIRST)
    read, oldest = Records._read, set()

    def noting(records, *conditions):
        found = read(records, *conditions)
        oldest.update(record.period.last for record in found if record.period.grain == "day")
        return found

    monkeypatch.setattr(Records, "_read", noting)
    monkeypatch.delattr(Ledger, "listing")
    count_and_measure(lender, SECOND)
    assert {day for day in oldest if date(2025, 1, 6) < day < date(2025, 5, 1)} == set()
    assert SECOND in oldest


def test_a_query_that_gives_the_same_rows_again_stores_nothing(lender, monkeypatch):
    file = lender.folder / "bank.db"
    with closing(sqlite3.connect(file)) as bank:
        applicants(200, 1).assign(day=["2026-03-01", "2026-03-02"] * 100).to_sql("scores", bank)
    monkeypatch.setenv("BANK", f"sqlite:///{file}")
    lender.keys["scores"] = {"sql": "SELECT * FROM scores", "url_env": "BANK", "date": "day"}
    history = count_and_measure(lender.describe(), SECOND, FIRST)
    before = history.records.load_after_id("day", 0), files_of_days(lender)
    count_and_measure(lender, SECOND)
    assert (history.records.load_after_id("day", 0), files_of_days(lender)) == before
    assert len(before[1]) == 2


def test_a_correction_of_the_ids_alone_replaces_the_ledger(lender):
    rows = lender.deliver(FIRST, n=50)
    count_and_measure(lender, FIRST)
    lender.deliver(FIRST, rows.assign(id=rows.id + 7))
    files = count_and_measure(lender, SECOND).days()[FIRST].ledger
    assert Ledger(lender.model).read(files)["id"].to_pylist() == (rows.id + 7).tolist()
    assert files_of_days(lender) == files.keys()


@pytest.mark.parametrize(("offset", "alerts"), [(0, ["delivery"]), (5000, [])])
def test_equal_counts_are_a_stale_file_only_with_the_same_accounts(lender, offset, alerts):
    rows = lender.deliver(FIRST, n=3)
    count_and_measure(lender, FIRST)
    lender.deliver(SECOND, rows.assign(id=rows.id + offset))
    lender.run(SECOND)
    assert lender.alerts().subject.tolist() == alerts


def test_recounting_rewrites_the_days_whose_deliveries_are_still_there(lender):
    lender.deliver_days(FIRST, "2026-03-03", n=50)
    before = count_and_measure(lender, date(2026, 3, 3), FIRST).days()
    (lender.folder / f"scores/{SECOND}.parquet").unlink()
    Ledger(lender.model).remove(before[FIRST].ledger)
    night = Night.begin(lender.model, date(2026, 9, 1))
    recount(night, [FIRST, SECOND])
    after = night.history.days()
    assert [day for day in after if after[day] != before[day]] == [FIRST]
    assert after[FIRST].model_copy(update={"ledger": before[FIRST].ledger}) == before[FIRST]
    assert night.records.latest("day")[0].as_of == night.as_of
    assert files_of_days(lender) == {name for day in after.values() for name in day.ledger}


def test_the_accounts_that_a_killed_run_left_are_removed(lender):
    lender.deliver(FIRST, n=50)
    counting = Counting(Night.begin(lender.model, FIRST))

    def dying(delivery):
        counting.counter.tally(delivery)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        counting.finish(dying)
    assert count_and_measure(lender, FIRST).days()[FIRST].ledger.keys() == files_of_days(lender)


def test_padded_ids_keep_their_zeros_in_the_ledger(lender):
    lender.describe(scores={"path": "scores/{date}.csv"})
    lender.deliver(FIRST, applicants(3, 1).assign(id=["7", "00000007", "8"]))
    day = count_and_measure(lender, FIRST).days()[FIRST]
    assert Ledger(lender.model).read(day.ledger)["zeros"].to_pylist() == [0, 7, 0]
    assert day.repeated_ids == 0
