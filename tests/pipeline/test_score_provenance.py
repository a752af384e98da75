"""Counted scores stay until their source gives evidence against them."""

import json
import sqlite3
from contextlib import closing
from datetime import date

import pandas as pd
import pytest

from scorewatch.ledger.files import Ledger, parse_scoring_day
from scorewatch.queries.reader import histories
from scorewatch.store.records import RecordEntry
from tests.support.lender import OUTCOMES, applicants

ROW_COUNT = 40


def make_rows(*days, start=0, stop=ROW_COUNT):
    """Return a slice of each day's fixed population, for days of March 2026."""
    return pd.concat(
        applicants(2 * ROW_COUNT, day)[start:stop].assign(on=f"2026-03-{day:02}") for day in days
    ).drop(columns="bad")


class Feed:
    """A directory of dated score files."""

    def __init__(self, lender):
        self.lender = lender.describe(
            scores={"path": "scores/*.csv", "date": "on", "settle": 0}, segments=["channel"]
        )

    def write(self, name, *frames):
        self.lender.write(f"scores/{name}.csv", pd.concat(frames))

    def archive(self, *names):
        for name in names:
            (self.lender.folder / f"scores/{name}.csv").unlink()

    def run(self, day, first=None):
        self.lender.run(f"2026-03-{day:02}", first and f"2026-03-{first:02}")

    def assert_stored(self, *frames, disputed=()):
        """Check each day's state, counts and ledger against the expected rows."""
        history, ledger = histories("loans")[0], Ledger(self.lender.model)
        days, expected = history.days(), pd.concat(frames)
        counted = {str(when): day for when, day in days.items() if day.rows}
        assert counted.keys() == set(expected.on)
        for when, rows in expected.groupby("on"):
            stored = ledger.read(counted[when].ledger).to_pandas().sort_values("id")
            assert stored.id.tolist() == sorted(rows.id)
            assert stored.score.tolist() == pytest.approx(rows.sort_values("id").pd.tolist())
            assert (
                counted[when].get_segment_row_count("channel=web") == (rows.channel == "web").sum()
            )
            assert counted[when].rows == len(rows)
        assert [when.day for when, day in days.items() if day.dispute] == [*disputed]
        named_files = {name for day in days.values() for name in day.ledger}
        assert set(filter(parse_scoring_day, ledger.listing())) == named_files

    def list_delivery_alerts(self):
        alerts = self.lender.alerts("data").query("state != 'resolved' and subject != 'volume'")
        return alerts.summary.tolist()


@pytest.fixture
def feed(lender):
    return Feed(lender)


@pytest.fixture
def split_day(feed):
    """2 March comes in the files `a` and `b`."""
    feed.write("first", make_rows(1))
    feed.write("a", make_rows(2, stop=20))
    feed.write("b", make_rows(2, start=20))
    feed.run(2, 1)
    feed.write("next", make_rows(3))
    return feed


@pytest.mark.parametrize("first", [None, 1])
def test_archived_files_keep_their_days_beside_an_older_file(feed, first):
    for day in (1, 2, 3, 4):
        feed.write(day, make_rows(day))
    feed.run(4, 1)
    feed.archive(2, 3)
    feed.write(5, make_rows(5))
    feed.run(5, first)
    feed.assert_stored(make_rows(1, 2, 3, 4, 5))
    assert feed.lender.alerts().empty


@pytest.mark.parametrize("action", ["archive", "empty", "rename", "resend", "merge"])
def test_moving_one_file_of_a_day_changes_nothing(split_day, action):
    feed = split_day
    if action in ("archive", "rename", "merge"):
        feed.archive("a")
    if action in ("rename", "resend"):
        feed.write("copy", make_rows(2, stop=20))
    if action == "empty":
        feed.write("a", make_rows(2, stop=0))
    if action == "merge":
        feed.write("b", make_rows(2))
    feed.run(3)
    feed.assert_stored(make_rows(1, 2, 3))
    assert feed.lender.alerts().empty
    assert histories("loans")[0].days()[date(2026, 3, 2)].revised_on is None


