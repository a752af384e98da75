"""A decision keeps its real time and how its author was identified."""

import os
import pwd

import pandas as pd

from tests.reports.world import Markup


def test_a_name_that_was_only_typed_is_recorded_as_such_beside_the_login(lender, monkeypatch):
    login, began = pwd.getpwuid(os.getuid()).pw_name, pd.Timestamp.now("UTC").floor("s")
    lender.deliver("2025-03-03", shift=1)
    lender.run("2025-03-03")
    monkeypatch.setenv("LOGNAME", login)
    assert lender.command("ack", 1, "--note", "Seen").status == 0
    monkeypatch.setenv("LOGNAME", "the_chair")
    assert lender.command("ack", 1, "--note", "In hand").status == 0
    assert lender.command("close", 1, "--note", "It stays", "--by", "dana").status == 0

    events = lender.export("alert_events").query("id == 1")
    assert events.iloc[0][["recorded_at", "identified_by", "login"]].isna().all()
    decisions = events[1:]
    assert decisions[["date", "by", "identified_by", "login"]].to_numpy().tolist() == [
        ["2025-03-03", login, "login", login],
        ["2025-03-03", "the_chair", "stated", login],
        ["2025-03-03", "dana", "stated", login],
    ]
    assert pd.to_datetime(decisions.recorded_at).between(began, pd.Timestamp.now("UTC")).all()
    assert set(lender.alerts().recorded_at) == {decisions.recorded_at.iloc[-1]}
    lender.command("report", "-o", pack := lender.folder / "pack.html")
    for said in ("UTC, by system login)", f"name unverified, given by system login {login})"):
        assert Markup(pack.read_text()).shows(said)
