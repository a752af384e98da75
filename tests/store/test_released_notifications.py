"""An upgrade keeps open incidents and acknowledgements, and sends nothing a second time."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from scorewatch.notifications.deduplication import load_incidents_to_notify
from scorewatch.queries.reader import histories
from tests.store import released_shifts
from tests.store.release import LAST_NIGHT, RELEASED
from tests.support.lender import applicants, exported, read_export, scorewatch

FIXTURES = sorted(path for path in RELEASED.iterdir() if path.name[0] in "12")


def restore(fixture, home):
    shutil.copytree(fixture, home)
    (home / "scorewatch.db").write_bytes(gzip.decompress((home / "scorewatch.db.gz").read_bytes()))
    return home / "loans.yaml"


def load_notifications():
    incidents = load_incidents_to_notify(histories("loans")[0].version)
    assert incidents
    return {item.id: item.notification for item in incidents if item.notification}


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_first_night_after_upgrade_sends_nothing(fixture, home, mailbox):
    model = restore(fixture, home)
    assert load_notifications() == {}
    assert scorewatch("run", model, "--date", "2026-05-01").status == 0
    expected = read_export(gzip.decompress((fixture / "alerts.csv.gz").read_bytes()).decode())
    columns = ["id", "kind", "subject", "state"]
    assert "acknowledged" in set(expected.state)
    assert exported(model, "alerts")[columns].equals(expected[columns])
    assert mailbox.subjects == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"news": "opened", "announced": False}, "opened"),
        ({"news": "worsened"}, "worsened"),
        ({"news": "lapsed", "lapsed_on": LAST_NIGHT}, "lapsed"),
        ({"news": "resolved", "resolved_on": LAST_NIGHT}, "resolved"),
    ],
)
def test_upgrade_keeps_a_notification_that_was_pending(home, fields, expected):
    restore(RELEASED / "2-classes", home)
    with closing(sqlite3.connect(home / "scorewatch.db")) as store, store:
        query = "SELECT id, body FROM scorewatch_alerts WHERE incident = 1"
        for alert_id, body in store.execute(query).fetchall():
            alert = json.loads(body) | {"acknowledgement": None} | fields
            store.execute(
                "UPDATE scorewatch_alerts SET body = ?, news = ?, resolved_on = ? WHERE id = ?",
                (json.dumps(alert), alert["news"], alert["resolved_on"], alert_id),
            )
    assert load_notifications() == {1: expected}


@pytest.mark.parametrize("name", released_shifts.CHANGES)
def test_released_alert_about_a_delivery_keeps_its_incident(name, home, mailbox, tmp_path):
    home.mkdir()
    (home / "scorewatch.db").write_bytes(gzip.decompress(released_shifts.FIXTURE.read_bytes()))
    lender = released_shifts.build_lender(tmp_path, name)
    released_shifts.deliver_days(lender, released_shifts.FIRST_RUN_DATE, "2026-03-22")
    expected = lender.export("incidents").set_index("id").state.to_dict()
    assert set(expected.values()) == {
        "open" if name in released_shifts.UNACKNOWLEDGED else "acknowledged"
    }
    for run_date in ("2026-03-21", "2026-03-22"):
        lender.run(run_date)
        assert lender.export("incidents").set_index("id").state.to_dict() == expected
    assert mailbox.subjects == []

    # A fault in another column is still sent.
    column = "income" if "channel" in set(lender.alerts().subject) else "channel"
    lender.deliver("2026-03-23", applicants(400, 1).assign(**{column: None}))
    lender.run("2026-03-23")
    assert len(mailbox.subjects) == 1
    assert column in mailbox.subjects[0]