def test_late_rows_add_to_archived_ones_and_a_returned_file_counts_once(split_day, tmp_path):
    feed = split_day
    feed.archive("a")
    feed.write("late", make_rows(2, start=40, stop=45))
    feed.run(3)
    expected = make_rows(1, 3), make_rows(2, stop=45)
    feed.assert_stored(*expected)
    appended = histories("loans")[0].days()[date(2026, 3, 2)]
    feed.write("a", make_rows(2, stop=20))
    feed.run(3)
    feed.assert_stored(*expected)
    assert histories("loans")[0].days()[date(2026, 3, 2)].content == appended.content


def test_rewritten_file_replaces_its_rows_while_the_other_file_exists(split_day):
    split_day.write("b", make_rows(2, start=25))
    split_day.run(3)
    split_day.assert_stored(make_rows(1, 3), make_rows(2, stop=20), make_rows(2, start=25))
    assert split_day.list_delivery_alerts() == []


@pytest.mark.parametrize("settlement", ["restore", "force"])
@pytest.mark.parametrize("corrected_name", ["b", "b_corrected"])
def test_correction_beside_an_archived_file_is_disputed(split_day, corrected_name, settlement):
    feed = split_day
    feed.archive("a", "b")
    feed.write(corrected_name, make_rows(2, start=25))
    feed.run(3)
    feed.assert_stored(make_rows(1, 2, 3), disputed=[2])
    feed.write("rest", make_rows(*range(4, 15)))
    feed.run(14)
    assert "2026-03-02 is disputed" in "".join(feed.list_delivery_alerts())
    if settlement == "restore":
        feed.write("a", make_rows(2, stop=25))
    feed.run(14, 2 if settlement == "force" else None)
    expected = make_rows(2, start=25 if settlement == "force" else 0)
    feed.assert_stored(make_rows(1, *range(3, 15)), expected)
    assert feed.list_delivery_alerts() == []


def test_dispute_has_its_own_incident_and_hides_no_outage(split_day):
    feed, lender = split_day, split_day.lender
    feed.write("correction", make_rows(2, stop=1).assign(pd=0.5))
    feed.run(3)
    disputes = lender.export("incidents").query("cause == 'Disputed delivery'")
    assert lender.command("ack", disputes.id.item(), "--note", "Asked").status == 0
    lender.run("2026-03-04", status=1)
    states = lender.export("incidents").set_index("cause").state
    assert states["Disputed delivery"] == "acknowledged"
    assert states["Missing or unreadable delivery"] == "open"


def test_files_that_disagree_stay_disputed_after_both_are_archived(split_day):
    feed, correction = split_day, make_rows(2, stop=1).assign(pd=0.5)
    feed.write("correction", correction)
    feed.run(3)
    feed.archive("a", "correction")
    feed.run(3)
    assert histories("loans")[0].days()[date(2026, 3, 2)].state == "disputed"
    feed.write("a", correction, make_rows(2, start=1, stop=20))
    feed.run(3)
    feed.assert_stored(make_rows(1, 3), correction, make_rows(2, start=1))


@pytest.mark.parametrize("is_renamed", [False, True])
def test_rolling_window_that_starts_within_a_day_loses_nothing(feed, is_renamed):
    feed.write(3 * is_renamed, make_rows(1, 2, 3))
    feed.run(3, 1)
    for day in (4, 5):
        feed.archive((day - 1) * is_renamed)
        feed.write(day * is_renamed, make_rows(day - 2, start=15), make_rows(day - 1, day))
        feed.run(day)
    feed.assert_stored(make_rows(1, 2, 3, 4, 5))


def test_rolling_window_is_corrected_within_its_span(feed):
    feed.write("all", make_rows(1, 2, 3))
    feed.run(3, 1)
    feed.write("all", make_rows(2), make_rows(3, stop=30), make_rows(4))
    feed.run(4)
    feed.assert_stored(make_rows(1, 2, 4), make_rows(3, stop=30))
    # The window has not moved, so this is a correction of its first day.
    feed.write("all", make_rows(2, stop=35), make_rows(3, stop=30), make_rows(4))
    feed.run(4)
    feed.assert_stored(make_rows(1, 4), make_rows(2, stop=35), make_rows(3, stop=30))


