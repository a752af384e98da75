"""The days that revision 1 counted are still recognised, judged, and free of rare levels."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from email.message import EmailMessage

import pytest
import yaml

from scorewatch.queries.reader import histories
from tests.store.release import RELEASED
from tests.support.lender import Lender, applicants
from tests.support.stored import uncompressed_records


@pytest.fixture
def released(home):
    """Its sample is gone, and it goes on into May."""
    shutil.copytree(RELEASED / "1", home)
    (home / "scorewatch.db").write_bytes(gzip.decompress((home / "scorewatch.db.gz").read_bytes()))
    keys = yaml.safe_load((home / "loans.yaml").read_text())
    lender = Lender(home)
    (home / "development.parquet").unlink()
    lender.keys = keys
    return lender.describe(scores={"until": None})


@pytest.mark.parametrize(("offset", "is_stale"), [(0, True), (1000, False)])
def test_a_file_that_it_counted_is_known_when_sent_again(released, offset, is_stale):
    april = released.deliver("2026-04-01", n=400, odds=2.5, web=0.8)
    released.deliver("2026-05-01", april.assign(id=april.id + offset))
    released.run("2026-05-01")
    said = " ".join(released.alerts("data").summary)
    assert ("identical to that for 2026-04-01" in said) == is_stale
    assert not any(day.revised_on for day in histories("loans")[0].days().values())


def test_decisions_are_judged_from_its_development_ledger(released):
    rows = applicants(4000, 1, web=0.8)
    top = rows.pd > rows.pd.quantile(0.9)
    released.deliver("2026-05-01", rows.assign(pd=rows.pd.mask(top, 0.9)))
    released.describe(score={"cutoff": 0.6}).run("2026-05-01")
    assert "all" in set(released.alerts("decisions").segment)


@pytest.mark.parametrize(
    ("listed", "expected"), [("abc", [["b@x.org", "c@x.org"]]), ("ab", [["b@x.org"]]), ("a", [])]
)
def test_its_waiting_email_goes_once_to_those_who_lack_it(
    released, home, mailbox, listed, expected
):
    letter = b"From: s@x.org\r\nTo: a@x.org, b@x.org, c@x.org\r\nSubject: Old\r\n\r\nNews\r\n"
    with closing(sqlite3.connect(home / "scorewatch.db")) as store, store:
        store.execute(
            "INSERT INTO scorewatch_outbox (model, message_id, awaiting, message) "
            "VALUES ('loans', '<old@scorewatch>', 'b@x.org,c@x.org', ?)",
            [letter],
        )
    released.describe(alerts={"to": [f"{name}@x.org" for name in listed]})
    for _ in range(2):
        released.command("run", "--date", "2026-04-30")
    sent = zip(mailbox.recipients, mailbox.subjects, strict=True)
    assert [to for to, subject in sent if subject == "Old"] == expected
    assert "waiting" not in released.command("status").out


def test_the_rare_levels_that_it_stored_are_removed(released, home):
    said = "Development never had 'app' and 'ACC-00017'."
    (letter := EmailMessage()).set_content(said, cte="base64")
    with closing(sqlite3.connect(home / "scorewatch.db")) as store, store:
        for number, body in store.execute(
            "SELECT id, body FROM scorewatch_records WHERE kind = 'day'"
        ).fetchall():
            day = json.loads(body)
            day["flaws"]["new_levels"] = {"channel": {"app": 50, "ACC-00017": 1}}
            update = "UPDATE scorewatch_records SET body = ? WHERE id = ?"
            store.execute(update, [json.dumps(day).encode(), number])
        for table in ("scorewatch_alerts", "scorewatch_alert_events"):
            store.execute(f"UPDATE {table} SET body = json_set(body, '$.diagnosis[0]', ?)", [said])
        store.execute("UPDATE scorewatch_outbox SET message = ?", [letter.as_bytes()])
    days = histories("loans")[0].days().values()
    assert [day.flaws.new_levels for day in days] == [{"channel": {"app": 50}}] * 4
    with closing(sqlite3.connect(home / "scorewatch.db")) as store:
        assert store.execute("SELECT max(length(message)) FROM scorewatch_outbox").fetchone() == (
            0,
        )
        dump = "\n".join(store.iterdump())
    assert "ACC-00017" not in dump
    assert b"ACC-00017".hex().upper() not in dump
    assert b"ACC-00017" not in uncompressed_records(home)


def test_a_version_replaced_at_the_upgrade_is_not_said_to_have_lost_its_baseline(released, home):
    with closing(sqlite3.connect(home / "scorewatch.db")) as store, store:
        moved = "UPDATE scorewatch_versions SET settings = json_set(settings, '$.scores.path', ?)"
        store.execute(moved, [f"{home}/scores/{{date}}.parquet"])
    released.describe(version="2", scores={"from": "2026-05-01"}).develop(applicants(2000, 1))
    released.deliver("2026-04-20", n=100)
    released.deliver("2026-05-01", n=400)
    released.run("2026-05-01")
    days = released.export("deliveries").set_index("period").version
    assert (days["2026-04-20"], days["2026-05-01"]) == ("1", "2")
    assert released.alerts("data").query("subject == 'development'").empty
