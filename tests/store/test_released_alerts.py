"""The alerts of a released store, whose first run was a backfill, read as they did."""

import gzip
import shutil

import pytest

from scorewatch.queries.reader import histories
from tests.reports.world import Markup
from tests.store.release import EARLIER_NIGHT, LAST_NIGHT, RELEASED
from tests.support.lender import exported, read_export, scorewatch

FIXTURE = RELEASED / "1"


@pytest.fixture
def model(home):
    shutil.copytree(FIXTURE, home)
    (home / "scorewatch.db").write_bytes(gzip.decompress((home / "scorewatch.db.gz").read_bytes()))
    return home / "loans.yaml"


@pytest.mark.parametrize("table", ["alerts", "alert_events"])
def test_its_last_night_has_the_figures_that_moved_between_events(model, table):
    saved = gzip.decompress((FIXTURE / f"{table}.csv.gz").read_bytes()).decode()
    found, before = exported(model, table, "--as-of", LAST_NIGHT), read_export(saved)
    assert found[before.columns].equals(before)


def test_its_alerts_are_grouped_by_cause(model):
    incidents = exported(model, "incidents")
    assert incidents.cause.tolist() == ["Shift in channel", "More bads than predicted"]
    assert incidents.alerts.sum() == len(exported(model, "alerts"))


def test_an_earlier_night_has_its_own(model):
    then, now = (exported(model, "alerts", "--as-of", on) for on in (EARLIER_NIGHT, LAST_NIGHT))
    assert then.state[0] == "acknowledged"
    assert then.query("kind == 'calibration' and segment == 'all'").period.item() == "2026-01"
    assert now.query("kind == 'calibration' and segment == 'all'").period.item() == "2026-02"


def test_a_pack_from_within_its_backfill_knows_nothing_later(model, tmp_path):
    assert scorewatch("report", model, "-o", tmp_path / "p.html", "--period", "2026-02").status == 0
    pack = Markup((tmp_path / "p.html").read_text())
    assert pack.shows("Shift in channel, open since 2026-01-01")
    assert pack.shows("2026-01 ► Pending matures on 2026-03-31")
    assert not pack.shows("Recalibrate") and not pack.shows("ROC curve")


def test_its_alerts_know_when_they_took_their_severity(model):
    events = exported(model, "alert_events")
    for alert in histories("loans")[0].alerts():
        own = events[events.id == alert.id].drop_duplicates("severity")
        assert [str(turn.on) for turn in alert.turns if turn.severity] == own.date.tolist()