def test_file_overwritten_daily_adds_late_rows_to_the_previous_day(feed):
    for day in (1, 2):
        feed.write("latest", make_rows(day))
        feed.run(day)
    feed.write("latest", make_rows(2, start=40, stop=43), make_rows(3))
    feed.run(3)
    feed.assert_stored(make_rows(1, 3), make_rows(2, stop=43))


def test_file_that_is_empty_for_a_night_keeps_its_days_and_can_then_be_corrected(feed):
    feed.write("all", make_rows(1, 2, 3))
    feed.run(3, 1)
    feed.write("all", make_rows(1, stop=0))
    feed.run(3)
    feed.assert_stored(make_rows(1, 2, 3))
    feed.write("all", make_rows(1, 3, 4), make_rows(2, stop=32))
    feed.run(4)
    feed.assert_stored(make_rows(1, 3, 4), make_rows(2, stop=32))


def test_first_cut_of_a_window_is_disputed_and_loses_nothing(feed):
    feed.write("all", make_rows(1, 2))
    feed.run(2, 1)
    feed.write("all", make_rows(1, start=10), make_rows(2, 3))
    feed.run(3)
    feed.assert_stored(make_rows(1, 2, 3), disputed=[1])


@pytest.mark.parametrize("is_purged", [False, True])
def test_query_tells_a_purge_from_a_correction_on_its_oldest_rechecked_day(
    feed, monkeypatch, is_purged
):
    database = feed.lender.folder / "bank.db"
    monkeypatch.setenv("BANK", f"sqlite:///{database}")
    query = {"sql": "SELECT * FROM scores", "url_env": "BANK", "date": "on", "recheck": "2 days"}
    feed.lender.keys["scores"] = query
    feed.lender.describe()

    def load_table(*frames):
        with closing(sqlite3.connect(database)) as connection:
            pd.concat(frames).to_sql("scores", connection, if_exists="replace")

    load_table(make_rows(1, 2, 3, 4))
    feed.run(4, 1)
    load_table(make_rows(*[4, 5] if is_purged else [1, 2, 4, 5]), make_rows(3, start=10))
    feed.run(5)
    feed.assert_stored(make_rows(1, 2, 4, 5), make_rows(3, start=0 if is_purged else 10))


def test_emptied_daily_file_is_withdrawn_only_by_from(lender):
    rows = lender.deliver("2026-03-01", n=50)
    lender.run("2026-03-01")
    lender.deliver("2026-03-01", rows[:0])
    lender.run("2026-03-01")
    assert lender.export("deliveries").rows.tolist() == [50]
    lender.run("2026-03-01", "2026-03-01", status=1)
    assert lender.export("deliveries").state.tolist() == ["empty"]


def test_model_without_ids_keeps_archived_and_renamed_files(lender):
    feed = Feed(lender.describe(id=None))
    feed.write("a", make_rows(1, stop=20))
    feed.write("b", make_rows(1, start=20))
    feed.run(1)
    feed.archive("a", "b")
    feed.write("renamed", make_rows(1, start=20))
    feed.run(1)
    assert lender.export("deliveries")[["state", "rows"]].values.tolist() == [["counted", 40]]


def test_day_stored_without_sources_is_never_reduced_without_a_dispute(split_day):
    feed, records = split_day, histories("loans")[0].records
    for record in records.latest("day"):
        body = json.loads(record.body)
        del body["sources"], body["dispute"]
        records.store(
            [RecordEntry("day", record.period, record.segment, json.dumps(body).encode())]
        )
    feed.archive("a")
    feed.run(3)
    feed.assert_stored(make_rows(1, 2, 3), disputed=[2])


@pytest.mark.parametrize("is_disputed", [True, False])
def test_cohort_with_a_disputed_day_is_not_green(lender, is_disputed):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2026-01-31"})
    feed, rows = Feed(lender), applicants(6000, 1).assign(on="2026-01-15")
    lender.write("outcomes/all.csv", rows[["id", "bad"]])
    feed.write("a", rows)
    lender.run("2026-02-28", "2026-01-01")
    feed.write("b", rows[:1].assign(pd=0.9) if is_disputed else rows)
    lender.run("2026-03-01")
    assert lender.figures("2026-01").status.bad_rate == ("inconclusive" if is_disputed else "green")
