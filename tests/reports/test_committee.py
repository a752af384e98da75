"""The committee pack, held against each model's own exports."""

import json
from datetime import date

import pandas as pd
import pytest

from scorewatch.common import environment
from scorewatch.common.periods import Period
from scorewatch.config.load import load_model_directory
from scorewatch.config.model import Model
from scorewatch.notifications.transport import default_transport
from scorewatch.pipeline.committee import send_committee_pack
from scorewatch.pipeline.pack import send_pack
from scorewatch.queries.inventory import inventory
from scorewatch.queries.reader import histories
from scorewatch.reports.committee.files import committee_email
from scorewatch.reports.committee.standing import review_all
from scorewatch.store.tables import records
from tests.reports.world import NEVER_STALE, NOTE, Markup
from tests.support.lender import OUTCOMES, REVENUE, Lender, applicants, exported, scorewatch


def written(folder, file, *options):
    result = scorewatch("report", folder, "-o", file, *options)
    assert result.status == 0, result.err
    return file


def model_rows(folder, file, *options):
    written(folder, file, *options)
    sheet = pd.read_excel(file, "Models", header=None, dtype=object, engine="openpyxl")
    first = sheet.index[sheet[0] == "Model"][0]
    return sheet[first + 1 :].set_axis(sheet.loc[first], axis=1).set_index("Model").fillna("")


def test_each_model_is_set_against_the_quarter_before(world, tmp_path):
    folder = environment.get_models_directory()
    rows = model_rows(folder, tmp_path / "pack.xlsx", "--period", "2025-Q2")
    assert rows[["2025-Q1", "2025-Q2"]].T.to_dict("list") == {
        "misspelt.yaml": ["–", "broken"],
        "loans": ["green", "red"],
        "fresh": ["–", "no_data"],
        "stopped": ["–", "green"],
        "cards": ["–", "green"],
    }
    assert (rows.Change["loans"], rows.Change["stopped"]) == ("Worse", "Stale today")
    incidents = exported(folder / "loans.yaml", "incidents")
    unresolved = incidents[incidents.state == "open"]
    assert rows.loc["loans", ["New", "Open", "Overdue", "Cost a month"]].tolist() == [
        (incidents.opened_on >= "2025-04-01").sum(),
        len(unresolved),
        (unresolved.opened_on < "2025-05-31").sum(),
        pytest.approx(unresolved.monthly_cost.max()),
    ]
    assert rows.Overdue["loans"] > 0
    totals = pd.read_excel(tmp_path / "pack.xlsx", header=None, index_col=0, engine="openpyxl")[1]
    assert totals["Incidents with a cost"] == str(unresolved.monthly_cost.count())
    assert "Cost a month" not in totals

    earlier = written(folder, tmp_path / "pack.html", "--period", "2025-Q1").read_text()
    assert Markup(earlier).shows("Opened since the period, and open today")
    assert Markup(earlier).shows("It was not monitored in or before 2025-Q1.")


def test_users_text_stays_text_and_the_document_stands_alone(world, tmp_path):
    folder = environment.get_models_directory()
    with (folder / "loans.yaml").open("a") as file:
        file.write("owner: '=1+1<img src=x onerror=\"alert(1)\">'\ntier: 1\n")
    first = exported(folder / "loans.yaml", "incidents").query("state == 'open'").id.iloc[0]
    assert scorewatch("ack", folder / "loans.yaml", first, "--note", NOTE).status == 0
    pack = Markup(written(folder, tmp_path / "pack.html", "--period", "2025-Q2").read_text())
    assert pack.is_untouched and pack.shows(NOTE) and pack.shows('onerror="alert(1)">')
    assert not [tag for tag, given in pack.tags if tag in ("script", "link") or "src" in given]
    assert model_rows(folder, tmp_path / "pack.xlsx").Owner["loans"].startswith("=1+1")


def test_an_incident_is_overdue_when_ignored_or_past_its_date(tmp_path):
    lender = Lender(tmp_path).describe(schedule=NEVER_STALE, alerts={"overdue_after": "2 days"})
    lender.deliver_days("2025-03-03", "2025-03-09", shift=1)

    def overdue(day):
        lender.run(day)
        in_pack = model_rows(tmp_path, tmp_path / "pack.xlsx").Overdue["loans"]
        assert in_pack == lender.command("status").out.count("It is overdue.")
        return in_pack

    assert [overdue(f"2025-03-0{day}") for day in (3, 5, 6)] == [0, 0, 1]
    lender.describe(alerts={"overdue_after": "1 month"})
    assert lender.command("ack", 1, "--note", "In hand", "--until", "2025-03-08").status == 0
    assert [overdue(f"2025-03-0{day}") for day in (8, 9)] == [0, 1]


def test_an_incident_stays_overdue_when_its_first_alert_gives_way_to_another(lender):
    lender.describe(outcomes=OUTCOMES, revenue=REVENUE, scores={"cadence": "monthly"})
    lender.deliver("2026-01-31", applicants(3000, 1, signal=0.9))
    for day in ("2026-02-28", "2026-03-31"):
        lender.deliver(day, applicants(3000, int(day[6]), odds=2.2))
    lender.run("2026-03-31", first="2026-01-01")
    alerts = lender.alerts().query("incident == 1")
    assert alerts[["kind", "state"]].values.tolist() == [
        ["ranking", "resolved"],
        ["revenue", "open"],
    ]
    assert "It is overdue." in lender.command("status").out


def test_a_slip_in_a_model_file_hides_none_of_its_incidents(world, tmp_path):
    folder, options = (
        environment.get_models_directory(),
        (tmp_path / "pack.xlsx", "--period", "2025-Q2"),
    )
    before = model_rows(folder, *options).loc["loans"]
    with (folder / "loans.yaml").open("a") as file:
        file.write("teir: 1")
    after = model_rows(folder, *options).loc["loans"]
    assert after.compare(before).to_dict("index") == {
        "Change": {"self": "Worse; broken today", "other": "Worse"}
    }
    (first, *_) = json.loads(scorewatch("status", folder, "--json").out)
    assert [first[key] for key in ("model", "state", "open_incidents")] == [
        *("loans", "broken", before.Open)
    ]


def test_results_that_cannot_be_read_spoil_one_row_alone(world, tmp_path):
    (version,) = (each.version for each in histories("loans"))
    with version.database.transaction() as connection:
        own = (records.c.version_id == version.id) & (records.c.kind == "cohort")
        connection.execute(records.update().where(own).values(body=b"{"))
    rows = model_rows(
        environment.get_models_directory(), tmp_path / "pack.xlsx", "--period", "2025-Q2"
    )
    version.updated(glance=None)
    assert (
        "loans: Its results cannot be read"
        in scorewatch("status", environment.get_models_directory()).out
    )
    assert (rows["2025-Q2"]["loans"], rows["2025-Q2"]["cards"]) == ("broken", "green")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["-o", "pack.pdf"], "must end in .html or .xlsx"),
        (["-o", "pack.html", "--period", "2025-03-01"], "a month or a quarter"),
        (["-o", "pack.html", "--period", "2999-Q1"], "has not begun"),
    ],
)
def test_a_wrong_call_writes_nothing(lender, monkeypatch, options, said):
    monkeypatch.chdir(lender.folder)
    result = scorewatch("report", lender.folder, *options)
    assert (result.status, said in result.err, [*lender.folder.glob("pack.*")]) == (2, True, [])


def test_a_pack_sent_before_its_period_ends_leaves_the_final_one_to_come(lender, monkeypatch):
    lender.deliver("2026-03-30")
    lender.run("2026-03-30")
    folder, march, transport = (
        load_model_directory(lender.folder),
        Period.parse("2026-03"),
        default_transport(),
    )

    def sent_on(day):
        monkeypatch.setattr(Model, "today", lambda _: date.fromisoformat(day))
        own = send_pack(lender.model, march, transport, None)
        return len(own), len(send_committee_pack(folder, march, transport, None))

    days = ["2026-03-31", "2026-03-31", "2026-04-02", "2026-04-03"]
    assert [*map(sent_on, days)] == [(1, 1), (0, 0), (1, 1), (0, 0)]


def test_the_email_names_the_models_that_are_not_green(world):
    pack = review_all(inventory(*load_model_directory(environment.get_models_directory())), None)
    said = Markup(committee_email(pack, None).get_body(("html",)).get_content())
    assert said.shows("Red loans") and not said.shows("cards")


def test_default_recipients_match_across_models_whatever_their_case(lender, mailbox):
    Lender(lender.folder, "cards").describe(alerts={"to": ["Risk@example.com", "a@example.com"]})
    lender.deliver("2026-03-31")
    lender.run("2026-03-31")
    send_committee_pack(
        load_model_directory(lender.folder), Period.parse("2026-Q1"), default_transport(), None
    )
    assert mailbox.recipients == [["Risk@example.com"]]
